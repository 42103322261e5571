import { get } from '../api.js';
import { h } from '../dom.js';
import { dollars, now, number, percent, span, words } from '../format.js';
import { empty, href, section, table } from '../parts.js';

const PERIODS = [7, 30, 90];
const DAY = 86_400_000;

/** @param {Route} route @returns {Promise<Page>} */
export async function charts({ query }) {
  const period = PERIODS.includes(Number(query.days)) ? Number(query.days) : 30;
  const since = `${period}d`;
  /** @type {Stats[][]} */
  const [days, agents] = await Promise.all(['day', 'agent'].map(by => get('stats', { by, since })));
  const recent = Array.from({ length: period }, (_, at) => new Date(now() - at * DAY).toLocaleDateString('sv'));
  const dates = [...new Set([...recent, ...days.map(day => day.group)])].sort();
  const sum = (/** @type {(day: Stats) => number} */ value) => days.reduce((total, day) => total + value(day), 0);
  /** @type {(title: string, look: string, headline: string, value: (day: Stats) => number, format: (value: number) => string) => Child} */
  const chart = (title, look, headline, value, format) => {
    const values = dates.map(date => days.find(day => day.group === date)).map(day => (day ? value(day) : 0));
    const highest = Math.max(...values);
    const bar = (/** @type {number} */ size, /** @type {number} */ at) =>
      h('div', { title: `${dates[at]}: ${format(size)}` }, size > 0 && h('span', { style: { height: `${(100 * size) / highest}%` } }));
    return h(`figure.chart.panel.padded.is-${look}`, {},
      h('figcaption', {}, h('span', {}, title), h('strong', {}, headline)),
      h('div.plot', { role: 'img', 'aria-label': `${title} by day: ${values.flatMap((size, at) => (size ? [`${dates[at]} ${format(size)}`] : [])).join(', ') || 'none'}` },
        h('small', {}, highest > 0 && format(highest)), values.map(bar)),
      h('div.axis', {}, h('span', {}, dates[0]), h('span', {}, dates.at(-1))));
  };
  const failures = (/** @type {Stats} */ day) => day.failed + day.rescues;
  const worstFallback = Math.max(0, ...days.map(day => day.fallback_share ?? 0));
  return {
    title: 'Charts',
    isLive: false,
    content: [
      h('div.page-head', {}, h('h1', {}, 'Charts'),
        h('nav.periods', { 'aria-label': 'Period' }, PERIODS.map(length => h('a', { href: href('charts', { days: length }), 'aria-current': length === period && 'page' }, `${length} days`)))),
      days.length ? h('div.pair', {},
        chart('Throughput', 'done', `${number(sum(day => day.done))} done`, day => day.done, number),
        chart('Failures and rescues', 'failed', number(sum(failures)), failures, number),
        chart('Fallback share', 'blocked', worstFallback ? `up to ${percent(worstFallback)}` : 'None', day => day.fallback_share ?? 0, percent),
        chart('Cost', 'running', dollars(sum(day => day.usd)) + (sum(day => day.unknown_cost) ? ' or more' : ''), day => day.usd, dollars))
        : empty('Nothing ran in this period', 'Throughput, failures, fallback and cost are drawn here by day.'),
      agents.length > 0 && section('By agent', table('Agents', ['Agent', 'Attempts', 'First try', 'Fallback', 'Median run', 'Cost', 'Top failure'], agents.map(agent => [
        h('a', { href: href('board', { agent: agent.group }) }, agent.group), number(agent.attempts), percent(agent.first_try_success), percent(agent.fallback_share),
        agent.run_ms && span(agent.run_ms.p50), dollars(agent.usd) + (agent.unknown_cost ? ' or more' : ''), words(agent.top_failures[0]?.code ?? ''),
      ]))),
    ],
  };
}
