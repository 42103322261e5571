// Health, and what needs a person.

import { get, maySteer, post } from '../api.js';
import { h } from '../dom.js';
import { ago, count, number, prose, words } from '../format.js';
import { action, badge, cardLink, controls, doer, empty, href, section, tile } from '../parts.js';

/** These alerts are about cards, which are listed themselves. */
const ABOUT_CARDS = /^(failed|blocked):/;
/** @type {Record<string, string>} */
const VERDICTS = { ok: 'All is well', degraded: 'Something needs attention', down: 'The engine is down' };

/** @returns {Promise<Page>} */
export async function overview() {
  /** @type {[{status: string, problems: Reason[]}, Alert[], Card[], Columns, {workers?: RemoteWorker[]}]} */
  const [health, alerts, cards, board, { workers }] = await Promise.all([get('health'), get('alerts'), get('attention'), get('columns', { limit: 6 }), get('board')]);
  const inState = (/** @type {string} */ state) => board.columns.find(column => column.state === state)?.cards ?? [];
  const others = alerts.filter(alert => !ABOUT_CARDS.test(alert.key) && (!alert.acknowledged || alert.severity === 'broken'));
  const unexplained = health.problems.filter(problem => alerts.every(alert => alert.reason.message !== problem.message));
  const waiting = cards.length + others.length;
  const status = health.status === 'ok' && waiting ? 'degraded' : health.status;
  const failures = alerts.filter(alert => alert.key.startsWith('failed:'));
  const dismiss = action(() => Promise.all(failures.map(({ key }) => post('alerts/ack', { key }))));
  const total = (/** @type {string} */ state) => h(`a.total.is-${state}`, { href: href('board', { state }) }, h('strong', {}, number(board.counts[state])), state);
  return {
    title: waiting ? `(${waiting}) Overview` : 'Overview',
    content: [
      h(`div.health.panel.is-${status}`, {},
        h('div', {}, h('h1', {}, VERDICTS[status]),
          h('p', {}, waiting ? `${count(waiting, 'thing')} for you to look at.` : 'Nothing is waiting for you.', board.paused && ' The board is paused.'),
          unexplained.map(problem => h('p', {}, prose(`${problem.message}${problem.hint ? ` — ${problem.hint}` : ''}`)))),
        h('div.totals', {}, ['running', 'pending', 'blocked', 'failed', 'done'].map(total)),
        maySteer() && h('button', { click: action(() => post(board.paused ? 'resume' : 'pause')) }, board.paused ? 'Resume' : 'Pause')),
      h('div.split', {},
        section(['Needs you', maySteer() && failures.length > 0 && h('button.quiet', { click: dismiss }, 'Dismiss the failures')],
          h('div.stack', {}, others.map(alertItem), cards.map(cardItem), !waiting && empty('Nothing needs you', 'Questions, reviews, failures and alerts appear here.'))),
        h('div', {},
          section('Running now', h('div.stack', {}, inState('running').map(card => tile(card)), !board.counts.running && empty('Nothing is running', h('a', { href: href('flows') }, 'Start a flow'), ', or wait for a schedule.'))),
          workers && section('Workers', h('div.stack', {}, workers.map(workerItem))),
          section('Finished lately', h('div.stack', {}, inState('done').map(card => tile(card)), !board.counts.done && empty('Nothing has finished yet', 'Finished cards appear here.'))))),
    ],
  };
}

/** @param {Card} card */
function cardItem(card) {
  const code = card.reason?.code ?? '';
  const asks = ['question', 'review'].includes(code);
  return h(`article.need.panel.is-${card.state}`, { 'data-key': card.id },
    h('p.heading', {}, cardLink(card), badge(asks ? code : card.state)),
    h('p.says', {}, prose((code === 'review' && card.summary) || (card.reason?.message ?? ''))),
    code === 'review' && h('p', {}, card.outputs.filter(path => typeof path === 'string').map(path => [h('code', {}, path), ' ']), h('a', { href: href(`cards/${card.id}`) }, 'See the result')),
    controls(card),
    h('p.meta', {}, h('span', {}, [`#${card.id}`, doer(card), card.flow, !asks && words(code)].filter(Boolean).join(' · ')), ago(card.updated)));
}

/** @param {RemoteWorker} worker */
function workerItem({ name, tags = [], harnesses = [], harnesses_down: down, slots, cards, lost }) {
  const offers = [...tags, ...harnesses.map(harness => (down.includes(harness) ? `${harness} (down)` : harness))];
  return h(`article.need.panel.is-${lost ? 'failed' : 'running'}`, { 'data-key': name },
    h('p.heading', {}, h('strong.title', {}, name), lost && badge('lost')),
    h('p.meta', {}, h('span', {}, offers.join(' · ')), h('span', {}, `${cards.length} of ${count(slots, 'slot')} busy`)));
}

/** @param {Alert} alert */
function alertItem({ key, reason, since, severity, acknowledged }) {
  return h(`article.need.panel.is-${severity === 'broken' ? 'failed' : 'blocked'}`, { 'data-key': key },
    h('p.heading', {}, h('strong.title.capital', {}, words(reason.code)), badge('alert')),
    h('p.says', {}, prose(reason.message)),
    reason.hint && h('p.hint', {}, prose(reason.hint)),
    maySteer() && !acknowledged && h('div.controls', {}, h('button', { click: action(() => post('alerts/ack', { key })) }, 'Acknowledge')),
    h('p.meta', {}, h('span', {}, key), ago(since)));
}
