import { Refusal, get } from '../api.js';
import { h } from '../dom.js';
import { clock, prose, words } from '../format.js';
import { empty, filters, href, table } from '../parts.js';

const FILTERS = { text: 'Search events', kind: 'Kind', actor: 'Actor', card: 'Card', file: 'File', since: 'Since, like 2h' };

/** @param {Route} route @returns {Promise<Page>} */
export async function audit(route) {
  const wanted = Object.fromEntries([...Object.keys(FILTERS), 'run', 'until', 'after'].map(name => [name, route.query[name]]));
  /** @type {EventPage | Refusal} */
  const page = await get('events', { ...wanted, newest_first: true, limit: 100 }).catch(error => {
    // A mistyped filter must leave the filters there to be corrected.
    if (error instanceof Refusal && [400, 404].includes(error.status)) return error;
    throw error;
  });
  return {
    title: 'Audit',
    content: [
      h('div.page-head', {}, h('h1', {}, 'Audit trail'), filters('audit', route, FILTERS)),
      page instanceof Refusal ? empty(page.message, prose(page.hint ?? '')) : [
        page.events.length ? h('div.audit', {}, table('Events', ['Time', 'Event', 'Card', 'Actor', 'What'], page.events.map(row)))
          : empty('No events match', page.more ? 'There are older ones that were not looked at.' : 'Every change to a card is listed here, with who made it.'),
        h('p.controls', {}, route.query.after && h('a.button', { href: href('audit', { ...route.query, after: null }) }, 'Newest'),
          page.more && h('a.button', { href: href('audit', { ...route.query, after: page.next }) }, 'Older')),
      ],
    ],
  };
}

/** @param {LogEvent} event */
function row({ seq, time, kind, card, actor, says }) {
  return [
    h('a', { href: href('board', { at: seq }), title: `The board just after event ${seq}` }, clock(time)),
    h(`span.kind.is-${kind}`, {}, words(kind)),
    card != null && h('a', { href: href(`cards/${card}`) }, `#${card}`),
    actor,
    prose(says.slice(0, 600)),
  ];
}
