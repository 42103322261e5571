import { h } from './dom.js';
import { session } from './api.js';

export const now = () => Date.now() + session.skew;
/** @param {number} value */
export const number = value => value.toLocaleString();
/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;
/** @param {string} code */
export const words = code => code.replaceAll('_', ' ');
/** @param {number} usd */
export const dollars = usd => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
/** @param {number | null} share */
export const percent = share => (share == null ? '–' : `${Math.round(share * 100)}%`);

/** @param {number} millis */
export function span(millis) {
  const seconds = Math.max(0, millis) / 1000;
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${seconds < 10 ? seconds.toFixed(1) : Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** @param {string} time */
export function clock(time) {
  const year = new Date(time).getFullYear() === new Date().getFullYear() ? undefined : 'numeric';
  return new Date(time).toLocaleString(undefined, { year, month: 'short', day: 'numeric', hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' });
}

/** @param {string} time */
export function ago(time) {
  const age = now() - Date.parse(time);
  const text = Math.abs(age) < 10000 ? 'just now' : age > 0 ? `${span(age)} ago` : `in ${span(-age)}`;
  return h('time', { datetime: time, title: clock(time) }, text);
}

/** @param {Usage | null | undefined} usage */
export function cost(usage) {
  if (!usage) return '';
  return usage.usd == null ? 'unknown' : `${usage.cost === 'estimated' ? 'about ' : ''}${dollars(usage.usd)}${usage.cost === 'unknown' ? ' or more' : ''}`;
}

/** Messages put commands and names between backticks. @param {string} text */
export const prose = text => text.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? h('code', {}, part) : part));
