// A card and those under it, as a graph and as a Gantt chart.

import { get } from '../api.js';
import { h } from '../dom.js';
import { cost, count, now, span, words } from '../format.js';
import { badge, cardLink, controls, doer, empty, href, section, standing } from '../parts.js';

const NODE = { width: 176, height: 56, across: 216, down: 72 };

/** @param {Route} route @returns {Promise<Page>} */
export async function run({ id }) {
  /** @type {[Card, {cards: Card[], attempts: Attempt[], size: number}]} */
  const [top, { cards, attempts, size }] = await Promise.all([get(`cards/${id}`), get(`cards/${id}/run`)]);
  const steps = cards.filter(card => card.id !== top.id || !card.steps);
  const about = [count(size - 1, 'card'), size > cards.length && `the first ${cards.length} are shown`, top.total_usage && `cost: ${cost(top.total_usage)}`];
  return {
    title: `Run #${top.id}`,
    content: [
      h('div.page-head', {}, h('h1', {}, h('span.id', {}, `Run #${top.id}`), ' ', cardLink(top)), badge(standing(top)), h('span.hint', {}, about.filter(Boolean).join(' · ')),
        top.parent != null && h('a', { href: href(`runs/${top.parent}`) }, 'The run above'), controls(top, true)),
      steps.length ? [section('Graph', graph(steps)), section('Over time', gantt(steps, attempts))] : empty('No steps yet', 'They appear once the run starts.'),
    ],
  };
}

/** Each card stands one column after the last of those that it follows. @param {Card[]} cards */
function layout(cards) {
  const byId = new Map(cards.map(card => [card.id, card]));
  /** A card that others follow has ended only when its children have, so they follow those. @type {(id: number) => number[]} */
  const ends = id => {
    const children = cards.filter(card => card.parent === id);
    return children.length ? children.filter(child => !children.some(other => other.after.includes(child.id))).flatMap(child => ends(child.id)) : [id];
  };
  const before = (/** @type {Card} */ card) => {
    const after = card.after.filter(id => byId.has(id)).flatMap(ends);
    return after.length ? after : [card.parent ?? 0].filter(id => byId.has(id));
  };
  /** @type {Map<number, {card: Card, column: number, row: number, before: number[]}>} */
  const nodes = new Map();
  /** @type {number[]} */
  const heights = [];
  /** @type {(card: Card) => number} */
  const place = card => {
    const known = nodes.get(card.id);
    if (known) return known.column;
    const node = { card, column: 0, row: 0, before: before(card) };
    nodes.set(card.id, node);
    node.column = Math.max(-1, ...node.before.map(id => place(byId.get(id) ?? card))) + 1;
    node.row = heights[node.column] ?? 0;
    heights[node.column] = node.row + 1;
    return node.column;
  };
  cards.forEach(place);
  return { nodes, columns: heights.length, rows: Math.max(...heights.filter(Boolean)) };
}

/** @param {Card[]} cards */
function graph(cards) {
  const { nodes, columns, rows } = layout(cards);
  const [width, height] = [(columns - 1) * NODE.across + NODE.width, (rows - 1) * NODE.down + NODE.height];
  const edges = [...nodes.values()].flatMap(to => to.before.map(id => {
    const from = nodes.get(id) ?? to;
    const [x1, y1, x2, y2] = [from.column * NODE.across + NODE.width, from.row * NODE.down + NODE.height / 2, to.column * NODE.across - 2, to.row * NODE.down + NODE.height / 2];
    return h('path', { d: `M${x1} ${y1}C${x1 + 24} ${y1} ${x2 - 24} ${y2} ${x2} ${y2}m-5 -4l5 4l-5 4` });
  }));
  const boxes = [...nodes.values()].map(({ card, column, row }) => h(`a.node.is-${standing(card)}`, {
    href: href(`cards/${card.id}`), title: card.reason?.message ?? card.title, 'data-key': card.id,
    style: { left: `${column * NODE.across}px`, top: `${row * NODE.down}px`, width: `${NODE.width}px`, height: `${NODE.height}px` },
  }, h('strong', {}, card.title), h('small', {}, `${standing(card)} · ${doer(card)}`)));
  return h('div.panel.padded.scrolls', {}, h('div.graph', { style: { width: `${width}px`, height: `${height}px` } }, h('svg', { width, height, 'aria-hidden': 'true' }, edges), boxes));
}

/** @param {Card[]} cards @param {Attempt[]} all */
function gantt(cards, all) {
  const attempts = all.filter(attempt => cards.some(card => card.id === attempt.card));
  if (!attempts.length) return empty('Nothing has started', 'Each attempt becomes a bar here.');
  const ends = (/** @type {Attempt} */ attempt) => (attempt.ended ? Date.parse(attempt.ended) : now());
  const start = Math.min(...attempts.map(attempt => Date.parse(attempt.started)));
  const length = Math.max(1, ...attempts.map(attempt => ends(attempt) - start));
  const bar = (/** @type {Attempt} */ attempt) => {
    const [from, took] = [Date.parse(attempt.started) - start, ends(attempt) - Date.parse(attempt.started)];
    const label = `Try ${attempt.attempt}: ${words(attempt.outcome)}, ${span(took)}`;
    return h(`a.bar.is-${attempt.outcome}`, {
      href: href(`cards/${attempt.card}`, { attempt: attempt.attempt }), title: label, 'aria-label': label,
      style: { left: `${(100 * from) / length}%`, width: `${(100 * took) / length}%` },
    }, took / length > 0.12 && span(took));
  };
  return h('div.gantt.panel.padded', {},
    cards.map(card => [cardLink(card), h('div.lane', {}, attempts.filter(attempt => attempt.card === card.id).map(bar))]),
    h('span'), h('div.axis', {}, [0, 0.5, 1].map(share => h('span', {}, share ? span(share * length) : '0'))));
}
