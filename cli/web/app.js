// The board's entry point: it routes, draws, and stays current.
//
// A page is a function that fetches what it shows and returns fresh elements. `draw`
// calls the one that the address names, and patches the result into the document. It
// runs when the address changes, after an action, and whenever `followLog` hears from
// the server. While the server is silent, the last page stays, marked as stale.

import { dropRepeatedClick, requestRedraw, showNotice } from "./actions.js";
import { currentRoute } from "./address.js";
import { Refusal, call, get, post, session } from "./api.js";
import { followingEnds, h, patch } from "./dom.js";
import { restoreDrafts, saveDraft } from "./drafts.js";
import { prose } from "./format.js";
import {
  TABS,
  focusMain,
  footer,
  restoreTheme,
  toast,
  topBar,
} from "./frame.js";
import { addPage } from "./pages/add.js";
import { agentsPage } from "./pages/agents.js";
import { auditPage } from "./pages/audit.js";
import { boardPage } from "./pages/board.js";
import { cardPage } from "./pages/card.js";
import { changesPage } from "./pages/changes.js";
import { chartsPage } from "./pages/charts.js";
import { editPage } from "./pages/edit.js";
import { failuresPage } from "./pages/failures.js";
import { filePage } from "./pages/file.js";
import { flowsPage } from "./pages/flows.js";
import { mergesPage } from "./pages/merges.js";
import { overviewPage } from "./pages/overview.js";
import { runPage } from "./pages/run.js";
import { signInPage } from "./pages/sign-in.js";
import { undoPage } from "./pages/undo.js";
import { emptyState, link } from "./parts.js";

/**
 * Each page, by the first part of its address.
 * @type {Record<string, (route: Route) => Promise<Page>>}
 */
const PAGES = {
  "": overviewPage,
  add: addPage,
  agents: agentsPage,
  audit: auditPage,
  board: boardPage,
  cards: cardPage,
  changes: changesPage,
  charts: chartsPage,
  edit: editPage,
  failures: failuresPage,
  file: filePage,
  flows: flowsPage,
  merges: mergesPage,
  runs: runPage,
  undo: undoPage,
};

const SUCCESS_NOTICE_MILLIS = 4000;
const ACTIVE_PAUSE_MILLIS = 250;
const IDLE_PAUSE_MILLIS = 1000;
const LONGEST_REST_MILLIS = 5000;
const HEAD_TIMEOUT_SECONDS = 10;

const app = /** @type {HTMLElement} */ (document.getElementById("app"));

/**
 * The page on show and its place, which is its address without the query.
 * @type {{page: Page, place: string} | null}
 */
let shown = null;

/**
 * While the server does not answer, the time when it last did.
 * @type {string | null}
 */
let staleSince = null;

/** @type {Notice | null} */
let notice = null;

let isDrawing = false;
let isDrawDue = false;

/**
 * @param {Route} route
 * @returns {Promise<Page | null>} Null if the server could not give the page.
 */
async function loadPage(route) {
  try {
    if (!session.token) {
      return signInPage();
    }
    session.identity ??= await get("whoami");
    if (!Object.hasOwn(PAGES, route.name)) {
      throw new Refusal(404, { message: "There is no such page" });
    }
    return await PAGES[route.name](route);
  } catch (error) {
    // A call forgets the token when the server rejects it.
    if (!session.token) {
      return signInPage();
    }
    if (error instanceof Refusal && error.isAboutTheRequest) {
      return notFoundPage(route, error);
    }
    if (error instanceof URIError) {
      return notFoundPage(
        route,
        new Refusal(404, { message: "There is no such page" }),
      );
    }
    // What was shown stays, under a warning that it is old.
    staleSince ??= new Date().toISOString();
    return null;
  }
}

/**
 * @param {Route} route
 * @param {Refusal} refusal
 * @returns {Page}
 */
function notFoundPage(route, refusal) {
  const start = route.name in TABS ? route.name : "board";
  const hint = refusal.hint && [prose(refusal.hint), " · "];
  return {
    title: "Not found",
    isLive: false,
    content: emptyState(refusal.message, hint, link("Start again", start)),
  };
}

/** Runs one load at a time. All requests that come meanwhile share the next load. */
async function draw() {
  isDrawDue = true;
  if (isDrawing) {
    return;
  }
  isDrawing = true;
  while (isDrawDue) {
    isDrawDue = false;
    await drawOnce();
  }
  isDrawing = false;
}

async function drawOnce() {
  const route = currentRoute();
  const page = await loadPage(route);
  const place = `${route.name}/${route.id}`;

  // An answer for an earlier query would undo what is being typed or dragged.
  const isOutdated = JSON.stringify(route) !== JSON.stringify(currentRoute());
  if (isOutdated && place === shown?.place) {
    return;
  }

  const focused = document.activeElement;
  const hasMoved = page !== null && shown !== null && shown.place !== place;
  if (page) {
    followingEnds(() => showPage(page, place));
    restoreDrafts();
  }
  drawFrame();
  if (hasMoved) {
    focusMain();
    scrollTo(0, 0);
  } else if (!focused?.isConnected) {
    focusNextNeed();
  }
}

/** Once an item has been dealt with, the keyboard goes on at the next that needs a person. */
function focusNextNeed() {
  const title = app.querySelector("article.need a.title");
  if (title instanceof HTMLElement) {
    title.focus({ preventScroll: true });
  } else {
    focusMain();
  }
}

/**
 * @param {Page} page
 * @param {string} place
 */
function showPage(page, place) {
  shown = { page, place };
  patch(app, [
    h("div.top", { "data-key": "top" }, topBar(staleSince)),
    // Keyed by its place, so that nothing typed on one page carries over to another.
    h("main", { "data-key": place, tabindex: -1 }, page.content),
    footer(),
    h(
      "div.notices",
      { "data-key": "notices", "aria-live": "polite" },
      toast(notice),
    ),
  ]);
  const names = [page.title, session.identity?.workspace, "Relevo"];
  document.title = names.filter(Boolean).join(" · ");
}

/** Updates what surrounds the page, which needs nothing from the server. */
function drawFrame() {
  app.classList.toggle("is-stale", staleSince !== null);
  const top = app.querySelector(".top");
  if (top) {
    patch(top, topBar(staleSince));
  }
  const notices = app.querySelector(".notices");
  if (notices) {
    patch(notices, toast(notice));
  }
}

/** Waits at the end of the server's log, for ever, and draws after each answer. */
async function followLog() {
  let lastHeard = new Date().toISOString();
  while (true) {
    const isActive = session.identity && !staleSince && !document.hidden;
    await sleep(isActive ? ACTIVE_PAUSE_MILLIS : IDLE_PAUSE_MILLIS);
    if (!session.token || document.hidden) {
      continue;
    }
    try {
      const head = await waitForHead();
      lastHeard = head.now;
      await catchUp(head);
    } catch {
      // Whatever the cause, the user is signed out or sees that the page is stale.
      showLostContact(lastHeard);
    }
  }
}

/** @returns {Promise<Head>} */
function waitForHead() {
  const path = `head?after=${session.seq}&wait=${secondsToWait()}s`;
  return call("GET", path, { timeoutSeconds: HEAD_TIMEOUT_SECONDS });
}

/** Ages change without any event, and a card's log does so faster, so no wait is long. */
function secondsToWait() {
  if (staleSince) {
    return 0;
  }
  return currentRoute().name === "cards" ? 1 : 3;
}

/** @param {Head} head */
async function catchUp(head) {
  const wasStale = staleSince !== null;
  staleSince = null;
  session.seq = head.seq;
  session.clockSkewMillis = Date.parse(head.now) - Date.now();

  const start = performance.now();
  if (shown?.page.isLive !== false || wasStale) {
    await draw();
  }
  // Resting three times as long keeps a costly page from filling the server's time.
  const drawMillis = performance.now() - start;
  await sleep(Math.min(3 * drawMillis, LONGEST_REST_MILLIS));
}

/** @param {string} lastHeard */
function showLostContact(lastHeard) {
  if (session.token) {
    staleSince ??= lastHeard;
    drawFrame();
  } else {
    staleSince = null;
    requestRedraw();
  }
}

/** @param {number} millis */
function sleep(millis) {
  return new Promise((resolve) => setTimeout(resolve, millis));
}

/** Draws the page at the address, after signing in if that is a link from `relevo open`. */
async function openAddress() {
  const ticket = /^#ticket=(\w+)$/.exec(location.hash)?.[1];
  if (ticket) {
    // The ticket must not stay in the history, or in an address that is shared.
    history.replaceState(null, "", "/#/");
    await redeemTicket(ticket);
  }
  await draw();
}

/** @param {string} ticket */
async function redeemTicket(ticket) {
  try {
    const { token } = await post("sessions", { ticket });
    session.token = token;
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    const text = `${message}; \`relevo open\` makes another`;
    showNotice({ text, isFailure: true });
  }
}

/**
 * A success goes away by itself, while a failure stays until it is dismissed.
 * @param {Event} event
 */
function onNotice(event) {
  const { detail } = /** @type {CustomEvent<Notice | null>} */ (event);
  notice = detail;
  drawFrame();
  if (detail && !detail.isFailure) {
    setTimeout(() => dismissIfShown(detail), SUCCESS_NOTICE_MILLIS);
  }
}

/** @param {Notice} expired */
function dismissIfShown(expired) {
  if (notice === expired) {
    showNotice(null);
  }
}

/**
 * Escape dismisses the notice, and `/` goes to the search box.
 * @param {KeyboardEvent} event
 */
function onKeyDown(event) {
  if (event.key === "Escape") {
    showNotice(null);
  }
  const searchBox = app.querySelector("input[type=search]");
  const isTyping = document.activeElement?.matches("input, textarea");
  if (event.key === "/" && searchBox instanceof HTMLElement && !isTyping) {
    event.preventDefault();
    searchBox.focus();
  }
}

addEventListener("hashchange", openAddress);
addEventListener("redraw", draw);
addEventListener("notice", onNotice);
addEventListener("keydown", onKeyDown);
addEventListener("input", saveDraft);
addEventListener("click", dropRepeatedClick, { capture: true });

restoreTheme();
patch(app, h("main", {}, h("p.loading", {}, "Loading…")));
await openAddress();
followLog();
