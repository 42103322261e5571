// The frame around every page: routing, signing in, and staying current.

import { Refusal, call, get, maySteer, post, session } from './api.js';
import { h, patch } from './dom.js';
import { clock, prose } from './format.js';
import { action, empty, field, href, redraw, tell } from './parts.js';
import { add } from './pages/add.js';
import { audit } from './pages/audit.js';
import { board } from './pages/board.js';
import { card } from './pages/card.js';
import { charts } from './pages/charts.js';
import { file } from './pages/file.js';
import { flows } from './pages/flows.js';
import { overview } from './pages/overview.js';
import { run } from './pages/run.js';

/** @type {Record<string, (route: Route) => Promise<Page>>} */
const PAGES = { '': overview, board, cards: card, runs: run, file, flows, add, audit, charts };
const TABS = { '': 'Overview', board: 'Board', flows: 'Flows', audit: 'Audit', charts: 'Charts' };
const app = /** @type {HTMLElement} */ (document.getElementById('app'));

/** @type {Page & {place?: string}} */
let page = { title: 'Relevo', content: h('p.loading', {}, 'Loading…') };
/** When the server last answered, while it does not. @type {string | null} */
let staleSince = null;
let notice = { text: '', failed: false };
let [isDrawing, isDue] = [false, false];

/** @param {number} millis */
const pause = millis => new Promise(resume => setTimeout(resume, millis));

/** @returns {Route} */
function route() {
  const [path, query] = location.hash.replace(/^#\/?/, '').split('?');
  const [name, id = ''] = path.split('/');
  return { name, id: id.replaceAll('.', '%2E'), query: Object.fromEntries(new URLSearchParams(query)) };
}

function signIn() {
  const submit = action(async ({ token }) => {
    if (!/^\w+$/.test(token.trim())) throw new Refusal(400, { message: 'A token has only letters and digits' });
    session.token = token.trim();
    session.who = await get('whoami').catch(error => {
      session.token = null;
      throw error;
    });
  });
  return {
    title: 'Sign in',
    content: h('div.narrow', {}, h('h1', {}, 'Sign in'),
      h('form.panel.padded.stack', { submit },
        h('p', {}, prose('On the server’s machine, `relevo open` signs this browser in. Elsewhere, paste a token from `relevo tokens create`.')),
        field('Token', h('input', { name: 'token', type: 'password', required: true, autocomplete: 'off' })),
        h('div', {}, h('button.primary', {}, 'Sign in')))),
  };
}

/** @param {Route} wanted @returns {Promise<Page>} */
async function load(wanted) {
  try {
    if (!session.token) return signIn();
    session.who ??= await get('whoami');
    if (!Object.hasOwn(PAGES, wanted.name)) throw new Refusal(404, { message: 'There is no such page' });
    return await PAGES[wanted.name](wanted);
  } catch (error) {
    if (!session.token) return signIn();
    if (error instanceof Refusal && error.status < 429) {
      return { title: 'Not found', isLive: false, content: empty(error.message, error.hint && [prose(error.hint), ' · '], h('a', { href: href(wanted.name in TABS ? wanted.name : 'board') }, 'Start again')) };
    }
    // What was shown stays, under a notice that it is old.
    staleSince ??= new Date().toISOString();
    return page;
  }
}

/** One load at a time; whatever asks meanwhile shares the next. */
async function draw() {
  isDue = true;
  if (isDrawing) return;
  isDrawing = true;
  while (isDue) {
    isDue = false;
    const wanted = route();
    const [loaded, place] = [await load(wanted), `${wanted.name}/${wanted.id}`];
    const focused = document.activeElement;
    const hasMoved = loaded !== page && page.place !== undefined && page.place !== place;
    // An answer for an address that has changed since would undo what is being typed or dragged.
    if (JSON.stringify(wanted) !== JSON.stringify(route()) && place === page.place) continue;
    if (loaded !== page) {
      page = { ...loaded, place };
      patch(app, [h('div.top', { 'data-key': 'top' }, top()), h('main', { 'data-key': place, tabindex: -1 }, page.content), h('div.notices', { 'data-key': 'notices', 'aria-live': 'polite' }, notices())]);
      document.title = [page.title, session.who?.workspace, 'Relevo'].filter(Boolean).join(' · ');
    }
    drawFrame();
    if (hasMoved || !focused?.isConnected) focusMain();
    if (hasMoved) scrollTo(0, 0);
  }
  isDrawing = false;
}

const focusMain = () => document.querySelector('main')?.focus({ preventScroll: true });

function drawFrame() {
  app.classList.toggle('is-stale', staleSince !== null);
  for (const [selector, content] of Object.entries({ '.top': top(), '.notices': notices() })) {
    const part = app.querySelector(selector);
    if (part) patch(part, content);
  }
}

function notices() {
  return notice.text && h(`p.toast.${notice.failed ? 'is-failed' : 'is-done'}`, {}, h('span', {}, prose(notice.text)), h('button.quiet', { click: () => tell(''), 'aria-label': 'Dismiss' }, '×'));
}

function top() {
  const tab = (/** @type {[string, string]} */ [name, label]) => h('a', { href: href(name), 'aria-current': route().name === name && 'page' }, label);
  const signOut = action(() => call('DELETE', 'sessions').then(() => { session.token = null; }));
  return [
    h('button.skip', { click: focusMain }, 'Skip to the content'),
    h('header', {},
      h('a.brand', { href: href('') }, h('img', { src: '/web/icon.svg', alt: '', width: 24, height: 24 }), session.who?.workspace ?? 'Relevo'),
      session.who && h('nav', { 'aria-label': 'Pages' }, Object.entries(TABS).map(tab)),
      h('div.tools', {},
        session.who && h(`span.pulse.${staleSince ? 'is-failed' : 'is-done'}`, { role: 'status' }, staleSince ? 'Stale' : 'Live'),
        maySteer() && h('a.button.primary', { href: href('add') }, 'Add card'),
        h('button.quiet.theme', { click: switchTheme, 'aria-label': 'Switch between light and dark', title: 'Light or dark' }),
        session.who && h('button.quiet', { click: signOut, title: `${session.who.actor}, with the role ${session.who.role}` }, 'Sign out'))),
    staleSince && h('p.stale', { role: 'alert' }, `The server is not answering. This is how things stood at ${clock(staleSince)}. Reconnecting…`),
  ];
}

function switchTheme() {
  const current = document.documentElement.dataset.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light');
  localStorage.setItem('relevo-theme', document.documentElement.dataset.theme = current === 'dark' ? 'light' : 'dark');
}

/** Waits on the end of the log. Logs and ages move without events, so a quiet wait is short too. */
async function follow() {
  for (let heard = new Date().toISOString(); ;) {
    await pause(session.who && !staleSince && !document.hidden ? 250 : 1000);
    if (!session.token || document.hidden) continue;
    try {
      const head = await call('GET', `head?after=${session.seq}&wait=${staleSince ? 0 : route().name === 'cards' ? 1 : 3}s`, undefined, 10);
      const wasStale = staleSince !== null;
      [session.seq, session.skew, staleSince, heard] = [head.seq, Date.parse(head.now) - Date.now(), null, head.now];
      const start = performance.now();
      if (page.isLive !== false || wasStale) await draw();
      // However dear a page is, it keeps the server busy a quarter of the time at most.
      await pause(Math.min(3 * (performance.now() - start), 5000));
    } catch {
      staleSince = session.token ? staleSince ?? heard : null;
      if (session.token) drawFrame(); else redraw();
    }
  }
}

async function arrive() {
  const ticket = /^#ticket=(\w+)$/.exec(location.hash)?.[1];
  if (ticket) {
    history.replaceState(null, '', '/#/');
    await post('sessions', { ticket }).then(({ token }) => { session.token = token; }, error => tell(`${error.message}; \`relevo open\` makes another`, true));
  }
  await draw();
}

addEventListener('hashchange', arrive);
addEventListener('redraw', draw);
addEventListener('tell', event => {
  const told = notice = /** @type {CustomEvent} */ (event).detail;
  drawFrame();
  if (told.text && !told.failed) setTimeout(() => notice === told && tell(''), 4000);
});
addEventListener('keydown', event => {
  const search = app.querySelector('input[type=search]');
  if (event.key === 'Escape') tell('');
  if (event.key !== '/' || !(search instanceof HTMLElement) || document.activeElement?.matches('input, textarea')) return;
  event.preventDefault();
  search.focus();
});

const theme = localStorage.getItem('relevo-theme');
if (theme) document.documentElement.dataset.theme = theme;
patch(app, h('main', {}, page.content));
await arrive();
follow();
