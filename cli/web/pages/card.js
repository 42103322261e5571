// One card, at `#/cards/ID`: where it stands, its attempts, log, files and timeline.
//
// The log and the files are those of one attempt: the latest, unless `attempt` in the
// address names another.

import { href } from "../address.js";
import { get } from "../api.js";
import { allControls, assignee, displayState, idLink } from "../card-parts.js";
import { h } from "../dom.js";
import {
  cost,
  count,
  dateTime,
  duration,
  number,
  prose,
  shortHash,
  timeAgo,
  words,
} from "../format.js";
import {
  badge,
  buttonLink,
  definitions,
  emptyState,
  fileLink,
  link,
  metaLine,
  pageHead,
  section,
  table,
} from "../parts.js";

// The page is rebuilt about once a second, so each of its lists has a limit.
const LOG_TAIL_BYTES = 100_000;
const MOST_ATTEMPTS = 50;
const MOST_EVENTS = 100;
const MOST_FILES = 200;
const MOST_CARD_LINKS = 20;
const LONGEST_EVENT_DESCRIPTION = 600;

/**
 * @typedef {object} CardDetails
 * @property {Card} card
 * @property {Reason | null} reason Why the card is in its state.
 * @property {Attempt[]} attempts
 * @property {LogEvent[]} events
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
  const details = await loadDetails(route);
  const { card, attempts, events } = details;
  const work = h(
    "div",
    {},
    requestSection(card),
    attemptsSection(card, attempts),
    logSection(details),
    filesSection(details),
  );
  return {
    title: `#${card.id} ${card.title}`,
    content: [
      heading(details),
      statusPanel(details),
      h("div.split", {}, work, timelineSection(card, events)),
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
    get(`cards/${card.id}/log`, {
      attempt: query.attempt,
      offset: -LOG_TAIL_BYTES,
    }),
    get("cards", { parent: card.id, limit: 1 }),
  ]);
  return {
    card,
    reason: why.reason,
    attempts,
    events: history.events,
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
function statusPanel({ card, reason, isLogLive }) {
  const milestone = isLogLive && card.milestone;
  return h(
    `div.need.panel.is-${displayState(card)}`,
    {},
    reason && h("p.says", {}, prose(milestone || reason.message)),
    card.summary && h("p.says", {}, prose(card.summary)),
    reason?.hint && h("p.hint", {}, prose(reason.hint)),
    factList(card),
    allControls(card),
  );
}

/** @param {Card} card */
function factList(card) {
  const usage = card.total_usage ?? card.usage;
  const costLabel = card.total_usage ? "Cost with children" : "Cost";
  const facts = definitions({
    By: assignee(card),
    Flow: card.flow && link(card.flow, "board", { flow: card.flow }),
    Under: card.parent && cardLinks([card.parent]),
    After: card.after.length > 0 && cardLinks(card.after),
    Failures: card.failures > 0 && `${card.failures} of ${card.max_attempts}`,
    [costLabel]: cost(usage),
    Tokens: describeTokens(usage),
    Check: card.check && h("code", {}, card.check),
    Review: card.review,
    Labels: card.labels.join(", "),
    Added: timeAgo(card.created),
  });
  const groups = facts.map((fact) => h("div", {}, fact));
  return h("dl.facts", {}, groups);
}

/** @param {number[]} ids */
function cardLinks(ids) {
  return ids.slice(0, MOST_CARD_LINKS).map((id) => [idLink(id), " "]);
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
  return section("What it asks", h("pre.panel.padded", {}, text));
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
  const latest = attempts.slice(-MOST_ATTEMPTS);
  const rows = latest.map((attempt) => attemptRow(card, attempt));
  return section("Attempts", table("Attempts", headings, rows));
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

/** @param {CardDetails} details */
function logSection({ card, log, isLogLive }) {
  const title = log.attempt
    ? [`Log of attempt ${log.attempt}`, isLogLive && badge("running")]
    : "Log";
  if (!log.text) {
    const explanation = log.attempt
      ? "It printed nothing, or its log is past its retention."
      : "It has not run yet.";
    return section(title, emptyState("No output", explanation));
  }
  const output = h(
    "pre.log",
    { "data-follow": true, "data-key": log.attempt, tabindex: 0 },
    log.offset > 0 && `[the last part; relevo logs ${card.id} has it all]\n`,
    withoutColours(log.text),
  );
  return section(title, output);
}

/**
 * Removes a terminal's escape sequences, which a browser would show as litter.
 * @param {string} text
 */
function withoutColours(text) {
  const [start, ...escaped] = text.split("\u001b");
  const cleaned = escaped.map((part) => part.replace(/^\[[\d;?]*[a-zA-Z]/, ""));
  return start + cleaned.join("");
}

/** @param {CardDetails} details */
function filesSection({ card, attempts, log }) {
  const attempt = attempts.find((other) => other.attempt === log.attempt);
  const rows = [...inputRows(card, attempt), ...outputRows(card, attempt)];
  if (rows.length === 0) {
    return null;
  }
  const headings = ["Role", "File", "Size", "Hash"];
  return section("Files", table("Files", headings, rows.slice(0, MOST_FILES)));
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
 * What the attempt wrote, or else what the card declares.
 * @param {Card} card
 * @param {Attempt | undefined} attempt
 */
function outputRows(card, attempt) {
  if (attempt?.outputs.length) {
    return attempt.outputs.map((file) => fileRow("Wrote", file));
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
 * @param {LogEvent[]} events
 */
function timelineSection(card, events) {
  const auditLink = link("In the audit trail", "audit", { card: card.id });
  const timeline = h("ol.timeline.panel", {}, events.map(timelineEntry));
  return section(["Timeline", auditLink], timeline);
}

/** @param {LogEvent} event */
function timelineEntry(event) {
  const description = prose(event.says.slice(0, LONGEST_EVENT_DESCRIPTION));
  const attempt = event.attempt != null && ` · try ${event.attempt}`;
  return h(
    `li.is-${event.kind}`,
    { "data-key": event.seq },
    h("p", {}, h("strong", {}, words(event.kind)), " ", description),
    metaLine([event.actor, attempt], timeAgo(event.time)),
  );
}
