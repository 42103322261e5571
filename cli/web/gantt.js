// Draws attempts as a Gantt chart, with a lane for each card and a bar for each attempt.
//
// The chart runs from the first start to the last end. Bars are placed by percentages of
// that period, so the chart fits any width without being measured.

import { href } from "./address.js";
import { titleLink } from "./card-parts.js";
import { h } from "./dom.js";
import { duration, serverNow, words } from "./format.js";
import { emptyState } from "./parts.js";

/** A bar that takes no more of its lane than this has no room for text. */
const LABEL_SHARE = 0.12;

/**
 * The time that the chart covers, in milliseconds.
 * @typedef {{start: number, length: number}} Period
 */

/**
 * The chart of some cards' attempts.
 * @param {Card[]} cards
 * @param {Attempt[]} allAttempts Those of other cards are left out.
 * @param {(card: number) => number | undefined} [laneOf] The card in whose lane a card's attempts lie.
 * @returns {Element}
 */
export function ganttChart(cards, allAttempts, laneOf = (card) => card) {
  const ids = new Set(cards.map((card) => card.id));
  const attempts = allAttempts.filter((attempt) =>
    ids.has(laneOf(attempt.card) ?? 0),
  );
  if (attempts.length === 0) {
    return emptyState(
      "Nothing has started",
      "Each attempt becomes a bar here.",
    );
  }
  const period = periodOf(attempts);
  const attemptsByLane = Map.groupBy(attempts, (attempt) =>
    laneOf(attempt.card),
  );
  const rows = cards.map((card) => [
    titleLink(card),
    lane(attemptsByLane.get(card.id) ?? [], period),
  ]);
  // The empty cell puts the axis under the lanes, and not under the titles.
  const axisRow = [h("span"), axis(period)];
  return h("div.gantt.panel.padded.scrolls", {}, rows, axisRow);
}

/** @param {Attempt} attempt */
function startOf(attempt) {
  return Date.parse(attempt.started);
}

/** @param {Attempt} attempt */
function endOf(attempt) {
  return attempt.ended ? Date.parse(attempt.ended) : serverNow();
}

/**
 * @param {Attempt[]} attempts
 * @returns {Period}
 */
function periodOf(attempts) {
  const start = Math.min(...attempts.map(startOf));
  const end = Math.max(...attempts.map(endOf));
  // The length is a divisor, so it must not be zero.
  return { start, length: Math.max(1, end - start) };
}

/**
 * @param {Attempt[]} attempts
 * @param {Period} period
 */
function lane(attempts, period) {
  return h(
    "div.lane",
    {},
    attempts.map((attempt) => bar(attempt, period)),
  );
}

/**
 * @param {Attempt} attempt
 * @param {Period} period
 */
function bar(attempt, period) {
  const offset = startOf(attempt) - period.start;
  const length = endOf(attempt) - startOf(attempt);
  const label = `${attempt.title}, try ${attempt.attempt}: ${words(attempt.outcome)}, ${duration(length)}`;
  const attributes = {
    href: href(`cards/${attempt.card}`, { attempt: attempt.attempt }),
    title: label,
    "aria-label": label,
    // A lane can hold hundreds, and the keyboard reaches each attempt through its card.
    tabindex: -1,
    style: {
      left: `${(100 * offset) / period.length}%`,
      width: `${(100 * length) / period.length}%`,
    },
  };
  const text = length / period.length > LABEL_SHARE && duration(length);
  return h(`a.bar.is-${attempt.outcome}`, attributes, text);
}

/** @param {Period} period */
function axis({ length }) {
  const labels = ["0", duration(length / 2), duration(length)];
  const ticks = labels.map((label) => h("span", {}, label));
  return h("div.axis", {}, ticks);
}
