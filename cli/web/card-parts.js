// How a card appears on any page: its links, its tile and its controls.
//
// Each function takes a card as the API gives it. The controls post a command, such as
// `retry`, to that card's route, and are offered only where its state allows them.

import { action } from "./actions.js";
import { href } from "./address.js";
import { maySteer, post } from "./api.js";
import { h } from "./dom.js";
import { confirmUnsavedEdits } from "./drafts.js";
import {
  dateTime,
  duration,
  prose,
  serverNow,
  shortened,
  timeAgo,
} from "./format.js";
import { badge, buttonLink, link, metaLine } from "./parts.js";

const ENDED_STATES = ["done", "failed", "cancelled"];
const LONGEST_TILE_MESSAGE = 400;

/**
 * @typedef {object} Command
 * @property {string} verb The last part of its route.
 * @property {string} label The text of its button.
 * @property {string} report How the notice begins once it has worked.
 * @property {boolean} [holdsForAnyAttempt] Any other is refused once the card has moved on
 *   from the attempt that the page shows.
 */

/** @satisfies {Record<string, Command>} */
const COMMANDS = {
  answer: { verb: "answer", label: "Answer", report: "Answered" },
  approve: { verb: "approve", label: "Approve", report: "Approved" },
  done: { verb: "answer", label: "Done", report: "Finished" },
  cancel: {
    verb: "cancel",
    label: "Cancel",
    report: "Cancelled",
    holdsForAnyAttempt: true,
  },
  hold: {
    verb: "hold",
    label: "Hold",
    report: "Holding",
    holdsForAnyAttempt: true,
  },
  reject: { verb: "reject", label: "Reject", report: "Sent back" },
  release: {
    verb: "release",
    label: "Release",
    report: "Released",
    holdsForAnyAttempt: true,
  },
  retry: { verb: "retry", label: "Retry", report: "Retrying" },
};

/**
 * The card's state, or `stuck` or `skipped` where one of those says more.
 * @param {Card} card
 * @returns {string}
 */
export function displayState(card) {
  if (card.stuck) {
    return "stuck";
  }
  if (card.outcome === "skipped") {
    return "skipped";
  }
  return card.state;
}

/**
 * Who or what does the card's work.
 * @param {Card} card
 * @returns {string}
 */
export function assignee(card) {
  if (card.agent != null) {
    return card.agent;
  }
  if (card.person) {
    return "you";
  }
  if (card.merges) {
    return "merge queue";
  }
  if (card.run) {
    return "command";
  }
  if (card.notify) {
    return `to ${card.notify}`;
  }
  if (card.steps) {
    return "flow";
  }
  if (card.wait_for && !card.queue) {
    return `signal ${card.wait_for}`;
  }
  return `queue ${card.queue}`;
}

/**
 * Whether a reason's code means that the card has asked a person for a reply.
 * @param {string} code
 * @returns {boolean}
 */
export function asksForReply(code) {
  return code === "question" || code === "review";
}

/**
 * The card's title, as a link to its page.
 * @param {Card} card
 * @param {number} [at] The event after which the page is to show the card, if not as it is now.
 * @returns {Element}
 */
export function titleLink(card, at) {
  return h("a.title", { href: href(`cards/${card.id}`, { at }) }, card.title);
}

/**
 * A card's number, like `#7`, as a link to its page.
 * @param {number} id
 * @returns {Element}
 */
export function idLink(id) {
  return link(`#${id}`, `cards/${id}`);
}

/**
 * A card in a column or a list.
 * @param {Card} card
 * @param {Board | null} [past] The board that is shown, if it is not the present.
 * @returns {Element}
 */
export function tile(card, past) {
  const description = [
    `#${card.id} · ${assignee(card)}`,
    card.attempts > 1 && ` · try ${card.attempts}`,
  ];
  return h(
    `article.tile.is-${displayState(card)}`,
    { "data-key": card.id },
    titleLink(card, past?.seq),
    tileMessage(card),
    metaLine(description, h("span", {}, tileTime(card, past?.time))),
  );
}

/** @param {Card} card */
function tileMessage(card) {
  const message = latestNews(card);
  if (!message) {
    return null;
  }
  // The column already names the card's state, so only another word needs a badge.
  const state = displayState(card);
  const prefix = state !== card.state && [badge(state), " "];
  return h(
    "p.says",
    {},
    prefix,
    prose(shortened(message, LONGEST_TILE_MESSAGE)),
  );
}

/** @param {Card} card */
function latestNews(card) {
  if (card.state === "running") {
    return card.milestone ?? "No milestone yet";
  }
  return card.reason?.message ?? card.summary;
}

/**
 * @param {Card} card
 * @param {string | null} [pastTime]
 */
function tileTime(card, pastTime) {
  if (card.state === "running" && card.started) {
    const moment = pastTime ? Date.parse(pastTime) : serverNow();
    return `for ${duration(moment - Date.parse(card.started))}`;
  }
  return pastTime ? dateTime(card.updated) : timeAgo(card.updated);
}

/**
 * The controls that move on a card which has stopped. A reader gets none.
 * @param {Card} card
 * @returns {Child}
 */
export function nextStepControls(card) {
  return (
    maySteer() &&
    h(
      "div.controls",
      {},
      nextSteps(card),
      card.state === "failed" && editLink(card),
    )
  );
}

/**
 * The controls of `nextStepControls`, and those that edit, hold or cancel the card.
 * @param {Card} card
 * @returns {Child}
 */
export function allControls(card) {
  return (
    maySteer() &&
    h("div.controls", {}, nextSteps(card), editLink(card), stopButtons(card))
  );
}

/** @param {Card} card */
function nextSteps(card) {
  if (card.state === "done") {
    const question = `#${card.id} is done. Do it again? What was built on it becomes outdated.`;
    return commandButton(card, COMMANDS.retry, { question });
  }
  if (hasEnded(card)) {
    return commandButton(card, COMMANDS.retry, { selector: "button.primary" });
  }
  const blockCode = card.state === "blocked" ? card.reason?.code : undefined;
  const needsRelease = card.hold || (blockCode && !asksForReply(blockCode));
  return [
    blockCode === "question" && answerForm(card),
    blockCode === "review" && reviewControls(card),
    needsRelease && commandButton(card, COMMANDS.release),
  ];
}

/** @param {Card} card */
function answerForm(card) {
  if (card.person) {
    const prompt = "What came of it, if you like";
    return commandForm(card, COMMANDS.done, {
      prompt,
      isPrimary: true,
      whenEmpty: "done",
    });
  }
  return commandForm(card, COMMANDS.answer, {
    prompt: "Your answer",
    isPrimary: true,
  });
}

/** @param {Card} card */
function reviewControls(card) {
  return [
    commandButton(card, COMMANDS.approve, { selector: "button.primary" }),
    commandForm(card, COMMANDS.reject, { prompt: "What must change" }),
  ];
}

/**
 * Whether it is done, failed or cancelled.
 * @param {Card} card
 * @returns {boolean}
 */
export function hasEnded(card) {
  return ENDED_STATES.includes(card.state);
}

/** @param {Card} card */
function editLink(card) {
  const isEditable = card.state !== "done" && !card.steps && !card.merges;
  return isEditable && buttonLink("Edit", `edit/${card.id}`);
}

/** @param {Card} card */
function stopButtons(card) {
  if (hasEnded(card)) {
    return null;
  }
  const question = `Cancel #${card.id} and everything under it?`;
  return [
    !card.hold && commandButton(card, COMMANDS.hold),
    commandButton(card, COMMANDS.cancel, {
      selector: "button.danger",
      question,
    }),
  ];
}

/**
 * The key keeps a redraw from giving a focused button another command, or another attempt.
 * @param {Card} card
 * @param {Command} command
 * @param {{selector?: string, question?: string}} [options] A question must be confirmed first.
 */
function commandButton(card, command, { selector = "button", question } = {}) {
  const click = action(async () => {
    if (question && !confirm(question)) {
      return null;
    }
    if (command === COMMANDS.approve && !confirmUnsavedEdits(card)) {
      return null;
    }
    return send(card, command);
  });
  return h(
    selector,
    { click, "data-key": keyOf(card, command) },
    command.label,
  );
}

/**
 * A command that takes a line of text.
 * @param {Card} card
 * @param {Command} command
 * @param {{prompt: string, isPrimary?: boolean, whenEmpty?: string}} options
 */
function commandForm(card, command, { prompt, isPrimary, whenEmpty }) {
  const input = h("input", {
    name: "text",
    required: !whenEmpty,
    placeholder: prompt,
    "aria-label": prompt,
    autocomplete: "off",
  });
  const button = h(isPrimary ? "button.primary" : "button", {}, command.label);
  const submit = action(({ text }) => send(card, command, text || whenEmpty));
  const key = keyOf(card, command);
  return h(
    "form",
    { submit, "data-key": key, "data-draft": key },
    input,
    button,
  );
}

/**
 * @param {Card} card
 * @param {Command} command
 */
function keyOf(card, command) {
  return `${command.label} ${card.uuid} ${card.attempts}`;
}

/**
 * @param {Card} card
 * @param {Command} command
 * @param {string} [text]
 * @returns {Promise<string>} What came of it.
 */
async function send(card, command, text) {
  const attempt = command.holdsForAnyAttempt ? null : card.attempts;
  /** @type {Card} */
  const after = await post(`cards/${card.id}/${command.verb}`, {
    text,
    attempt,
  });
  if (command === COMMANDS.reject && after.state === "failed") {
    return `Rejected #${card.id}. It had no attempt left, so it has failed for good.`;
  }
  return `${command.report} #${card.id}`;
}
