// A file's lineage, at `#/file?path=PATH`.
//
// One side lists its versions, each with who made it and how it differs from the one
// before. The other lists the files that went into the latest version.

import { getCostly } from "../api.js";
import { h } from "../dom.js";
import { dateTime, shortHash } from "../format.js";
import { diffBlock, firstOf } from "../long.js";
import { downloadButton } from "../outputs.js";
import {
  emptyState,
  fileLink,
  link,
  metaLine,
  pageHead,
  section,
  stack,
} from "../parts.js";

const VERSIONS_AT_FIRST = 20;
const SOURCES_AT_FIRST = 50;

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function filePage({ query }) {
  /** @type {Lineage} */
  const lineage = await getCostly("lineage", { path: query.path, diff: true });
  const { path, versions, ancestry, gone } = lineage;
  const [newestFirst, older] = firstOf(versions.toReversed(), {
    limit: VERSIONS_AT_FIRST,
    noun: "version",
  });
  const head = pageHead(
    path,
    gone && h("span.hint", {}, "No longer on disk"),
    link("In the audit trail", "audit", { file: path }),
  );
  const body = h(
    "div.split",
    {},
    section(
      "Changes, newest first",
      stack(newestFirst.map(versionPanel), older),
    ),
    section(
      "Made from",
      sourceList(ancestry),
      lineage.cut_short &&
        h("p.hint", {}, "It has more sources than can be listed."),
    ),
  );
  return { title: path, content: [head, body] };
}

/** @param {Version} version */
function versionPanel(version) {
  const hash = h("code", {}, shortHash(version.hash));
  const heading = h(
    "p.heading",
    {},
    h("span.capital", {}, describeOrigin(version)),
    h(
      "small",
      {},
      dateTime(version.time),
      " · ",
      hash,
      " ",
      downloadButton(version),
    ),
  );
  return h("article.panel.version", {}, heading, difference(version));
}

/** @param {Version} version */
function difference({ diff, hash, seq }) {
  if (diff == null) {
    return h(
      "p.hint",
      {},
      "Only the hash of this version, or of the one before, is kept.",
    );
  }
  if (diff === "") {
    return h("p.hint", {}, "No difference.");
  }
  return diffBlock(diff, `${seq} ${hash}`);
}

/** @param {Version[]} ancestry */
function sourceList(ancestry) {
  // The first entry is the file itself.
  const [sources, rest] = firstOf(ancestry.slice(1), {
    limit: SOURCES_AT_FIRST,
    noun: "source",
  });
  if (sources.length === 0) {
    return emptyState(
      "It is a source",
      "No recorded input went into its latest version.",
    );
  }
  return [h("ol.timeline.panel", {}, sources.map(sourceEntry)), rest];
}

/** @param {Version} version */
function sourceEntry(version) {
  const name = h("p", {}, fileLink(version.path));
  return h("li", {}, name, metaLine(describeOrigin(version)));
}

/** @param {Version} version */
function describeOrigin({ author, saved_by: savedBy, suspect }) {
  if (author) {
    return [
      "by ",
      link(`#${author.card} ${author.title}`, `cards/${author.card}`),
      `, ${author.actor}`,
      author.brief?.version && ` v${author.brief.version}`,
    ];
  }
  if (savedBy) {
    return `saved by ${savedBy}`;
  }
  return suspect ? `made outside, or left by ${suspect}` : "made outside";
}
