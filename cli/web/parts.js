// What several pages share.

import { Refusal, maySteer, post, search } from './api.js';
import { h } from './dom.js';
import { ago, clock, now, prose, span, words } from './format.js';

/** @param {string} path @param {Query} query */
export const href = (path, query = {}) => `#/${path}${search(query)}`;
export const redraw = () => dispatchEvent(new Event('redraw'));
/** Changes the address without adding to the history. @param {string} path @param {Query} query */
export const refine = (path, query) => location.replace(href(path, query));

/** @param {string} text @param {boolean} failed */
export function tell(text, failed = false) {
  dispatchEvent(new CustomEvent('tell', { detail: { text, failed } }));
}

/**
 * A handler for a button or a form. It cannot run twice at once, and what is refused stays typed.
 * @param {(values: Record<string, string>) => Promise<unknown>} work
 */
export const action = work => async (/** @type {Event} */ event) => {
  event.preventDefault();
  const source = /** @type {HTMLElement & {busy?: boolean}} */ (event.currentTarget);
  // By the second click of a double click, another card's button may have moved under the pointer.
  if (source.busy || (event instanceof MouseEvent && event.detail > 1)) return;
  source.busy = true;
  const form = source instanceof HTMLFormElement ? source : null;
  try {
    const said = await work(Object.fromEntries([...(form ? new FormData(form) : [])].map(([name, value]) => [name, String(value)])));
    form?.reset();
    tell(typeof said === 'string' ? said : '');
  } catch (error) {
    tell(error instanceof Refusal ? [error.message, error.hint].filter(Boolean).join(' — ') : 'The server did not answer; check whether this took effect.', true);
  }
  source.busy = false;
  redraw();
};

/** @param {Card} card */
export const standing = card => (card.stuck ? 'stuck' : card.outcome === 'skipped' ? 'skipped' : card.state);
/** @param {string} state */
export const badge = state => h(`span.badge.is-${state}`, {}, words(state));
/** @param {Card} card */
export const doer = card => card.agent ?? (card.run ? 'command' : card.notify ? `to ${card.notify}` : card.steps ? 'flow' : `queue ${card.queue}`);
/** @param {Card} card */
export const cardLink = card => h('a.title', { href: href(`cards/${card.id}`) }, card.title);
/** @param {string} path */
export const fileLink = path => h('a.path', { href: href('file', { path }) }, path);
/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h('div.empty', {}, h('strong', {}, title), h('p', {}, advice));
/** @param {Child} title @param {Child[]} content */
export const section = (title, ...content) => h('section', {}, h('h2', {}, title), content);
/** @param {string} label @param {Child} control @param {string} [help] */
export const field = (label, control, help) => h('label.field', {}, h('span', {}, label), control, help && h('small', {}, help));

/** @param {string} label @param {string[]} heads @param {Child[][]} rows */
export function table(label, heads, rows) {
  const row = (/** @type {Child[]} */ cells) => h('tr', {}, cells.map((cell, at) => h('td', { 'data-label': heads[at] }, cell)));
  return h('div.panel', {}, h('table', { 'aria-label': label }, h('thead', {}, h('tr', {}, heads.map(head => h('th', {}, head)))), h('tbody', {}, rows.map(row))));
}

/** Inputs whose values live in the address. @param {string} path @param {Route} route @param {Record<string, string>} labels */
export function filters(path, route, labels) {
  const input = (/** @type {[string, string]} */ [name, label]) => h('input', {
    name, type: name === 'text' ? 'search' : 'text', placeholder: label, 'aria-label': label, value: route.query[name] ?? '', autocapitalize: 'off',
    [name === 'text' ? 'input' : 'change']: (/** @type {{target: HTMLInputElement}} */ { target }) => refine(path, { ...route.query, after: null, [name]: target.value }),
  });
  return h('div.filters', { role: 'search' }, Object.entries(labels).map(input));
}

/** A card in a column or a list. @param {Card} card @param {string | null} [then] the moment shown, if not now */
export function tile(card, then) {
  const isRunning = card.state === 'running';
  const says = isRunning ? card.milestone ?? 'No milestone yet' : card.reason?.message ?? card.summary;
  const moment = then ? Date.parse(then) : now();
  const age = isRunning && card.started ? `for ${span(moment - Date.parse(card.started))}` : then ? clock(card.updated) : ago(card.updated);
  return h(`article.tile.is-${standing(card)}`, { 'data-key': card.id },
    cardLink(card),
    says && h('p.says', {}, standing(card) !== card.state && [badge(standing(card)), ' '], prose(says.slice(0, 400))),
    h('p.meta', {}, h('span', {}, `#${card.id} · ${doer(card)}`, card.attempts > 1 && ` · try ${card.attempts}`), h('span', {}, age)));
}

/** What a person can do to this card now. @param {Card} card @param {boolean} all also what nobody is waiting for */
export function controls(card, all = false) {
  const steer = (/** @type {string} */ verb, /** @type {string} */ done) => action(({ text }) => post(`cards/${card.id}/${verb}`, { text }).then(() => `${done} #${card.id}`));
  const button = (/** @type {string} */ look, /** @type {string} */ verb, /** @type {string} */ done) =>
    h(`button.${look}`, { click: steer(verb.toLowerCase(), done), 'data-key': verb }, verb);
  const form = (/** @type {string} */ look, /** @type {string} */ verb, /** @type {string} */ done, /** @type {string} */ label) =>
    h('form', { submit: steer(verb.toLowerCase(), done), 'data-key': verb },
      h('input', { name: 'text', required: true, placeholder: label, 'aria-label': label, autocomplete: 'off' }), h(`button.${look}`, {}, verb));
  const blocked = card.state === 'blocked' && card.reason?.code;
  const hasEnded = ['done', 'failed', 'cancelled'].includes(card.state);
  const cancel = (/** @type {Event} */ event) => confirm(`Cancel #${card.id} and everything under it?`) && steer('cancel', 'Cancelled')(event);
  return maySteer() && h('div.controls', {},
    blocked === 'question' && form('primary', 'Answer', 'Answered', 'Your answer'),
    blocked === 'review' && [button('primary', 'Approve', 'Approved'), form('', 'Reject', 'Sent back', 'What must change')],
    (card.hold || (blocked && !['question', 'review'].includes(blocked))) && !hasEnded && button('', 'Release', 'Released'),
    hasEnded && button(card.state === 'done' ? '' : 'primary', 'Retry', 'Retrying'),
    all && !hasEnded && [!card.hold && button('', 'Hold', 'Holding'), h('button.danger', { click: cancel, 'data-key': 'Cancel' }, 'Cancel')]);
}

/** @param {LogEvent[]} events @param {boolean} withCards */
export function timeline(events, withCards) {
  const entry = (/** @type {LogEvent} */ event) => h(`li.is-${event.kind}`, { 'data-key': event.seq },
    h('p', {}, h('strong', {}, words(event.kind)), withCards && event.card != null && [' ', h('a', { href: href(`cards/${event.card}`) }, `#${event.card}`)], ' ', prose(event.says.slice(0, 600))),
    h('p.meta', {}, h('span', {}, event.actor, !withCards && event.attempt != null && ` · try ${event.attempt}`), ago(event.time)));
  return h('ol.timeline.panel', {}, events.map(entry));
}
