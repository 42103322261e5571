// The cards in a column for each state, at `#/board`, now or at any earlier moment.
//
// The address holds the filters, `state` to show one column at length, and `at` for the
// number of the event just after which the board is shown. The slider only changes `at`.

import { cardName, replaceAddress } from "../address.js";
import { get, session } from "../api.js";
import { tile } from "../card-parts.js";
import { h } from "../dom.js";
import { dateTime, number, prose } from "../format.js";
import { emptyState, filters, link, pageHead } from "../parts.js";

const FILTER_LABELS = {
  text: "Search cards",
  flow: "Flow",
  agent: "Agent",
  label: "Label",
};

/** These columns are shown even when they are empty. */
const MAIN_STATES = ["pending", "running", "done"];

const CARDS_PER_COLUMN = 20;
const CARDS_IN_SINGLE_COLUMN = 200;

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function boardPage(route) {
  const { query } = route;
  const { flow, agent, label, at, state } = query;
  const text = cardName(query.text ?? "");
  const limit = state ? CARDS_IN_SINGLE_COLUMN : CARDS_PER_COLUMN;
  /** @type {[Board, Head]} */
  const [board, head] = await Promise.all([
    get("columns", { text, flow, agent, label, at, limit }),
    get("head"),
  ]);
  // Otherwise the first wait for events would end at once, and draw the same board again.
  session.seq ||= head.seq;
  const allColumnsLink =
    state && link("All columns", "board", { ...query, state: null });
  return {
    title: "Board",
    // The past does not change.
    isLive: !at,
    content: [
      pageHead("Board", allColumnsLink, filters(route, FILTER_LABELS)),
      timeControls(route, board, head),
      board.paused &&
        h(
          "p.banner.is-paused",
          {},
          at ? "The board was paused then." : "The board is paused.",
        ),
      columns(route, board),
    ],
  };
}

/**
 * @param {Route} route
 * @param {Board} board
 * @param {Head} head
 */
function timeControls({ query }, board, head) {
  /** @param {string | null} at Null for the present. */
  function travelTo(at) {
    replaceAddress("board", { ...query, at });
  }

  /** @param {InputChange} event */
  function onSlide({ target }) {
    const isAtEnd = target.value === target.max;
    travelTo(isAtEnd ? null : target.value);
  }

  const isPast = Boolean(query.at);
  const slider = h("input", {
    type: "range",
    min: 0,
    max: head.seq,
    value: isPast ? board.seq : head.seq,
    input: onSlide,
    "aria-label": "Move through time",
  });
  const backToNow = () => travelTo(null);
  return h(
    isPast ? "div.travel.panel.is-past" : "div.travel.panel",
    {},
    h("output", {}, isPast ? describeMoment(board) : "Now"),
    slider,
    h("button", { disabled: !isPast, click: backToNow }, "Back to now"),
  );
}

/** @param {Board} board */
function describeMoment({ time, seq }) {
  const when = time ? dateTime(time) : "The beginning";
  return `${when} · event ${number(seq)}`;
}

/**
 * @param {Route} route
 * @param {Board} board
 */
function columns(route, board) {
  const hasCards = Object.values(board.counts).some(Boolean);
  if (!hasCards && route.query.at) {
    return emptyState(
      "The board was empty then",
      "Move the slider to the right.",
    );
  }
  if (!hasCards) {
    return emptyState(
      "No cards yet",
      link("Add a card", "add"),
      " or ",
      link("start a flow", "flows"),
      ".",
    );
  }
  const sections = board.columns
    .filter((column) => isShown(route, column))
    .map((column) => columnSection(route, board, column));
  return h("div.columns", {}, sections);
}

/**
 * @param {Route} route
 * @param {Column} column
 */
function isShown({ query }, { state, cards, more }) {
  if (query.state) {
    return state === query.state;
  }
  return cards.length > 0 || more || MAIN_STATES.includes(state);
}

/**
 * @param {Route} route
 * @param {Board} board
 * @param {Column} column
 */
function columnSection(route, board, column) {
  const { state, cards, more } = column;
  const isFiltered = Object.keys(FILTER_LABELS).some(
    (name) => route.query[name],
  );
  // The board's counts ignore the filters, so a filtered column counts what it shows.
  const total = isFiltered ? countShown(column) : number(board.counts[state]);
  const past = route.query.at ? board : null;
  const tiles = cards.map((card) => tile(card, past));
  return h(
    `section.column.is-${state}`,
    { "data-key": state, "aria-label": state },
    h("h2", {}, h("span.capital", {}, state), h("span.count", {}, total)),
    h("div.tiles", {}, tiles),
    cards.length === 0 && h("p.none", {}, isFiltered ? "No match" : "None"),
    more && h("p.none", {}, wayToTheRest(route, column)),
  );
}

/** @param {Column} column */
function countShown({ cards, more }) {
  return more ? `${cards.length}+` : `${cards.length}`;
}

/**
 * @param {Route} route
 * @param {Column} column
 */
function wayToTheRest({ query }, { state, cards }) {
  // If the server stopped short of the limit, a higher limit would bring no more cards.
  const canShowMore = !query.state && cards.length >= CARDS_PER_COLUMN;
  if (canShowMore) {
    return link("Show more", "board", { ...query, state });
  }
  return prose(
    `There are more than fit here; \`relevo list --state ${state}\` goes through them all.`,
  );
}
