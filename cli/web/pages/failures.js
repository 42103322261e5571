// The failures of a period by cause, at `#/failures`, with a retry for each group.

import { action } from "../actions.js";
import { getCostly, maySteer, post } from "../api.js";
import { idLink } from "../card-parts.js";
import { h } from "../dom.js";
import { count, dateTime, prose, timeAgo, words } from "../format.js";
import { firstOf } from "../long.js";
import {
  badge,
  emptyState,
  link,
  metaLine,
  pageHead,
  periodChoice,
  stack,
} from "../parts.js";

const GROUPS_AT_FIRST = 30;
const CARDS_AT_FIRST = 20;

/**
 * Loads the page.
 * @param {Route} route `since` in its query is the period.
 * @returns {Promise<Page>}
 */
export async function failuresPage({ query: { since = "7d" } }) {
  /** @type {FailureGroup[]} */
  const all = await getCostly("failures", { since });
  const [groups, rest] = firstOf(all, {
    limit: GROUPS_AT_FIRST,
    noun: "cause",
  });
  const placeholder = emptyState(
    "Nothing failed in this period",
    "Failed attempts appear here, grouped by what went wrong.",
  );
  return {
    title: "Failures",
    content: [
      pageHead("Failures by cause", periodChoice("failures", since)),
      stack(groups.map(groupPanel), rest, all.length === 0 && placeholder),
    ],
  };
}

/** @param {FailureGroup} group */
function groupPanel(group) {
  const { card, attempt, title, reason } = group.example;
  const isOpen = group.failed_cards.length > 0;
  const heading = h(
    "h2.capital",
    {},
    `${words(reason.code)} · ${count(group.count, "attempt")}`,
  );
  return h(
    `article.need.panel.is-${isOpen ? "failed" : "pending"}`,
    { "data-key": group.cause },
    h(
      "div.heading",
      {},
      heading,
      isOpen ? badge("failed") : h("small", {}, "No card is still failed"),
    ),
    h("p.says", {}, prose(reason.message)),
    h(
      "p",
      {},
      "The latest: ",
      link(`#${card} ${title}`, `cards/${card}`, { attempt }),
    ),
    group.changed_before.map(editNote),
    isOpen && failedCards(group),
    isOpen && maySteer() && h("div.controls", {}, retryButton(group)),
    metaLine(`first at ${dateTime(group.first)}`, timeAgo(group.last)),
  );
}

/** @param {{path: string, time: string}} edit */
function editNote({ path, time }) {
  const edit = link(path, "audit", { file: path, kind: "definition_changed" });
  return h(
    "p.hint",
    {},
    "Shortly before the first, ",
    edit,
    ` was edited, at ${dateTime(time)}.`,
  );
}

/** @param {FailureGroup} group */
function failedCards({ failed_cards: cards, cause }) {
  const [shown, rest] = firstOf(cards, {
    limit: CARDS_AT_FIRST,
    noun: "card",
    name: cause,
  });
  return h(
    "div",
    {},
    "Still failed:",
    shown.map((id) => [" ", idLink(id)]),
    rest,
  );
}

/** @param {FailureGroup} group */
function retryButton({ cause, first, last, failed_cards: cards }) {
  const click = action(async () => {
    // The times keep out any card that has failed since this was drawn.
    const until = new Date(Date.parse(last) + 1).toISOString();
    /** @type {{refused: string | null}[]} */
    const results = await post("retries", { cause, since: first, until });
    const refused = results.filter((result) => result.refused);
    const report = `Retrying ${count(results.length - refused.length, "card")}`;
    return refused.length > 0
      ? `${report}; ${refused.length} refused: ${refused[0].refused}`
      : report;
  });
  return h("button.primary", { click }, `Retry ${count(cards.length, "card")}`);
}
