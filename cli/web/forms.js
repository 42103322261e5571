// What the forms share that start from existing values: their controls, and reading them back.

import { cardName } from "./address.js";
import { h } from "./dom.js";

/** The fields of a card that hold a list, which is typed one item a line. */
const LIST_FIELDS = ["inputs", "outputs", "after", "labels"];

/**
 * A control that holds this text. One of a single line would drop the ends of lines.
 * @param {string} name
 * @param {string} text
 * @param {Record<string, any>} [attributes] With `rows`, it always takes several lines.
 * @returns {Element}
 */
export function textControl(name, text, attributes = {}) {
  if (attributes.rows || /[\r\n]/.test(text)) {
    return h("textarea", { name, rows: 3, ...attributes }, text);
  }
  return h("input", { name, value: text, ...attributes });
}

/**
 * Whether the user has changed a text. A browser changes the ends of its lines by itself.
 * @param {string} typed
 * @param {string} original
 * @returns {boolean}
 */
export function isEdited(typed, original) {
  return typed !== original.replace(/\r\n?/g, "\n");
}

/**
 * What was typed for a field of a card, as the API takes it.
 * @param {string} name
 * @param {string} text
 * @returns {string | string[]}
 */
export function fieldValue(name, text) {
  if (!LIST_FIELDS.includes(name)) {
    return text;
  }
  const lines = text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  return name === "after" ? lines.map(cardName) : lines;
}
