// The merge queues, at `#/merges`: for each branch, what waits its turn and what has been through.

import { getCostly } from "../api.js";
import { displayState, hasEnded, idLink, titleLink } from "../card-parts.js";
import { h } from "../dom.js";
import { prose, shortened, timeAgo } from "../format.js";
import { firstOf } from "../long.js";
import {
  badge,
  buttonLink,
  emptyState,
  pageHead,
  section,
  table,
} from "../parts.js";

const MERGES_AT_FIRST = 50;
const LONGEST_MESSAGE = 300;

/**
 * Loads the page.
 * @param {Route} route With `before` in its query, it looks among older cards.
 * @returns {Promise<Page>}
 */
export async function mergesPage({ query }) {
  /** @type {CardPage} */
  const { cards, next } = await getCostly("merges", { before: query.before });
  const queues = [...Map.groupBy(cards, (card) => card.merge ?? "")];
  const placeholder = emptyState(
    next ? "No merges among these cards" : "No merges yet",
    prose(
      "The work of a card with `merge: BRANCH` is tested here, one at a time, before the branch moves.",
    ),
  );
  return {
    title: "Merges",
    content: [
      pageHead("Merge queue"),
      queues.length > 0 ? queues.map(queueSection) : placeholder,
      next &&
        h(
          "p.rest",
          {},
          buttonLink("Look among older cards", "merges", { before: next }),
        ),
    ],
  };
}

/** @param {[string, Card[]]} queue A branch, and its cards from the newest on. */
function queueSection([branch, cards]) {
  const inLine = cards.filter((card) => !hasEnded(card)).toReversed();
  const [shown, rest] = firstOf([...inLine, ...cards.filter(hasEnded)], {
    limit: MERGES_AT_FIRST,
    noun: "merge",
    name: branch,
  });
  const title = [
    h("span.path", {}, branch),
    h("small", {}, `${inLine.length} in line`),
  ];
  return section(
    title,
    table(
      branch,
      ["State", "Merge", "Work of", "Result", "When"],
      shown.map(mergeRow),
    ),
    rest,
  );
}

/** @param {Card} card */
function mergeRow(card) {
  const message = card.reason?.message ?? card.summary ?? "";
  return [
    badge(displayState(card)),
    titleLink(card),
    card.merges && idLink(card.merges),
    prose(shortened(message, LONGEST_MESSAGE)),
    timeAgo(card.updated),
  ];
}
