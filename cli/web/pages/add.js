import { get, maySteer, post } from '../api.js';
import { h } from '../dom.js';
import { action, empty, field, href, refine } from '../parts.js';

const LISTS = ['inputs', 'outputs', 'after', 'labels'];
const DOERS = { agent: 'An agent', run: 'A command', queue: 'A person or an outside worker' };

/** @param {Route} route @returns {Promise<Page>} */
export async function add({ query }) {
  if (!maySteer()) return { title: 'Add a card', content: empty('This token can only read', 'Adding a card needs the role owner.') };
  /** @type {{name: string}[]} */
  const agents = await get('agents');
  const by = query.by ?? (agents.length ? 'agent' : 'run');
  const submit = action(async values => {
    const given = Object.entries(values).filter(([name, value]) => name !== 'by' && value.trim());
    const fields = given.map(([name, value]) => [name, LISTS.includes(name) ? value.split('\n').map(line => line.trim()).filter(Boolean) : value]);
    /** @type {Card} */
    const card = await post('cards', Object.fromEntries(fields));
    location.hash = href(`cards/${card.id}`);
  });
  const choice = (/** @type {[string, string]} */ [value, label]) =>
    h('label', {}, h('input', { type: 'radio', name: 'by', value, checked: value === by, change: () => refine('add', { by: value }) }), ` ${label}`);
  /** The others stay in the page, with what was typed in them. @type {(doer: string, control: Child) => Child} */
  const only = (doer, control) => h('fieldset.doer', { hidden: doer !== by, disabled: doer !== by }, control);
  const lines = (/** @type {string} */ name) => h('textarea', { name, rows: 2 });
  return {
    title: 'Add a card',
    isLive: false,
    content: h('div.narrow', {}, h('h1', {}, 'Add a card'),
      h('form.panel.padded.stack', { submit },
        field('Title', h('input', { name: 'title', required: true })),
        h('fieldset', {}, h('legend', {}, 'Who does it'), Object.entries(DOERS).map(choice)),
        only('agent', field('Agent', h('select', { name: 'agent', required: true }, agents.map(({ name }) => h('option', { value: name }, name))), agents.length ? undefined : 'There are none yet; each is a Markdown file in agents/.')),
        only('run', field('Command', h('textarea.code', { name: 'run', required: true, rows: 2, spellcheck: 'false', autocapitalize: 'off' }), 'Run by sh in the workspace.')),
        only('queue', field('Queue', h('input', { name: 'queue', placeholder: 'default' }))),
        field('Details', h('textarea', { name: 'body', rows: 4 })),
        h('div.pair', {}, field('Inputs', lines('inputs'), 'Files that it reads, one a line.'), field('Outputs', lines('outputs'), 'Files that it must write, one a line.')),
        h('details', {}, h('summary', {}, 'More'),
          h('div.pair', {},
            field('Check', h('input.code', { name: 'check' }), 'A command that must exit 0.'),
            field('Review', h('input', { name: 'review', placeholder: 'human, or an agent' })),
            field('After', lines('after'), 'Ids or keys, one a line.'),
            field('Labels', lines('labels'), 'One a line.'),
            field('Not before', h('input', { name: 'at', placeholder: '2h, or 08:00 on the server' })),
            field('Priority', h('input', { name: 'priority', type: 'number', placeholder: '0' })))),
        h('div', {}, h('button.primary', {}, 'Add the card')))),
  };
}
