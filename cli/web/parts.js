// The general building blocks that pages share: links, sections, fields and tables.
//
// Each function takes plain values and returns fresh elements, whose classes base.css
// styles. The blocks that know about cards are in card-parts.js.

import { currentRoute, href, replaceAddress } from "./address.js";
import { h } from "./dom.js";
import { words } from "./format.js";

/**
 * A link to a page of the board.
 * @param {Child} label
 * @param {string} path
 * @param {Query} [query]
 * @returns {Element}
 */
export function link(label, path, query) {
  return h("a", { href: href(path, query) }, label);
}

/**
 * A link that looks like a button.
 * @param {string} label
 * @param {string} path
 * @param {Query} [query]
 * @returns {Element}
 */
export function buttonLink(label, path, query) {
  return h("a.button", { href: href(path, query) }, label);
}

/**
 * A file's path, as a link to its history.
 * @param {string} path
 * @returns {Element}
 */
export function fileLink(path) {
  return h("a.path", { href: href("file", { path }) }, path);
}

/**
 * A small label in the colour of a state.
 * @param {string} state
 * @returns {Element}
 */
export function badge(state) {
  return h(`span.badge.is-${state}`, {}, words(state));
}

/**
 * What stands in the place of missing content, and says what to do about it.
 * @param {string} title
 * @param {Child[]} advice
 * @returns {Element}
 */
export function emptyState(title, ...advice) {
  return h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));
}

/**
 * The first row of a page: its title, and what stands beside that.
 * @param {Child} title
 * @param {Child[]} extras
 * @returns {Element}
 */
export function pageHead(title, ...extras) {
  return h("div.page-head", {}, h("h1", {}, title), extras);
}

/**
 * A part of a page under its own heading.
 * @param {Child} title
 * @param {Child[]} content
 * @returns {Element}
 */
export function section(title, ...content) {
  return h("section", {}, h("h2", {}, title), content);
}

/**
 * Items one above the other, evenly spaced.
 * @param {Child[]} items
 * @returns {Element}
 */
export function stack(...items) {
  return h("div.stack", {}, items);
}

/**
 * The small print under an item, with one part at each side.
 * @param {Child} left
 * @param {Child} [right]
 * @returns {Element}
 */
export function metaLine(left, right) {
  return h("p.meta", {}, h("span", {}, left), right);
}

/**
 * A form's control with its label and, perhaps, a line of help.
 * @param {string} label
 * @param {Child} control
 * @param {string} [help]
 * @returns {Element}
 */
export function field(label, control, help) {
  return h(
    "label.field",
    {},
    h("span", {}, label),
    control,
    help && h("small", {}, help),
  );
}

/**
 * The terms and descriptions of a `dl`, a pair for each fact that has a value.
 * @param {Record<string, Child>} facts
 * @returns {Element[][]}
 */
export function definitions(facts) {
  return Object.entries(facts)
    .filter(([, value]) => value)
    .map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
}

/**
 * A table in a panel.
 * @param {string} label Its name for screen readers.
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @returns {Element}
 */
export function table(label, headings, rows) {
  const headingCells = headings.map((heading) => h("th", {}, heading));
  const bodyRows = rows.map((cells) => tableRow(headings, cells));
  const head = h("thead", {}, h("tr", {}, headingCells));
  const body = h("tbody", {}, bodyRows);
  return h("div.panel", {}, h("table", { "aria-label": label }, head, body));
}

/**
 * Each cell carries its heading, which a phone shows in place of the table's head.
 * @param {string[]} headings
 * @param {Child[]} cells
 */
function tableRow(headings, cells) {
  const labelled = cells.map((cell, index) =>
    h("td", { "data-label": headings[index] }, cell),
  );
  return h("tr", {}, labelled);
}

/**
 * Links among which one is the current choice.
 * @param {string} label Their name for screen readers.
 * @param {{text: string, address: string, isCurrent: boolean}[]} choices
 * @returns {Element}
 */
export function choiceLinks(label, choices) {
  const links = choices.map(({ text, address, isCurrent }) =>
    h("a", { href: address, "aria-current": isCurrent && "page" }, text),
  );
  return h("nav.choices", { "aria-label": label }, links);
}

/**
 * Links that set `since` in the address of a page.
 * @param {string} path
 * @param {string} current
 * @returns {Element}
 */
export function periodChoice(path, current) {
  const labels = {
    "12h": "12 hours",
    "24h": "24 hours",
    "7d": "7 days",
    "30d": "30 days",
  };
  const choices = Object.entries(labels).map(([since, text]) => ({
    text,
    address: href(path, { since }),
    isCurrent: since === current,
  }));
  return choiceLinks("Period", choices);
}

/**
 * Inputs whose values live in the address.
 * @param {Route} route
 * @param {Record<string, string>} labels By the name of the query's parameter.
 * @returns {Element}
 */
export function filters(route, labels) {
  const inputs = Object.entries(labels).map(([name, label]) =>
    filterInput(route, name, label),
  );
  return h("div.filters", { role: "search" }, inputs);
}

/**
 * @param {Route} route
 * @param {string} name
 * @param {string} label
 */
function filterInput(route, name, label) {
  /** @param {InputChange} event */
  function applyFilter({ target }) {
    // Another filter gives other results, so paging starts again.
    // The address may have changed since this input was drawn.
    const query = {
      ...currentRoute().query,
      after: null,
      [name]: target.value,
    };
    replaceAddress(route.name, query);
  }

  // A search applies at each key. The others match nothing until they are typed in full.
  const isSearch = name === "text";
  const eventName = isSearch ? "input" : "change";
  return h("input", {
    name,
    type: isSearch ? "search" : "text",
    placeholder: label,
    "aria-label": label,
    value: route.query[name] ?? "",
    autocapitalize: "off",
    [eventName]: applyFilter,
  });
}
