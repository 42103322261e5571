// The board's addresses, of the form `#/page/id?query`.
//
// Filters and other choices live in the address, so that any view can be reloaded or
// shared. Changing the address is all that it takes to draw another page.

import { queryString } from "./api.js";

/**
 * Reads the browser's address.
 * @returns {Route}
 */
export function currentRoute() {
  const [path, query] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, id = ""] = path.split("/");
  return {
    name,
    // The id becomes a part of an API path, so its dots are escaped.
    id: cardName(id).replaceAll(".", "%2E"),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

/**
 * Writes the address of a page.
 * @param {string} path
 * @param {Query} [query]
 * @returns {string}
 */
export function href(path, query = {}) {
  return `#/${path}${queryString(query)}`;
}

/**
 * Changes the address without adding to the history, so that Back skips each keystroke.
 * @param {string} path
 * @param {Query} query
 * @returns {void}
 */
export function replaceAddress(path, query) {
  location.replace(href(path, query));
}

/**
 * What was typed for a card, as the server knows it. The board writes card 3 as `#3`.
 * @param {string} text
 * @returns {string}
 */
export function cardName(text) {
  return text.replace(/^\s*(?:#|%23)(\d+)\s*$/, "$1");
}
