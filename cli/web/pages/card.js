import { get } from '../api.js';
import { h } from '../dom.js';
import { ago, clock, cost, count, number, prose, span, words } from '../format.js';
import { badge, controls, doer, empty, fileLink, href, section, standing, table, timeline } from '../parts.js';

const LOG_TAIL = 100_000;

/** @param {Route} route @returns {Promise<Page>} */
export async function card({ id, query }) {
  /** @type {Card} */
  const shown = await get(`cards/${id}`);
  /** @type {[{reason: Reason | null}, Attempt[], EventPage, {attempt: number, text: string, offset: number}, {cards: Card[]}]} */
  const [why, attempts, story, log, children] = await Promise.all([
    get(`cards/${shown.id}/why`), get(`cards/${shown.id}/attempts`), get('events', { card: shown.id, newest_first: true, limit: 100 }),
    get(`cards/${shown.id}/log`, { attempt: query.attempt, offset: -LOG_TAIL }), get('cards', { parent: shown.id, limit: 1 }),
  ]);
  const run = children.cards.length ? shown.id : shown.parent;
  const isLive = shown.state === 'running' && log.attempt === shown.attempts;
  return {
    title: `#${shown.id} ${shown.title}`,
    content: [
      h('div.page-head', {}, h('h1', {}, h('span.id', {}, `#${shown.id}`), ' ', shown.title), badge(standing(shown)), run != null && h('a.button', { href: href(`runs/${run}`) }, 'See the run')),
      h(`div.need.panel.is-${standing(shown)}`, {},
        why.reason && h('p.says', {}, prose((isLive && shown.milestone) || why.reason.message)),
        shown.summary && h('p.says', {}, prose(shown.summary)),
        why.reason?.hint && h('p.hint', {}, prose(why.reason.hint)),
        facts(shown), controls(shown, true)),
      h('div.split', {},
        h('div', {},
          (shown.body ?? shown.run) && section('What it asks', h('pre.panel.padded', {}, [shown.body, shown.run && `$ ${shown.run}`].filter(Boolean).join('\n\n'))),
          attempts.length > 0 && section('Attempts', attemptTable(shown, attempts)),
          section(log.attempt ? [`Log of attempt ${log.attempt}`, isLive && badge('running')] : 'Log',
            log.text ? h('pre.log', { 'data-follow': true, 'data-key': log.attempt, tabindex: 0 }, log.offset > 0 && `[the last part; relevo logs ${shown.id} has it all]\n`, withoutColours(log.text))
              : empty('No output', log.attempt ? 'It printed nothing, or its log is past its retention.' : 'It has not run yet.')),
          files(shown, attempts.find(attempt => attempt.attempt === log.attempt))),
        section(['Timeline', h('a', { href: href('audit', { card: shown.id }) }, 'In the audit trail')], timeline(story.events, false))),
    ],
  };
}

/** @param {string} text */
const withoutColours = text => text.split('\u001b').map((part, at) => (at ? part.replace(/^\[[\d;?]*[a-zA-Z]/, '') : part)).join('');

/** @param {Card} shown */
function facts(shown) {
  const links = (/** @type {number[]} */ ids) => ids.length > 0 && ids.slice(0, 20).map(id => [h('a', { href: href(`cards/${id}`) }, `#${id}`), ' ']);
  const usage = shown.total_usage ?? shown.usage;
  /** @type {[string, Child][]} */
  const all = [
    ['By', doer(shown)],
    ['Flow', shown.flow && h('a', { href: href('board', { flow: shown.flow }) }, shown.flow)],
    ['Under', links(shown.parent ? [shown.parent] : [])],
    ['After', links(shown.after)],
    ['Failures', shown.failures > 0 && `${shown.failures} of ${shown.max_attempts}`],
    [shown.total_usage ? 'Cost with children' : 'Cost', cost(usage)],
    ['Tokens', usage?.input_tokens != null && `${number(usage.input_tokens)} in, ${number(usage.output_tokens ?? 0)} out`],
    ['Check', shown.check && h('code', {}, shown.check)],
    ['Review', shown.review],
    ['Labels', shown.labels.join(', ')],
    ['Added', ago(shown.created)],
  ];
  return h('dl.facts', {}, all.filter(([, value]) => value).map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value))));
}

/** @param {Card} shown @param {Attempt[]} attempts */
function attemptTable(shown, attempts) {
  return table('Attempts', ['Try', 'Outcome', 'Began', 'Took', 'On', 'Cost'], attempts.slice(-50).map(({ attempt, outcome, reason, started, run_ms, brief, executor, usage }) => [
    h('a', { href: href(`cards/${shown.id}`, { attempt }), title: 'Show its log' }, `No. ${attempt}`),
    [badge(outcome), reason && h('small', { title: reason.message }, ` ${words(reason.code)}`)],
    clock(started),
    run_ms != null && span(run_ms),
    brief ? [brief.harness, brief.model ?? usage?.model, brief.version && `v${brief.version}`, brief.fallback && '(fallback)'].filter(Boolean).join(' ') : executor,
    cost(usage),
  ]));
}

/** @param {Card} shown @param {Attempt} [attempt] */
function files(shown, attempt) {
  const row = (/** @type {string} */ verb) => (/** @type {string | FileRecord} */ file) =>
    (typeof file === 'string' ? [verb, h('span.path', {}, file), '', ''] : [verb, fileLink(file.path), count(file.bytes ?? 0, 'byte'), h('code', {}, file.hash.slice(0, 10))]);
  const rows = [
    ...(attempt?.inputs.length ? attempt.inputs.map(row('Read')) : shown.inputs.map(row('Reads'))),
    ...(attempt?.outputs.length ? attempt.outputs.map(row('Wrote')) : shown.outputs.map(row(shown.state === 'done' ? 'Wrote' : 'Must write'))),
  ];
  return rows.length > 0 && section('Files', table('Files', ['Role', 'File', 'Size', 'Hash'], rows.slice(0, 200)));
}
