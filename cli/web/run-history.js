// A flow's runs over time: a bar for each, as high as it took long, and a table.

import { href } from "./address.js";
import { displayState, hasEnded } from "./card-parts.js";
import { h } from "./dom.js";
import {
  cost,
  dateTime,
  duration,
  prose,
  serverNow,
  shortened,
} from "./format.js";
import {
  badge,
  buttonLink,
  emptyState,
  link,
  section,
  table,
} from "./parts.js";

const LONGEST_MESSAGE = 200;

/**
 * @param {string} path The address of the flow's page.
 * @param {CardPage} runs Newest first.
 * @returns {Element}
 */
export function runHistory(path, { cards, next }) {
  const older =
    next &&
    h("p.rest", {}, buttonLink("Look for older runs", path, { before: next }));
  if (cards.length === 0) {
    return section(
      "Runs",
      emptyState(
        "No runs here",
        "Each run appears with its outcome, duration and cost.",
      ),
      older,
    );
  }
  const rows = table(
    "Runs",
    ["Began", "Outcome", "Took", "Cost", "Why"],
    cards.map(runRow),
  );
  return section(
    "Runs",
    h("div.stack", {}, durationChart(cards.toReversed()), rows),
    older,
  );
}

/** @param {Card} run */
function millisTaken(run) {
  const end = hasEnded(run) ? Date.parse(run.updated) : serverNow();
  return end - Date.parse(run.created);
}

/** @param {Card[]} runs */
function durationChart(runs) {
  const longest = Math.max(1, ...runs.map(millisTaken));
  const bars = runs.map((run) => {
    const state = displayState(run);
    const title = `${dateTime(run.created)}: ${state}, ${duration(millisTaken(run))}`;
    const bar = h("span", {
      style: { height: `${(100 * millisTaken(run)) / longest}%` },
    });
    // The table has the same links for the keyboard.
    return h(
      `a.is-${state}`,
      { href: href(`runs/${run.id}`), title, tabindex: -1 },
      bar,
    );
  });
  const plot = h(
    "div.plot",
    { "aria-hidden": "true" },
    h("small", {}, duration(longest)),
    bars,
  );
  return h(
    "figure.chart.panel.padded",
    {},
    h("figcaption", {}, "How long each took, oldest first"),
    plot,
  );
}

/** @param {Card} run */
function runRow(run) {
  return [
    link(dateTime(run.created), `runs/${run.id}`),
    badge(displayState(run)),
    h("time", {}, duration(millisTaken(run))),
    cost(run.total_usage ?? run.usage),
    prose(shortened(run.reason?.message ?? "", LONGEST_MESSAGE)),
  ];
}
