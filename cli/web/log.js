// The end of an attempt's log, which follows it as it grows, and a way to the whole of it.

import { action } from "./actions.js";
import { get, saveAs } from "./api.js";
import { h } from "./dom.js";
import { badge, emptyState, section } from "./parts.js";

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
