// How a page shows more than fits: the first part, a word that there is more, and a way to it.

import { requestRedraw } from "./actions.js";
import { currentRoute } from "./address.js";
import { h } from "./dom.js";
import { count } from "./format.js";

const LINES_AT_FIRST = 500;

/**
 * The selector for a line of a diff, by the line's first character.
 * @type {Record<string, string>}
 */
const DIFF_SELECTORS = {
  "+": "span.added",
  "-": "span.removed",
  "@": "span.hunk",
};

/**
 * The lists that the user has asked to see whole, each by its page and its name.
 * @type {Set<string>}
 */
const unfolded = new Set();

/**
 * The first items of a list, and a button for the rest if there are more.
 * @template T
 * @param {T[]} items
 * @param {{limit: number, noun: string, name?: string}} options `name` tells the list from
 *   others of that noun on its page.
 * @returns {[T[], Child]}
 */
export function firstOf(items, { limit, noun, name = "" }) {
  const route = currentRoute();
  const key = JSON.stringify([route.name, route.id, noun, name]);
  if (items.length <= limit || unfolded.has(key)) {
    return [items, null];
  }

  function unfold() {
    unfolded.add(key);
    requestRedraw();
  }

  const label = `Show ${count(items.length - limit, `more ${noun}`)}`;
  const button = h("button", { type: "button", click: unfold }, label);
  return [items.slice(0, limit), h("p.rest", {}, button)];
}

/**
 * @param {string} text
 * @param {string} name
 */
function firstLines(text, name) {
  const lines = text.replace(/\n$/, "").split("\n");
  return firstOf(lines, { limit: LINES_AT_FIRST, noun: "line", name });
}

/**
 * A text in a box that scrolls.
 * @param {string} text
 * @param {string} name Tells it from the other texts on its page.
 * @returns {Child}
 */
export function textBlock(text, name) {
  const [lines, rest] = firstLines(text, name);
  return [h("pre.padded", { tabindex: 0 }, lines.join("\n")), rest];
}

/**
 * A unified diff, in colour.
 * @param {string} diff
 * @param {string} name Tells it from the other texts on its page.
 * @returns {Child}
 */
export function diffBlock(diff, name) {
  const [lines, rest] = firstLines(diff, name);
  const coloured = lines.map((line) =>
    h(DIFF_SELECTORS[line[0]] ?? "span", {}, line),
  );
  return [h("pre.diff", { tabindex: 0 }, coloured), rest];
}
