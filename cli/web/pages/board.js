// The columns, now or at any moment.

import { get, session } from '../api.js';
import { h } from '../dom.js';
import { clock, number, prose } from '../format.js';
import { empty, filters, href, refine, tile } from '../parts.js';

const ALWAYS_SHOWN = ['pending', 'running', 'done'];

/** @param {Route} route @returns {Promise<Page>} */
export async function board(route) {
  const { text, flow, agent, label, at, state } = route.query;
  /** @type {[Columns, {seq: number}]} */
  const [view, head] = await Promise.all([get('columns', { text, flow, agent, label, at, limit: state ? 200 : 20 }), get('head')]);
  session.seq ||= head.seq;
  const isFiltered = Boolean(text || flow || agent || label);
  const shown = view.columns.filter(column => (state ? column.state === state : column.cards.length || column.more || ALWAYS_SHOWN.includes(column.state)));
  const column = (/** @type {Columns['columns'][0]} */ { state: name, cards, more }) =>
    h(`section.column.is-${name}`, { 'data-key': name, 'aria-label': name },
      h('h2', {}, h('span.capital', {}, name), h('span.count', {}, isFiltered ? `${cards.length}${more ? '+' : ''}` : number(view.counts[name]))),
      h('div.tiles', {}, cards.map(card => tile(card, at ? view.time : null))),
      !cards.length && h('p.none', {}, isFiltered ? 'No match' : 'None'),
      more && h('p.none', {}, state || cards.length < 20
        ? prose(`There are more than fit here; \`relevo list --state ${name}\` goes through them all.`)
        : h('a', { href: href('board', { ...route.query, state: name }) }, 'Show more')));
  const travel = (/** @type {{target: HTMLInputElement}} */ { target }) => refine('board', { ...route.query, at: target.value === target.max ? null : target.value });
  const hasCards = Object.values(view.counts).some(Boolean);
  return {
    title: 'Board',
    isLive: at ? false : undefined,
    content: [
      h('div.page-head', {}, h('h1', {}, 'Board'), state && h('a', { href: href('board', { ...route.query, state: null }) }, 'All columns'),
        filters('board', route, { text: 'Search cards', flow: 'Flow', agent: 'Agent', label: 'Label' })),
      h(`div.travel.panel.${at ? 'is-past' : ''}`, {},
        h('output', {}, at ? `${view.time ? clock(view.time) : 'The beginning'} · event ${number(view.seq)}` : 'Now'),
        h('input', { type: 'range', min: 0, max: head.seq, value: at ? view.seq : head.seq, input: travel, 'aria-label': 'Move through time' }),
        h('button', { disabled: !at, click: () => refine('board', { ...route.query, at: null }) }, 'Back to now')),
      hasCards ? h('div.columns', {}, shown.map(column))
        : empty(at ? 'The board was empty then' : 'No cards yet', h('a', { href: href('add') }, 'Add a card'), ' or ', h('a', { href: href('flows') }, 'start a flow'), '.'),
    ],
  };
}
