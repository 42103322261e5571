// The digest of the last 24 hours, with which the first page opens.

import { href } from "./address.js";
import { h } from "./dom.js";
import { dateTime, number, shortened } from "./format.js";
import { fileLink, link, section } from "./parts.js";
import { totalCost } from "./stats-parts.js";

const MOST_FLOWS = 5;
const LONGEST_REMARK = 120;

/**
 * @param {Digest} digest
 * @returns {Element}
 */
export function digestSection(digest) {
  const title = [
    "Last night",
    h("small", {}, `the 24 hours since ${dateTime(digest.since)}`),
  ];
  const ran = {
    total: digest.ran.length,
    first: digest.ran.slice(0, MOST_FLOWS),
  };
  const panel = h(
    "div.digest.panel.padded",
    {},
    part("Ran", list(ran, runsLine, "flows"), "Nothing ran."),
    part("Made", list(digest.made, fileLink, "changes"), "No outputs."),
    part("Changed", changedLink(digest.changed), "No change is on record."),
    part(
      "Needed a retry or a fallback",
      list(digest.shaky, shakyLine, "failures"),
      "Nothing did.",
    ),
    part(
      "Cost",
      h("a.figure", { href: href("charts") }, totalCost([digest])),
      "",
    ),
  );
  return section(title, panel);
}

/**
 * @param {string} title
 * @param {Child} content
 * @param {string} whenEmpty
 */
function part(title, content, whenEmpty) {
  return h(
    "div",
    {},
    h("h3", {}, title),
    content || h("p.hint", {}, whenEmpty),
  );
}

/**
 * @template T
 * @param {Sample<T>} sample
 * @param {(item: T) => Child} show
 * @param {string} pathOfRest
 */
function list({ total, first }, show, pathOfRest) {
  const rest = total - first.length;
  const lines = first.map((item) => h("p", {}, show(item)));
  return (
    total > 0 && [
      lines,
      rest > 0 && h("p", {}, link(`and ${number(rest)} more`, pathOfRest)),
    ]
  );
}

/** @param {FlowRuns} runs */
function runsLine({ flow, skipped, ...counts }) {
  const name = flow
    ? link(flow, `flows/${encodeURIComponent(flow)}`)
    : link("Single cards", "board");
  const badges = Object.entries({ ...counts, skipped })
    .filter(([, total]) => total > 0)
    .map(([state, total]) => [
      " ",
      h(`span.badge.is-${state}`, {}, `${number(total)} ${state}`),
    ]);
  return [name, badges];
}

/** @param {Counts} changed */
function changedLink(changed) {
  const parts = Object.entries(changed)
    .filter(([, total]) => total > 0)
    .map(([change, total]) => `${number(total)} ${change}`);
  return parts.length > 0 && link(parts.join(", "), "changes");
}

/** @param {{card: number, title: string, says: string}} mention */
function shakyLine({ card, title, says }) {
  return [
    link(`#${card} ${shortened(title, LONGEST_REMARK)}`, `cards/${card}`),
    " ",
    h("small", {}, shortened(says, LONGEST_REMARK)),
  ];
}
