// Makes a large run readable: like steps become one group, and those in trouble come first.

import { displayState, titleLink } from "./card-parts.js";
import { h } from "./dom.js";
import { number, prose, shortened } from "./format.js";
import { firstOf } from "./long.js";
import { badge } from "./parts.js";

/** From the state that most needs a look to the one that least does. */
const BY_URGENCY = [
  "failed",
  "blocked",
  "running",
  "stuck",
  "waiting",
  "pending",
  "cancelled",
  "skipped",
  "done",
];

const GROUPS_AT_FIRST = 50;
const STEPS_AT_FIRST = 8;
const LONGEST_MESSAGE = 300;

/**
 * Steps that are alike. Its cards are in the order of urgency.
 * @typedef {{name: string, cards: Card[]}} Group
 */

/** @param {Card} card */
function urgencyOf(card) {
  // A parent only repeats what its child says.
  const isEcho = card.reason?.code === "child_failed";
  return BY_URGENCY.indexOf(displayState(card)) + (isEcho ? 0.5 : 0);
}

/**
 * The cards of one fan-out are alike, and so are siblings whose titles differ only in numbers.
 * @param {Card[]} cards
 * @returns {Group[]} In the order of their first cards.
 */
export function groupLikeSteps(cards) {
  const cardsById = new Map(cards.map((card) => [card.id, card]));

  /** @param {Card} card */
  function nameOf(card) {
    const parent = cardsById.get(card.parent ?? 0);
    return parent?.each
      ? `${parent.title}: each item`
      : card.title.replace(/\d+/g, "…");
  }

  return [...Map.groupBy(cards, nameOf)].map(([name, members]) => ({
    name: members.length > 1 ? name : members[0].title,
    cards: members.toSorted((one, other) => urgencyOf(one) - urgencyOf(other)),
  }));
}

/**
 * A card for each group, to be drawn in its place. It is the group's most urgent one.
 * @param {Group[]} groups
 * @returns {{cards: Card[], standIn: Map<number, number>}} Also, by any card's id, its group's.
 */
export function collapse(groups) {
  const standIn = new Map(
    groups.flatMap(({ cards }) => cards.map((card) => [card.id, cards[0].id])),
  );
  const cards = groups.map(({ name, cards: members }) => {
    const [first] = members;
    const alike = members.filter(
      (card) => displayState(card) === displayState(first),
    );
    const share =
      alike.length < members.length ? `${number(alike.length)} of ` : "";
    const awaited = new Set(
      members
        .flatMap((card) => card.after)
        .flatMap((id) => standIn.get(id) ?? []),
    );
    awaited.delete(first.id);
    const parent = standIn.get(first.parent ?? 0) ?? null;
    return {
      ...first,
      title:
        members.length > 1
          ? `${share}${number(members.length)} × ${name}`
          : name,
      after: [...awaited],
      parent: parent === first.id ? null : parent,
    };
  });
  return { cards, standIn };
}

/**
 * @param {Group[]} groups
 * @returns {Element}
 */
export function stepList(groups) {
  const sorted = groups.toSorted(
    (one, other) => urgencyOf(one.cards[0]) - urgencyOf(other.cards[0]),
  );
  const [shown, rest] = firstOf(sorted, {
    limit: GROUPS_AT_FIRST,
    noun: "group",
  });
  const items = shown.map((group) =>
    group.cards.length > 1 ? groupFold(group) : stepLine(group.cards[0]),
  );
  return h("div.panel.folds", {}, items, rest);
}

/** @param {Group} group */
function groupFold({ name, cards }) {
  const counts = [...Map.groupBy(cards, displayState)].map(([state, members]) =>
    h(`span.badge.is-${state}`, {}, `${number(members.length)} ${state}`),
  );
  const [shown, rest] = firstOf(cards, {
    limit: STEPS_AT_FIRST,
    noun: "step",
    name,
  });
  const summary = h("summary", {}, h("strong.title", {}, name), counts);
  const isInTrouble = ["failed", "blocked"].includes(cards[0].state);
  return h(
    "details",
    { "data-key": `${name} ${isInTrouble}`, open: isInTrouble },
    summary,
    shown.map(stepLine),
    rest,
  );
}

/** @param {Card} card */
function stepLine(card) {
  const message = shortened(
    card.reason?.message ?? card.summary ?? "",
    LONGEST_MESSAGE,
  );
  return h(
    "p.step",
    { "data-key": card.id },
    badge(displayState(card)),
    titleLink(card),
    h("small", {}, prose(message)),
  );
}
