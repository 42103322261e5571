// One card, at `#/cards/ID`: where it stands, its attempts, log, files and timeline.
//
// The log and the files are those of one attempt: the latest, unless `attempt` in the
// address names another. With `at`, the page shows only what was known after that event.

import { href } from "../address.js";
import { Refusal, get, getCostly } from "../api.js";
import { allControls, assignee, displayState, idLink } from "../card-parts.js";
import { loadChangesOf } from "../change-parts.js";
import { h } from "../dom.js";
import {
  cost,
  count,
  dateTime,
  duration,
  number,
  prose,
  shortHash,
  shortened,
  timeAgo,
  words,
} from "../format.js";
import { loadLog, logSection } from "../log.js";
import { firstOf, textBlock } from "../long.js";
import { loadOutputs } from "../outputs.js";
import {
  badge,
  buttonLink,
  definitions,
  fileLink,
  link,
  metaLine,
  pageHead,
  section,
  table,
} from "../parts.js";
import { agentLink } from "../stats-parts.js";

// The page is rebuilt about once a second, so each of its lists has a limit.

const MOST_ATTEMPTS = 50;
const MOST_EVENTS = 100;
const MOST_FILES = 20;
const MOST_CARD_LINKS = 20;
const LONGEST_EVENT_DESCRIPTION = 600;

/**
 * @typedef {object} CardDetails
 * @property {Card} card
 * @property {Reason | null} reason Why the card is in its state.
 * @property {Attempt[]} attempts
 * @property {EventPage} history
 * @property {AttemptLog} log
 * @property {boolean} isLogLive Whether the log's attempt is still running.
 * @property {number | null} runId The card itself if it has children, or else its parent.
 */

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function cardPage(route) {
  if (route.query.at) {
    return pastCardPage(route);
  }
  const details = await loadDetails(route);
  const { card, attempts, history, log, isLogLive } = details;
  const shownAttempt = attempts.find((other) => other.attempt === log.attempt);
  const work = h(
    "div",
    {},
    await loadOutputs(card, shownAttempt),
    requestSection(card),
    attemptsSection(card, attempts),
    logSection(card, log, isLogLive),
    await loadChangesOf(card),
    filesSection(card, shownAttempt),
  );
  return {
    title: `#${card.id} ${card.title}`,
    content: [
      heading(details),
      statusPanel(details),
      h("div.split", {}, work, timelineSection(card, history)),
    ],
  };
}

/**
 * @param {Route} route
 * @returns {Promise<Page>}
 */
async function pastCardPage({ id, query: { at } }) {
  /** @type {{cards: Card[]}} */
  const {
    cards: [card],
  } = await getCostly("cards", { at, after: Number(id) - 1, limit: 1 });
  if (!card) {
    throw new Refusal(404, { message: `There was no card #${id} then` });
  }
  /** @type {EventPage} */
  const history = await get("events", {
    card: id,
    newest_first: true,
    after: Number(at) + 1,
    limit: MOST_EVENTS,
  });
  const state = displayState(card);
  const message = card.reason?.message ?? card.summary;
  return {
    title: `#${id} ${card.title}`,
    isLive: false,
    content: [
      pageHead([h("span.id", {}, `#${id}`), " ", card.title], badge(state)),
      h(
        "p.banner.is-paused",
        {},
        `This is the card just after event ${at}. `,
        link("See it as it is now", `cards/${id}`),
      ),
      h(
        `div.need.panel.is-${state}`,
        {},
        message && h("p.says", {}, prose(message)),
        factList(card),
      ),
      h(
        "div.split",
        {},
        h("div", {}, requestSection(card)),
        timelineSection(card, history),
      ),
    ],
  };
}

/**
 * @param {Route} route
 * @returns {Promise<CardDetails>}
 */
async function loadDetails({ id, query }) {
  // The address may hold a key, so the card comes first and gives the others its number.
  /** @type {Card} */
  const card = await get(`cards/${id}`);
  /** @type {[{reason: Reason | null}, Attempt[], EventPage, AttemptLog, {cards: Card[]}]} */
  const [why, attempts, history, log, children] = await Promise.all([
    get(`cards/${card.id}/why`),
    get(`cards/${card.id}/attempts`),
    get("events", { card: card.id, newest_first: true, limit: MOST_EVENTS }),
    loadLog(card, query.attempt),
    get("cards", { parent: card.id, limit: 1 }),
  ]);
  return {
    card,
    reason: why.reason,
    attempts,
    history,
    log,
    isLogLive: card.state === "running" && log.attempt === card.attempts,
    runId: children.cards.length > 0 ? card.id : card.parent,
  };
}

/** @param {CardDetails} details */
function heading({ card, runId }) {
  return pageHead(
    [h("span.id", {}, `#${card.id}`), " ", card.title],
    badge(displayState(card)),
    runId != null && buttonLink("See the run", `runs/${runId}`),
  );
}

/** @param {CardDetails} details */
function statusPanel({ card, reason, log, isLogLive }) {
  // An approval must not stand above the work of another attempt than it is for.
  const isLatestShown = log.attempt === card.attempts;
  const wayBack = h(
    "p.banner.is-paused",
    {},
    `Below is attempt ${log.attempt} of ${card.attempts}. `,
    link("See the latest", `cards/${card.id}`),
    " to act on it.",
  );
  const milestone = isLogLive && card.milestone;
  return h(
    `div.need.panel.is-${displayState(card)}`,
    {},
    reason && h("p.says", {}, prose(milestone || reason.message)),
    card.summary && h("p.says", {}, prose(card.summary)),
    reason?.hint && h("p.hint", {}, prose(reason.hint)),
    factList(card),
    isLatestShown ? allControls(card) : wayBack,
  );
}

/** @param {Card} card */
function factList(card) {
  const usage = card.total_usage ?? card.usage;
  const costLabel = card.total_usage ? "Cost with children" : "Cost";
  const facts = definitions({
    By: card.agent ? agentLink(card.agent) : assignee(card),
    Flow:
      card.flow && link(card.flow, `flows/${encodeURIComponent(card.flow)}`),
    Under: card.parent && cardLinks([card.parent]),
    After: card.after.length > 0 && cardLinks(card.after),
    Failures: card.failures > 0 && `${card.failures} of ${card.max_attempts}`,
    [costLabel]: cost(usage),
    Tokens: describeTokens(usage),
    Check: card.check && h("code", {}, card.check),
    Review: card.review,
    Branch: card.branch && h("code", {}, card.branch),
    Deadline: card.deadline && dateTime(card.deadline),
    Labels: card.labels.join(", "),
    Added: timeAgo(card.created),
  });
  const groups = facts.map((fact) => h("div", {}, fact));
  return h("dl.facts", {}, groups);
}

/** @param {number[]} ids */
function cardLinks(ids) {
  const [shown, rest] = firstOf(ids, { limit: MOST_CARD_LINKS, noun: "card" });
  return [shown.map((id) => [idLink(id), " "]), rest];
}

/** @param {Usage | undefined} usage */
function describeTokens(usage) {
  if (usage?.input_tokens == null) {
    return null;
  }
  const input = number(usage.input_tokens);
  const output = number(usage.output_tokens ?? 0);
  return `${input} in, ${output} out`;
}

/** @param {Card} card */
function requestSection({ body, run }) {
  if (!(body ?? run)) {
    return null;
  }
  const command = run && `$ ${run}`;
  const text = [body, command].filter(Boolean).join("\n\n");
  return section(
    "What it asks",
    h("div.panel", {}, textBlock(text, "request")),
  );
}

/**
 * @param {Card} card
 * @param {Attempt[]} attempts
 */
function attemptsSection(card, attempts) {
  if (attempts.length === 0) {
    return null;
  }
  const headings = ["Try", "Outcome", "Began", "Took", "On", "Cost"];
  const [latest, rest] = firstOf(attempts.toReversed(), {
    limit: MOST_ATTEMPTS,
    noun: "attempt",
  });
  const rows = latest.map((attempt) => attemptRow(card, attempt));
  return section("Attempts", table("Attempts", headings, rows), rest);
}

/**
 * @param {Card} card
 * @param {Attempt} attempt
 */
function attemptRow(card, attempt) {
  const logAddress = href(`cards/${card.id}`, { attempt: attempt.attempt });
  const { reason } = attempt;
  const cause =
    reason && h("small", { title: reason.message }, ` ${words(reason.code)}`);
  return [
    h(
      "a",
      { href: logAddress, title: "Show its log" },
      `No. ${attempt.attempt}`,
    ),
    [badge(attempt.outcome), cause],
    dateTime(attempt.started),
    attempt.run_ms != null && duration(attempt.run_ms),
    describeExecutor(attempt),
    cost(attempt.usage),
  ];
}

/** @param {Attempt} attempt */
function describeExecutor({ brief, executor, usage }) {
  if (!brief) {
    return executor;
  }
  const parts = [
    brief.harness,
    brief.model ?? usage?.model,
    brief.version && `v${brief.version}`,
    brief.fallback && "(fallback)",
  ];
  return parts.filter(Boolean).join(" ");
}

/**
 * @param {Card} card
 * @param {Attempt | undefined} attempt
 */
function filesSection(card, attempt) {
  const rows = [...inputRows(card, attempt), ...outputRows(card, attempt)];
  if (rows.length === 0) {
    return null;
  }
  const headings = ["Role", "File", "Size", "Hash"];
  const [shown, rest] = firstOf(rows, { limit: MOST_FILES, noun: "file" });
  return section("Files", table("Files", headings, shown), rest);
}

/**
 * What the attempt read, or else what the card declares.
 * @param {Card} card
 * @param {Attempt | undefined} attempt
 */
function inputRows(card, attempt) {
  if (attempt?.inputs.length) {
    return attempt.inputs.map((file) => fileRow("Read", file));
  }
  return card.inputs.map((file) => fileRow("Reads", file));
}

/**
 * What the card declares, unless the attempt's outputs have a section of their own.
 * @param {Card} card
 * @param {Attempt | undefined} attempt
 */
function outputRows(card, attempt) {
  if (attempt?.outputs.length) {
    return [];
  }
  const role = card.state === "done" ? "Wrote" : "Must write";
  return card.outputs.map((file) => fileRow(role, file));
}

/**
 * @param {string} role
 * @param {string | FileRecord} file
 */
function fileRow(role, file) {
  if (typeof file === "string") {
    return [role, h("span.path", {}, file), "", ""];
  }
  const size = count(file.bytes ?? 0, "byte");
  return [role, fileLink(file.path), size, h("code", {}, shortHash(file.hash))];
}

/**
 * @param {Card} card
 * @param {EventPage} history
 */
function timelineSection(card, { events, more, next }) {
  const auditLink = link("In the audit trail", "audit", { card: card.id });
  const timeline = h("ol.timeline.panel", {}, events.map(timelineEntry));
  return section(
    ["Timeline", auditLink],
    timeline,
    more &&
      h(
        "p.rest",
        {},
        link("Older events", "audit", { card: card.id, after: next }),
      ),
  );
}

/** @param {LogEvent} event */
function timelineEntry(event) {
  const description = prose(shortened(event.says, LONGEST_EVENT_DESCRIPTION));
  const attempt = event.attempt != null && ` · try ${event.attempt}`;
  return h(
    `li.is-${event.kind}`,
    { "data-key": event.seq },
    h("p", {}, h("strong", {}, words(event.kind)), " ", description),
    metaLine([event.actor, attempt], timeAgo(event.time)),
  );
}
