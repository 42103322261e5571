// A file's lineage.

import { get } from '../api.js';
import { h } from '../dom.js';
import { clock } from '../format.js';
import { empty, fileLink, href, section } from '../parts.js';

/** @param {Route} route @returns {Promise<Page>} */
export async function file({ query }) {
  /** @type {{path: string, versions: Version[], ancestry: Version[], gone: boolean}} */
  const { path, versions, ancestry, gone } = await get('lineage', { path: query.path, diff: true });
  const change = (/** @type {Version} */ version) => h('article.panel.version', {},
    h('p.heading', {}, h('span.capital', {}, origin(version)), h('small', {}, clock(version.time), ' · ', h('code', {}, version.hash.slice(0, 10)))),
    version.diff ? h('pre.diff', { tabindex: 0 }, version.diff.split('\n').slice(0, 2000).map(diffLine)) : h('p.hint', {}, version.diff == null ? 'Only the hash of this version, or of the one before, is kept.' : 'No difference.'));
  const source = (/** @type {Version} */ version) => h('li', {}, h('p', {}, fileLink(version.path)), h('p.meta', {}, h('span', {}, origin(version))));
  return {
    title: path,
    isLive: false,
    content: [
      h('div.page-head', {}, h('h1', {}, path), gone && h('span.hint', {}, 'No longer on disk'), h('a', { href: href('audit', { file: path }) }, 'In the audit trail')),
      h('div.split', {},
        section('Changes, newest first', h('div.stack', {}, versions.slice(-50).reverse().map(change))),
        section('Made from', ancestry.length > 1 ? h('ol.timeline.panel', {}, ancestry.slice(1, 200).map(source)) : empty('It is a source', 'No recorded input went into its latest version.'))),
    ],
  };
}

/** @param {Version} version */
function origin({ author, saved_by, suspect }) {
  if (!author) return saved_by ? `saved by ${saved_by}` : `made outside${suspect ? `, or left by ${suspect}` : ''}`;
  return ['by ', h('a', { href: href(`cards/${author.card}`) }, `#${author.card} ${author.title}`), `, ${author.actor}`, author.brief?.version && ` v${author.brief.version}`];
}

/** @param {string} line */
const diffLine = line => h(`span.${{ '+': 'added', '-': 'removed', '@': 'hunk' }[line[0]] ?? ''}`, {}, line);
