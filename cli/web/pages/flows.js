// Flows with their schedules, and a form to start each.

import { get, maySteer, post } from '../api.js';
import { h } from '../dom.js';
import { ago, clock, prose } from '../format.js';
import { action, badge, empty, field, href } from '../parts.js';

/** @returns {Promise<Page>} */
export async function flows() {
  /** @type {Flow[]} */
  const all = await get('flows');
  return {
    title: 'Flows',
    content: [
      h('div.page-head', {}, h('h1', {}, 'Flows and schedules')),
      all.length ? h('div.grid', {}, all.map(panel)) : empty('No flows yet', prose('Each is one Markdown file in `flows/`. `relevo init --example weekly-article` writes one to start from.')),
    ],
  };
}

/** @param {Flow} flow */
function panel(flow) {
  /** @type {[string, Child][]} */
  const facts = [
    ['Steps', flow.steps.join(' · ')],
    ['Schedule', flow.schedule && [h('code', {}, flow.schedule), ` ${flow.timezone}`]],
    ['Next', flow.next.length > 0 && flow.next.map((time, at) => h('div', {}, clock(time), at === 0 && h('small', {}, ' ', ago(time))))],
    ['Watches', flow.watch && h('code', {}, flow.watch)],
    ['Plan', flow.tasks && h('code', {}, flow.tasks)],
    ['Last run', flow.last_run ? [h('a', { href: href(`runs/${flow.last_card}`) }, ago(flow.last_run)), ' ', badge(flow.last_state ?? '')] : 'Never'],
    ['Last success', flow.last_success && flow.last_state !== 'done' && ago(flow.last_success)],
  ];
  return h('article.panel.padded.stack.flow', { 'data-key': flow.file, 'aria-label': flow.name },
    h('div.heading', {}, h('h2', {}, flow.name), flow.error ? badge('broken') : flow.paused ? badge('paused') : !flow.enabled && badge('off')),
    flow.description && h('p.hint', {}, flow.description),
    flow.error && h('p.says', {}, h('code', {}, flow.error.place ?? flow.file), ' ', prose([flow.error.message, flow.error.hint].filter(Boolean).join(' — '))),
    h('dl.rows', {}, facts.filter(([, value]) => value).map(([name, value]) => [h('dt', {}, name), h('dd', {}, value)])),
    maySteer() && !flow.error && starter(flow));
}

/** @param {Flow} flow */
function starter(flow) {
  const params = Object.entries({ ...flow.params, ...(flow.watch ? { item: null } : {}) });
  const submit = action(async values => {
    /** @type {Card} */
    const card = await post(`flows/${encodeURIComponent(flow.name)}/runs`, { params: values });
    location.hash = href(`runs/${card.id}`);
  });
  return h('form.stack', { submit },
    params.map(([name, value]) => field(name, h('input', { name, value, required: value === null }))),
    h('div.controls', {}, h('button.primary', {}, 'Start a run'),
      h('button', { type: 'button', click: action(() => post(flow.paused ? 'resume' : 'pause', { flow: flow.name })) }, flow.paused ? 'Resume' : 'Pause'),
      h('a', { href: href('board', { flow: flow.name }) }, 'Its cards')));
}
