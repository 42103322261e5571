// How numbers, money, times and messages are written.
//
// Most of these functions return text; `timeAgo` and `prose` return elements. Numbers
// and dates follow the browser's locale. Times are in the server's zone, in which it also
// reads filters, and ages are measured by its clock.

import { session } from "./api.js";
import { h } from "./dom.js";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;

/** How the engine writes a time in a message. */
const TIME_IN_UTC = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/g;

/**
 * The milliseconds in a day.
 * @type {number}
 */
export const DAY = 24 * HOUR;

/**
 * The present time on the server, whose clock made every timestamp that is shown.
 * @returns {number} Milliseconds since 1970.
 */
export function serverNow() {
  return Date.now() + session.clockSkewMillis;
}

/**
 * A number with its digits grouped, like `12,500`.
 * @param {number} value
 * @returns {string}
 */
export function number(value) {
  return value.toLocaleString();
}

/**
 * A number with its noun, like `1 card` or `2 cards`.
 * @param {number} value
 * @param {string} noun
 * @returns {string}
 */
export function count(value, noun) {
  const ending = value === 1 ? "" : "s";
  return `${number(value)} ${noun}${ending}`;
}

/**
 * A code like `harness_down` as plain words.
 * @param {string} code
 * @returns {string}
 */
export function words(code) {
  return code.replaceAll("_", " ");
}

/**
 * An amount of money. Small ones get more decimals, so that they do not read as zero.
 * @param {number} usd
 * @returns {string}
 */
export function dollars(usd) {
  const decimals = usd > 0 && usd < 0.1 ? 4 : 2;
  return `$${usd.toFixed(decimals)}`;
}

/**
 * A share between 0 and 1 as a percentage, or a dash if there is none.
 * @param {number | null} share
 * @returns {string}
 */
export function percent(share) {
  if (share == null) {
    return "–";
  }
  return `${Math.round(share * 100)}%`;
}

/**
 * A length of time in the one unit that suits it, like `2.5 s` or `3 days`.
 * @param {number} millis
 * @returns {string}
 */
export function duration(millis) {
  if (millis < SECOND) {
    return `${Math.round(Math.max(0, millis))} ms`;
  }
  if (millis < 10 * SECOND) {
    return `${(millis / SECOND).toFixed(1)} s`;
  }
  if (millis < 90 * SECOND) {
    return `${Math.round(millis / SECOND)} s`;
  }
  if (millis < 90 * MINUTE) {
    return `${Math.round(millis / MINUTE)} min`;
  }
  if (millis < 2 * DAY) {
    return `${Math.round(millis / HOUR)} h`;
  }
  return `${Math.round(millis / DAY)} days`;
}

/**
 * A date and time in the server's zone, with the year only if it is not this one.
 * @param {string} timestamp
 * @returns {string}
 */
export function dateTime(timestamp) {
  const date = new Date(timestamp);
  const thisYear = dayOf(serverNow()).slice(0, 4);
  const isThisYear = dayOf(date.getTime()).startsWith(thisYear);
  return date.toLocaleString(undefined, {
    timeZone: session.identity?.zone,
    year: isThisYear ? undefined : "numeric",
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    second: "2-digit",
    hourCycle: "h23",
  });
}

/**
 * A time like `5 min ago` or `in 2 h`, with the exact one as its tooltip.
 * @param {string} timestamp
 * @returns {Element}
 */
export function timeAgo(timestamp) {
  const age = serverNow() - Date.parse(timestamp);
  const attributes = { datetime: timestamp, title: dateTime(timestamp) };
  return h("time", attributes, describeAge(age));
}

/** @param {number} millis Negative for a time that is still to come. */
function describeAge(millis) {
  if (Math.abs(millis) < 10 * SECOND) {
    return "just now";
  }
  return millis > 0 ? `${duration(millis)} ago` : `in ${duration(-millis)}`;
}

/**
 * What some work cost, and how sure that figure is.
 * @param {Usage | null | undefined} usage
 * @returns {string}
 */
export function cost(usage) {
  if (!usage) {
    return "";
  }
  if (usage.usd == null) {
    return "unknown";
  }
  const amount = dollars(usage.usd);
  if (usage.cost === "estimated") {
    return `about ${amount}`;
  }
  if (usage.cost === "unknown") {
    return `${amount} or more`;
  }
  return amount;
}

/**
 * The start of a file's hash, which is enough to tell its versions apart.
 * @param {string} hash
 * @returns {string}
 */
export function shortHash(hash) {
  return hash.slice(0, 10);
}

/**
 * A problem's message, followed by its hint if it has one.
 * @param {Problem} problem
 * @returns {string}
 */
export function withHint({ message, hint }) {
  return [message, hint].filter(Boolean).join(" — ");
}

/**
 * A message in which whatever stands between backticks is shown as code, and times are in the
 * board's zone.
 * @param {string} text
 * @returns {Child[]}
 */
export function prose(text) {
  // Splitting on a pattern with a group puts what it captures at the odd positions.
  const parts = text.replace(TIME_IN_UTC, dateTime).split(/`([^`\n]+)`/);
  return parts.map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * The date in the server's zone, like 2027-01-31, which is how Swedish writes it.
 * @param {number} millis
 * @returns {string}
 */
export function dayOf(millis) {
  return new Date(millis).toLocaleDateString("sv", {
    timeZone: session.identity?.zone,
  });
}

/**
 * The start of a text, with a mark if that is not all of it.
 * @param {string} text
 * @param {number} length
 * @returns {string}
 */
export function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}
