// Draws cards as boxes, with an arrow from each to those that follow it.
//
// A card stands one column to the right of the last card that it follows, in the first
// free row. The boxes are ordinary links, placed over one SVG that holds the arrows.

import { href } from "./address.js";
import { assignee, displayState } from "./card-parts.js";
import { h } from "./dom.js";

// All sizes are in pixels. A step is a box and the gap after it.
const BOX_WIDTH = 176;
const BOX_HEIGHT = 56;
const COLUMN_STEP = 216;
const ROW_STEP = 72;
const ARROW_BEND = 24;
const ARROW_TIP_GAP = 2;

/** The two strokes of an arrow's head, as an SVG path that starts at its tip. */
const ARROW_HEAD = "m-5 -4l5 4l-5 4";

/**
 * @typedef {object} Box
 * @property {Card} card
 * @property {number} column
 * @property {number} row
 * @property {Box[]} predecessors
 */

/**
 * The graph of some cards, in a panel that scrolls.
 * @param {Card[]} cards At least one.
 * @returns {Element}
 */
export function graph(cards) {
  const boxes = layOut(cards);
  const width = Math.max(...boxes.map(leftOf)) + BOX_WIDTH;
  const height = Math.max(...boxes.map(topOf)) + BOX_HEIGHT;
  const drawing = h(
    "div.graph",
    { style: { width: `${width}px`, height: `${height}px` } },
    h("svg", { width, height, "aria-hidden": "true" }, boxes.map(arrowsInto)),
    boxes.map(boxLink),
  );
  return h("div.panel.padded.scrolls", {}, drawing);
}

/**
 * @param {Card[]} cards
 * @returns {Box[]}
 */
function layOut(cards) {
  const cardsById = new Map(cards.map((card) => [card.id, card]));
  /** @type {Map<Card, Box>} */
  const boxes = new Map();
  /** @type {number[]} */
  const nextFreeRows = [];

  /**
   * Places a card after placing those that it follows.
   * @param {Card} card
   * @returns {Box}
   */
  function place(card) {
    const placed = boxes.get(card);
    if (placed) {
      return placed;
    }
    /** @type {Box} */
    const box = { card, column: 0, row: 0, predecessors: [] };
    // It is recorded first, so that even a circle of cards would end the recursion.
    boxes.set(card, box);
    box.predecessors = predecessorsOf(card, cardsById).map(place);
    const earlierColumns = box.predecessors.map((other) => other.column);
    box.column = Math.max(-1, ...earlierColumns) + 1;
    box.row = nextFreeRows[box.column] ?? 0;
    nextFreeRows[box.column] = box.row + 1;
    return box;
  }

  for (const card of cards) {
    place(card);
  }
  return [...boxes.values()];
}

/**
 * The cards of the graph that this one comes after. Without any, it follows its parent.
 * @param {Card} card
 * @param {Map<number, Card>} cardsById
 * @returns {Card[]}
 */
function predecessorsOf(card, cardsById) {
  const awaited = card.after.flatMap((id) => cardsById.get(id) ?? []);
  const predecessors = awaited.flatMap((other) =>
    lastCardsOf(other, cardsById),
  );
  if (predecessors.length > 0) {
    return predecessors;
  }
  const parent = card.parent != null && cardsById.get(card.parent);
  return parent ? [parent] : [];
}

/**
 * A card has ended only when its children have, so arrows leave from the last of those.
 * @param {Card} card
 * @param {Map<number, Card>} cardsById
 * @returns {Card[]}
 */
function lastCardsOf(card, cardsById) {
  const cards = [...cardsById.values()];
  const children = cards.filter((other) => other.parent === card.id);
  if (children.length === 0) {
    return [card];
  }
  const followedIds = new Set(children.flatMap((child) => child.after));
  return children
    .filter((child) => !followedIds.has(child.id))
    .flatMap((child) => lastCardsOf(child, cardsById));
}

/** @param {Box} box */
function leftOf(box) {
  return box.column * COLUMN_STEP;
}

/** @param {Box} box */
function topOf(box) {
  return box.row * ROW_STEP;
}

/** @param {Box} box */
function arrowsInto(box) {
  return box.predecessors.map((predecessor) => arrow(predecessor, box));
}

/**
 * A curve from the middle of one box's right side to the middle of another's left side.
 * @param {Box} from
 * @param {Box} to
 */
function arrow(from, to) {
  const startX = leftOf(from) + BOX_WIDTH;
  const startY = topOf(from) + BOX_HEIGHT / 2;
  const endX = leftOf(to) - ARROW_TIP_GAP;
  const endY = topOf(to) + BOX_HEIGHT / 2;
  const firstControl = `${startX + ARROW_BEND} ${startY}`;
  const secondControl = `${endX - ARROW_BEND} ${endY}`;
  const curve = `M${startX} ${startY}C${firstControl} ${secondControl} ${endX} ${endY}`;
  return h("path", { d: curve + ARROW_HEAD });
}

/** @param {Box} box */
function boxLink(box) {
  const { card } = box;
  const state = displayState(card);
  const attributes = {
    href: href(`cards/${card.id}`),
    title: card.reason?.message ?? card.title,
    "data-key": card.id,
    style: {
      left: `${leftOf(box)}px`,
      top: `${topOf(box)}px`,
      width: `${BOX_WIDTH}px`,
      height: `${BOX_HEIGHT}px`,
    },
  };
  return h(
    `a.node.is-${state}`,
    attributes,
    h("strong", {}, card.title),
    h("small", {}, `${state} · ${assignee(card)}`),
  );
}
