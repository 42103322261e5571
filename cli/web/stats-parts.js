// How the figures of groups of attempts appear, on the charts and on the agents' pages.

import { dollars, duration, number, percent, words } from "./format.js";
import { link, table } from "./parts.js";

/**
 * An agent's name, as a link to its page.
 * @param {string} name
 * @returns {Element}
 */
export function agentLink(name) {
  return link(name, `agents/${encodeURIComponent(name)}`);
}

/**
 * What some groups cost together, and whether that is all.
 * @param {{usd: number, unknown_cost: number}[]} groups
 * @returns {string}
 */
export function totalCost(groups) {
  const known = groups.reduce((total, group) => total + group.usd, 0);
  if (!groups.some((group) => group.unknown_cost > 0)) {
    return dollars(known);
  }
  return known > 0 ? `${dollars(known)} or more` : "unknown";
}

/**
 * A row for each group.
 * @param {string} heading What the groups are.
 * @param {Stats[]} groups
 * @param {(name: string) => Child} showName
 * @returns {Element}
 */
export function statsTable(heading, groups, showName) {
  const headings = [
    heading,
    "Attempts",
    "First try",
    "Fallback",
    "Median run",
    "Cost",
    "Top failure",
  ];
  const rows = groups.map((group) => [
    showName(group.group),
    number(group.attempts),
    percent(group.first_try_success),
    percent(group.fallback_share),
    group.run_ms && duration(group.run_ms.p50),
    totalCost([group]),
    words(group.top_failures[0]?.code ?? ""),
  ]);
  return table(`By ${heading}`, headings, rows);
}
