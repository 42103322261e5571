// How a card appears on any page: its links, its tile and its controls.
//
// Each function takes a card as the API gives it. The controls post a command, such as
// `retry`, to that card's route, and are offered only where its state allows them.

import { action } from "./actions.js";
import { href } from "./address.js";
import { maySteer, post } from "./api.js";
import { h } from "./dom.js";
import { dateTime, duration, prose, serverNow, timeAgo } from "./format.js";
import { badge, link, metaLine } from "./parts.js";

const ENDED_STATES = ["done", "failed", "cancelled"];
const LONGEST_TILE_MESSAGE = 400;

/**
 * @typedef {object} Command
 * @property {string} verb The last part of its route.
 * @property {string} label The text of its button.
 * @property {string} report How the notice begins once it has worked.
 */

/** @satisfies {Record<string, Command>} */
const COMMANDS = {
  answer: { verb: "answer", label: "Answer", report: "Answered" },
  approve: { verb: "approve", label: "Approve", report: "Approved" },
  cancel: { verb: "cancel", label: "Cancel", report: "Cancelled" },
  hold: { verb: "hold", label: "Hold", report: "Holding" },
  reject: { verb: "reject", label: "Reject", report: "Sent back" },
  release: { verb: "release", label: "Release", report: "Released" },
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
  if (card.run) {
    return "command";
  }
  if (card.notify) {
    return `to ${card.notify}`;
  }
  if (card.steps) {
    return "flow";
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
 * @returns {Element}
 */
export function titleLink(card) {
  return h("a.title", { href: href(`cards/${card.id}`) }, card.title);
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
 * @param {string | null} [pastTime] The moment that is shown, if it is not the present.
 * @returns {Element}
 */
export function tile(card, pastTime) {
  const description = [
    `#${card.id} · ${assignee(card)}`,
    card.attempts > 1 && ` · try ${card.attempts}`,
  ];
  return h(
    `article.tile.is-${displayState(card)}`,
    { "data-key": card.id },
    titleLink(card),
    tileMessage(card),
    metaLine(description, h("span", {}, tileTime(card, pastTime))),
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
  return h("p.says", {}, prefix, prose(message.slice(0, LONGEST_TILE_MESSAGE)));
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
  return maySteer() && h("div.controls", {}, nextSteps(card));
}

/**
 * The controls of `nextStepControls`, and those that hold or cancel the card.
 * @param {Card} card
 * @returns {Child}
 */
export function allControls(card) {
  return (
    maySteer() && h("div.controls", {}, nextSteps(card), stopButtons(card))
  );
}

/** @param {Card} card */
function nextSteps(card) {
  if (ENDED_STATES.includes(card.state)) {
    const isPrimary = card.state !== "done";
    return commandButton(card, COMMANDS.retry, { isPrimary });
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
  return commandForm(card, COMMANDS.answer, {
    prompt: "Your answer",
    isPrimary: true,
  });
}

/** @param {Card} card */
function reviewControls(card) {
  return [
    commandButton(card, COMMANDS.approve, { isPrimary: true }),
    commandForm(card, COMMANDS.reject, { prompt: "What must change" }),
  ];
}

/** @param {Card} card */
function stopButtons(card) {
  if (ENDED_STATES.includes(card.state)) {
    return null;
  }
  return [!card.hold && commandButton(card, COMMANDS.hold), cancelButton(card)];
}

/** @param {Card} card */
function cancelButton(card) {
  const cancel = commandAction(card, COMMANDS.cancel);

  /** @param {Event} event */
  function click(event) {
    if (confirm(`Cancel #${card.id} and everything under it?`)) {
      cancel(event);
    }
  }

  const { label } = COMMANDS.cancel;
  return h("button.danger", { click, "data-key": label }, label);
}

/**
 * The key keeps a redraw from turning a focused button into another command's.
 * @param {Card} card
 * @param {Command} command
 * @param {{isPrimary?: boolean}} [options]
 */
function commandButton(card, command, { isPrimary } = {}) {
  const selector = isPrimary ? "button.primary" : "button";
  const click = commandAction(card, command);
  return h(selector, { click, "data-key": command.label }, command.label);
}

/**
 * A command that needs a line of text.
 * @param {Card} card
 * @param {Command} command
 * @param {{prompt: string, isPrimary?: boolean}} options
 */
function commandForm(card, command, { prompt, isPrimary }) {
  const input = h("input", {
    name: "text",
    required: true,
    placeholder: prompt,
    "aria-label": prompt,
    autocomplete: "off",
  });
  const button = h(isPrimary ? "button.primary" : "button", {}, command.label);
  const submit = commandAction(card, command);
  return h("form", { submit, "data-key": command.label }, input, button);
}

/**
 * @param {Card} card
 * @param {Command} command
 */
function commandAction(card, command) {
  return action(async ({ text }) => {
    await post(`cards/${card.id}/${command.verb}`, { text });
    return `${command.report} #${card.id}`;
  });
}
