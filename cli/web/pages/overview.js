// The first page, at `#/`: the engine's health, last night, what needs a person, and what is running.
//
// One trouble can reach the board as a card, as an alert and as a problem of health.
// `loadOverview` keeps the first of those forms that it has, so that it is shown once.

import { action } from "../actions.js";
import { currentRoute, href } from "../address.js";
import { get, getCostly, maySteer, post } from "../api.js";
import {
  asksForReply,
  assignee,
  nextStepControls,
  tile,
  titleLink,
} from "../card-parts.js";
import { digestSection } from "../digest.js";
import { h } from "../dom.js";
import { count, number, prose, timeAgo, withHint, words } from "../format.js";
import {
  badge,
  buttonLink,
  emptyState,
  link,
  metaLine,
  section,
  stack,
} from "../parts.js";

/** The keys of alerts about cards, which are listed themselves. */
const CARD_ALERT_KEY = /^(failed|blocked):/;

const COUNTED_STATES = ["running", "pending", "blocked", "failed", "done"];
const TILES_PER_LIST = 6;
const MOST_NEEDS = 1000;

/** @type {Record<string, string>} */
const VERDICTS = {
  ok: "All is well",
  degraded: "Something needs attention",
  down: "The engine is down",
};

/**
 * @typedef {object} Overview
 * @property {string} status A key of `VERDICTS`.
 * @property {Reason[]} problems Those of health that no alert reports.
 * @property {Alert[]} alerts Those that are listed themselves.
 * @property {Attention} attention The cards that need a person.
 * @property {number} waitingCount How many cards and alerts there are for a person, shown or not.
 * @property {Board} board
 * @property {RemoteWorker[] | undefined} workers
 */

/**
 * Loads the page.
 * @param {Route} route `limit` in its query lengthens the list of what needs a person.
 * @returns {Promise<Page>}
 */
export async function overviewPage({ query }) {
  const overview = await loadOverview(query.limit);
  const { board, workers, waitingCount } = overview;
  const activity = h(
    "div",
    {},
    runningSection(board),
    workers && section("Workers", stack(workers.map(workerItem))),
    finishedSection(board),
  );
  return {
    title: waitingCount ? `(${waitingCount}) Overview` : "Overview",
    content: [
      healthPanel(overview),
      digestSection(await getCostly("digest")),
      h("div.split", {}, needsSection(overview), activity),
    ],
  };
}

/**
 * @param {string | undefined} limit
 * @returns {Promise<Overview>}
 */
async function loadOverview(limit) {
  /** @type {[Health, Alert[], Attention, Board, {workers?: RemoteWorker[]}]} */
  const [health, allAlerts, attention, board, { workers }] = await Promise.all([
    get("health"),
    get("alerts"),
    get("attention", { limit }),
    get("columns", { limit: TILES_PER_LIST }),
    get("board"),
  ]);
  const alerts = allAlerts.filter(isListed);
  const alertMessages = new Set(allAlerts.map((alert) => alert.reason.message));
  const waitingCount =
    attention.blocked_count + attention.failed_count + alerts.length;
  // A healthy engine is still not "all well" while something waits for a person.
  const needsAttention = health.status === "ok" && waitingCount > 0;
  return {
    status: needsAttention ? "degraded" : health.status,
    problems: health.problems.filter(
      ({ message }) => !alertMessages.has(message),
    ),
    alerts,
    attention,
    waitingCount,
    board,
    workers,
  };
}

/**
 * What is broken stays in view until it is mended, even once it is acknowledged.
 * @param {Alert} alert
 */
function isListed({ key, acknowledged, severity }) {
  if (CARD_ALERT_KEY.test(key)) {
    return false;
  }
  return !acknowledged || severity === "broken";
}

/** @param {Overview} overview */
function healthPanel(overview) {
  const { status, board } = overview;
  const totals = COUNTED_STATES.map((state) => totalLink(board, state));
  return h(
    `div.health.panel.is-${status}`,
    {},
    verdict(overview),
    h("div.totals", {}, totals),
    maySteer() && pauseButton(board),
  );
}

/** @param {Overview} overview */
function verdict({ status, waitingCount, board, problems }) {
  const summary = waitingCount
    ? `${count(waitingCount, "thing")} for you to look at.`
    : "Nothing is waiting for you.";
  return h(
    "div",
    {},
    h("h1", {}, VERDICTS[status]),
    h("p", {}, summary, board.paused && " The board is paused."),
    problems.map((problem) => h("p", {}, prose(withHint(problem)))),
  );
}

/**
 * @param {Board} board
 * @param {string} state
 */
function totalLink(board, state) {
  const total = h("strong", {}, number(board.counts[state]));
  const address = href("board", { state });
  return h(`a.total.is-${state}`, { href: address }, total, state);
}

/** @param {Board} board */
function pauseButton({ paused }) {
  const click = action(() => post(paused ? "resume" : "pause"));
  return h("button", { click }, paused ? "Resume" : "Pause");
}

/** @param {Overview} overview */
function needsSection({ alerts, attention, waitingCount }) {
  const placeholder = emptyState(
    "Nothing needs you",
    "Questions, reviews, failures and alerts appear here.",
  );
  const items = stack(
    alerts.map(alertItem),
    attention.blocked.map((card) => cardItem(card)),
    attention.failures.flatMap(({ causes }) =>
      causes.map(({ card, count: total }) => cardItem(card, total - 1)),
    ),
    notShown(attention),
    waitingCount === 0 && placeholder,
  );
  return section(["Needs you", dismissButton(attention)], items);
}

/** @param {FailureAlert[]} failures */
function countShown(failures) {
  return failures
    .flatMap(({ causes }) => causes)
    .reduce((total, cause) => total + cause.count, 0);
}

/** @param {Attention} attention */
function notShown({ blocked, blocked_count, failures, failed_count }) {
  const hidden =
    blocked_count - blocked.length + failed_count - countShown(failures);
  const way = currentRoute().query.limit
    ? link("See the board", "board")
    : buttonLink("Show more", "", { limit: MOST_NEEDS });
  return (
    hidden > 0 &&
    h("p.rest", {}, `${count(hidden, "more card")} not shown. `, way)
  );
}

/**
 * Dismissing ends a whole alert, so it is offered only for those whose every cause is on the page.
 * @param {Attention} attention
 */
function dismissButton({ failures, seq }) {
  const whole = failures.filter((alert) => countShown([alert]) === alert.count);
  const label = count(countShown(whole), "failure");
  const click = action(async () => {
    for (const { key } of whole) {
      await post("alerts/ack", { key, seen: seq });
    }
    return `Dismissed ${label}`;
  });
  return (
    maySteer() &&
    whole.length > 0 &&
    h("button.quiet", { click, "data-key": label }, `Dismiss ${label}`)
  );
}

/** @param {Alert} alert */
function acknowledge({ key }) {
  return post("alerts/ack", { key });
}

/** @param {Alert} alert */
function alertItem(alert) {
  const { key, reason, since, severity, acknowledged } = alert;
  const tone = severity === "broken" ? "failed" : "blocked";
  const title = h("strong.title.capital", {}, words(reason.code));
  return h(
    `article.need.panel.is-${tone}`,
    { "data-key": key },
    h("p.heading", {}, title, badge("alert")),
    h("p.says", {}, prose(reason.message)),
    reason.hint && h("p.hint", {}, prose(reason.hint)),
    maySteer() && !acknowledged && alertControls(alert),
    metaLine(key, timeAgo(since)),
  );
}

/** @param {Alert} alert */
function alertControls(alert) {
  const click = action(() => acknowledge(alert));
  return h("div.controls", {}, h("button", { click }, "Acknowledge"));
}

/**
 * @param {Card} card
 * @param {number} [alikeCount] How many more cards failed in the same way.
 */
function cardItem(card, alikeCount = 0) {
  const code = card.reason?.code ?? "";
  const isAsking = asksForReply(code);
  const isReview = code === "review";
  const asked = card.person ? "your_task" : code;
  // A reviewer needs to read what was done, more than why the card waits.
  const message =
    isReview && card.summary ? card.summary : card.reason?.message;
  const details = [
    `#${card.id}`,
    assignee(card),
    card.flow,
    !isAsking && words(code),
  ];
  return h(
    `article.need.panel.is-${card.state}`,
    { "data-key": card.id },
    h("p.heading", {}, titleLink(card), badge(isAsking ? asked : card.state)),
    h("p.says", {}, prose(message ?? "")),
    isReview && resultToReview(card),
    alikeCount > 0 &&
      h(
        "p",
        {},
        link(
          `${count(alikeCount, "more card")} failed in the same way`,
          "failures",
        ),
      ),
    nextStepControls(card),
    metaLine(details.filter(Boolean).join(" · "), timeAgo(card.updated)),
  );
}

/** @param {Card} card */
function resultToReview(card) {
  const paths = card.outputs
    .filter((output) => typeof output === "string")
    .map((path) => [h("code", {}, path), " "]);
  return h("p", {}, paths, link("See the result", `cards/${card.id}`));
}

/** @param {Board} board */
function runningSection(board) {
  const placeholder = emptyState(
    "Nothing is running",
    link("Start a flow", "flows"),
    ", or wait for a schedule.",
  );
  return section("Running now", tileList(board, "running", placeholder));
}

/** @param {Board} board */
function finishedSection(board) {
  const placeholder = emptyState(
    "Nothing has finished yet",
    "Finished cards appear here.",
  );
  return section("Finished lately", tileList(board, "done", placeholder));
}

/**
 * @param {Board} board
 * @param {string} state
 * @param {Child} placeholder Shown if no card is in that state.
 */
function tileList(board, state, placeholder) {
  const column = board.columns.find((other) => other.state === state);
  const tiles = column?.cards.map((card) => tile(card));
  return stack(tiles, !board.counts[state] && placeholder);
}

/** @param {RemoteWorker} worker */
function workerItem(worker) {
  const { name, slots, cards, lost } = worker;
  const tone = lost ? "failed" : "running";
  const load = `${cards.length} of ${count(slots, "slot")} busy`;
  return h(
    `article.need.panel.is-${tone}`,
    { "data-key": name },
    h("p.heading", {}, h("strong.title", {}, name), lost && badge("lost")),
    metaLine(describeAbilities(worker), h("span", {}, load)),
  );
}

/** @param {RemoteWorker} worker */
function describeAbilities({
  tags = [],
  harnesses = [],
  harnesses_down: down,
}) {
  const harnessLabels = harnesses.map((harness) =>
    down.includes(harness) ? `${harness} (down)` : harness,
  );
  return [...tags, ...harnessLabels].join(" · ");
}
