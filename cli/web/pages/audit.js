// The audit trail, at `#/audit`: the log's events, newest first.
//
// The filters and the position in the log are in the address, and are passed on to the
// server, which does the searching.

import { action } from "../actions.js";
import { cardName, href } from "../address.js";
import { Refusal, download, get, queryString } from "../api.js";
import { idLink } from "../card-parts.js";
import { h } from "../dom.js";
import { dateTime, prose, shortened, words } from "../format.js";
import { buttonLink, emptyState, filters, pageHead, table } from "../parts.js";

const FILTER_LABELS = {
  text: "Search events",
  kind: "Kind",
  actor: "Actor",
  card: "Card",
  file: "File",
  since: "From time",
  until: "Until time",
};

/** The filters that the address may pass to the server. The last has no input. */
const FILTERS = [...Object.keys(FILTER_LABELS), "run"];

const EVENTS_PER_PAGE = 100;
const LONGEST_DESCRIPTION = 600;

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function auditPage(route) {
  return {
    title: "Audit",
    content: [
      pageHead("Audit trail", filters(route, FILTER_LABELS)),
      await loadResults(route),
    ],
  };
}

/** @param {Route} route */
async function loadResults(route) {
  const filter = filterOf(route);
  const query = {
    ...filter,
    newest_first: true,
    limit: EVENTS_PER_PAGE,
    after: route.query.after,
  };
  try {
    /** @type {EventPage} */
    const found = await get("events", query);
    return [
      downloadButtons(filter),
      eventTable(found),
      pagingLinks(route, found),
    ];
  } catch (error) {
    // A mistyped filter must leave the filters there to be corrected.
    if (error instanceof Refusal && [400, 404].includes(error.status)) {
      return emptyState(error.message, prose(error.hint ?? ""));
    }
    throw error;
  }
}

/**
 * @param {Route} route
 * @returns {Query}
 */
function filterOf({ query }) {
  const filter = Object.fromEntries(FILTERS.map((name) => [name, query[name]]));
  return {
    ...filter,
    card: cardName(query.card ?? ""),
    run: cardName(query.run ?? ""),
  };
}

/** @param {Query} filter */
function downloadButtons(filter) {
  const formats = { csv: "CSV", jsonl: "JSON Lines" };
  const buttons = Object.entries(formats).map(([format, label]) => {
    const path = `export${queryString({ ...filter, format })}`;
    const click = action(() => download(path, `events.${format}`));
    return h("button", { click }, label);
  });
  return h(
    "div.controls.toolbar",
    {},
    h("span.hint", {}, "Download as"),
    buttons,
  );
}

/** @param {EventPage} found */
function eventTable({ events, more }) {
  if (events.length === 0) {
    const advice = more
      ? "There are older ones that were not looked at."
      : "Every change to a card is listed here, with who made it.";
    return emptyState("No events match", advice);
  }
  const headings = ["Time", "Event", "Card", "Actor", "What"];
  return h("div.audit", {}, table("Events", headings, events.map(eventRow)));
}

/** @param {LogEvent} event */
function eventRow({ seq, time, kind, card, actor, says }) {
  const title = `The board just after event ${seq}`;
  return [
    h("a", { href: href("board", { at: seq }), title }, dateTime(time)),
    h(`span.kind.is-${kind}`, {}, words(kind)),
    card != null && idLink(card),
    actor,
    prose(shortened(says, LONGEST_DESCRIPTION)),
  ];
}

/**
 * @param {Route} route
 * @param {EventPage} found
 */
function pagingLinks({ query }, { more, next }) {
  return h(
    "p.controls",
    {},
    query.after && buttonLink("Newest", "audit", { ...query, after: null }),
    more && buttonLink("Older", "audit", { ...query, after: next }),
  );
}
