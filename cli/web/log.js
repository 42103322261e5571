// The end of an attempt's log, which follows it as it grows, and a way to the whole of it.

import { action } from "./actions.js";
import { get, saveAs } from "./api.js";
import { h, isScrolledToEnd } from "./dom.js";
import { badge, emptyState, section } from "./parts.js";

const TAIL_BYTES = 100_000;

/**
 * The log on show, and what was asked for to get it.
 * @type {{wanted: string, log: AttemptLog} | null}
 */
let shown = null;

/**
 * Loads the end of a log. A long one stays as it is while the user reads further up in it,
 * since its start would otherwise move.
 * @param {Card} card
 * @param {string | undefined} attempt The latest, if it is not given.
 * @returns {Promise<AttemptLog>}
 */
export async function loadLog(card, attempt) {
  const wanted = `${card.uuid} ${attempt ?? card.attempts}`;
  const element = document.querySelector(".log");
  const isBeingRead = element && !isScrolledToEnd(element);
  /** @type {AttemptLog} */
  const log = await get(`cards/${card.id}/log`, {
    attempt,
    offset: -TAIL_BYTES,
  });
  if (
    shown?.wanted !== wanted ||
    !isBeingRead ||
    log.offset === shown.log.offset
  ) {
    shown = { wanted, log };
  }
  return shown.log;
}

/**
 * @param {Card} card
 * @param {AttemptLog} log
 * @param {boolean} isLive Whether its attempt is still running.
 * @returns {Element}
 */
export function logSection(card, log, isLive) {
  if (!log.attempt) {
    return section("Log", emptyState("No output", "It has not run yet."));
  }
  const title = [`Log of attempt ${log.attempt}`, isLive && badge("running")];
  if (!log.text && log.offset === 0) {
    return section(
      title,
      emptyState(
        "No output",
        "It printed nothing, or its log is past its retention.",
      ),
    );
  }
  const attributes = {
    "data-follow": true,
    "data-key": log.attempt,
    tabindex: 0,
  };
  const output = h("pre.log", attributes, withoutColours(log.text));
  const click = action(() => downloadLog(card, log));
  const rest = h(
    "p.rest",
    {},
    "This is only its end. ",
    h("button", { click }, "Download the whole log"),
  );
  return section(title, output, log.offset > 0 && rest);
}

/**
 * @param {Card} card
 * @param {AttemptLog} end
 */
async function downloadLog(card, end) {
  const parts = [];
  for (let offset = 0; offset < end.next;) {
    /** @type {AttemptLog} */
    const piece = await get(`cards/${card.id}/log`, {
      attempt: end.attempt,
      offset,
    });
    if (piece.next <= offset) {
      break;
    }
    parts.push(piece.text);
    offset = piece.next;
  }
  saveAs(parts, `card-${card.id}-attempt-${end.attempt}.log`);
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
