// A file's lineage, at `#/file?path=PATH`.
//
// One side lists its versions, each with who made it and how it differs from the one
// before. The other lists the files that went into the latest version.

import { get } from "../api.js";
import { h } from "../dom.js";
import { dateTime, shortHash } from "../format.js";
import {
  emptyState,
  fileLink,
  link,
  metaLine,
  pageHead,
  section,
  stack,
} from "../parts.js";

const MOST_VERSIONS = 50;
const MOST_ANCESTORS = 200;
const MOST_DIFF_LINES = 2000;

/**
 * The element for a line of a diff, by the line's first character.
 * @type {Record<string, string>}
 */
const DIFF_SELECTORS = {
  "+": "span.added",
  "-": "span.removed",
  "@": "span.hunk",
};

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function filePage({ query }) {
  /** @type {Lineage} */
  const lineage = await get("lineage", { path: query.path, diff: true });
  const { path, versions, ancestry, gone } = lineage;
  const newestFirst = versions.slice(-MOST_VERSIONS).reverse();
  const head = pageHead(
    path,
    gone && h("span.hint", {}, "No longer on disk"),
    link("In the audit trail", "audit", { file: path }),
  );
  const body = h(
    "div.split",
    {},
    section("Changes, newest first", stack(newestFirst.map(versionPanel))),
    section("Made from", sourceList(ancestry)),
  );
  return { title: path, isLive: false, content: [head, body] };
}

/** @param {Version} version */
function versionPanel(version) {
  const hash = h("code", {}, shortHash(version.hash));
  const heading = h(
    "p.heading",
    {},
    h("span.capital", {}, describeOrigin(version)),
    h("small", {}, dateTime(version.time), " · ", hash),
  );
  return h("article.panel.version", {}, heading, difference(version));
}

/** @param {Version} version */
function difference({ diff }) {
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
  const lines = diff.split("\n").slice(0, MOST_DIFF_LINES);
  return h("pre.diff", { tabindex: 0 }, lines.map(diffLine));
}

/** @param {string} line */
function diffLine(line) {
  return h(DIFF_SELECTORS[line[0]] ?? "span", {}, line);
}

/** @param {Version[]} ancestry */
function sourceList(ancestry) {
  // The first entry is the file itself.
  const sources = ancestry.slice(1, MOST_ANCESTORS);
  if (sources.length === 0) {
    return emptyState(
      "It is a source",
      "No recorded input went into its latest version.",
    );
  }
  return h("ol.timeline.panel", {}, sources.map(sourceEntry));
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
