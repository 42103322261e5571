// Builds a Markdown document from the pieces that the server has parsed it into.

import { h } from "./dom.js";

/** What lies deeper is shown at this depth, since redrawing goes through a page by recursion. */
const DEEPEST = 32;

/**
 * @param {MarkdownPiece[]} pieces
 * @returns {Element}
 */
export function markdown(pieces) {
  const open = [h("div.markdown.padded", { tabindex: 0 })];
  for (const piece of pieces) {
    const parent = open[Math.min(open.length - 1, DEEPEST)];
    if (piece.kind === "text") {
      parent.append(piece.text);
    } else if (piece.kind === "open") {
      open.push(parent.appendChild(elementFor(piece)));
    } else {
      open.pop();
    }
  }
  return open[0];
}

/** @param {{tag: string, value: string | null}} piece */
function elementFor({ tag, value }) {
  if (tag !== "a") {
    return h(tag, { start: value });
  }
  // Any other address would lead into the board itself, or run code.
  if (/^(https?:\/\/|mailto:)/i.test(value ?? "")) {
    return h("a", { href: value, target: "_blank", rel: "noreferrer" });
  }
  return h("u", { title: value });
}
