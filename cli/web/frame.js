// What surrounds every page: the bar at the top, the notice at the foot, and the theme.
//
// These functions only build elements. app.js holds the state that they show, and
// decides when to draw them.

import { action, showNotice } from "./actions.js";
import { currentRoute, href } from "./address.js";
import { call, maySteer, session } from "./api.js";
import { h } from "./dom.js";
import { dateTime, prose } from "./format.js";

const THEME_KEY = "relevo-theme";

/**
 * The label of each tab, by the name of its page.
 * @type {Record<string, string>}
 */
export const TABS = {
  "": "Overview",
  board: "Board",
  flows: "Flows",
  agents: "Agents",
  failures: "Failures",
  changes: "Changes",
  merges: "Merges",
  audit: "Audit",
  charts: "Charts",
};

/**
 * The header, with a warning under it while the page is stale.
 * @param {string | null} staleSince
 * @returns {Child}
 */
export function topBar(staleSince) {
  return [
    h("button.skip", { click: focusMain }, "Skip to the content"),
    h("header", {}, brand(), session.identity && tabs(), tools(staleSince)),
    staleSince && staleWarning(staleSince),
  ];
}

function brand() {
  const icon = h("img", {
    src: "/web/icon.svg",
    alt: "",
    width: 24,
    height: 24,
  });
  const name = session.identity?.workspace ?? "Relevo";
  return h("a.brand", { href: href("") }, icon, name);
}

function tabs() {
  const currentName = currentRoute().name;
  const links = Object.entries(TABS).map(([name, label]) => {
    const current = name === currentName && "page";
    return h("a", { href: href(name), "aria-current": current }, label);
  });
  return h("nav", { "aria-label": "Pages" }, links);
}

/** @param {string | null} staleSince */
function tools(staleSince) {
  return h(
    "div.tools",
    {},
    session.identity && connectionStatus(staleSince),
    maySteer() && h("a.button.primary", { href: href("add") }, "Add card"),
    themeButton(),
    session.identity && signOutButton(session.identity),
  );
}

/** @param {string | null} staleSince */
function connectionStatus(staleSince) {
  if (staleSince) {
    return h("span.pulse.is-failed", { role: "status" }, "Stale");
  }
  if (currentRoute().query.at) {
    return h("span.pulse.is-paused", { role: "status" }, "Past");
  }
  return h("span.pulse.is-done", { role: "status" }, "Live");
}

function themeButton() {
  return h("button.quiet.theme", {
    click: switchTheme,
    "aria-label": "Switch between light and dark",
    title: "Light or dark",
  });
}

/** @param {Identity} identity */
function signOutButton({ actor, role }) {
  const title = `${actor}, with the role ${role}`;
  return h("button.quiet", { click: action(signOut), title }, "Sign out");
}

async function signOut() {
  await call("DELETE", "sessions");
  session.token = null;
}

/** @param {string} staleSince */
function staleWarning(staleSince) {
  const text = `The server is not answering. This is how things stood at ${dateTime(staleSince)}. Reconnecting…`;
  return h("p.stale", { role: "alert" }, text);
}

/**
 * The line under every page, which names the zone of its times.
 * @returns {Child}
 */
export function footer() {
  const zone = session.identity?.zone;
  return h(
    "footer",
    {},
    zone && `All times are in ${zone}, the server’s zone.`,
  );
}

/**
 * The notice, if there is one, with a button that dismisses it.
 * @param {Notice | null} notice
 * @returns {Child}
 */
export function toast(notice) {
  if (!notice) {
    return null;
  }
  const tone = notice.isFailure ? "is-failed" : "is-done";
  const dismiss = () => showNotice(null);
  return h(
    `p.toast.${tone}`,
    {},
    h("span", {}, prose(notice.text)),
    h("button.quiet", { click: dismiss, "aria-label": "Dismiss" }, "×"),
  );
}

/**
 * Puts the keyboard and screen readers at the start of the page's content.
 * @returns {void}
 */
export function focusMain() {
  document.querySelector("main")?.focus({ preventScroll: true });
}

/**
 * Applies the theme that the user chose earlier. Without one, the system's applies.
 * @returns {void}
 */
export function restoreTheme() {
  const theme = localStorage.getItem(THEME_KEY);
  if (theme) {
    document.documentElement.dataset.theme = theme;
  }
}

function switchTheme() {
  const current = document.documentElement.dataset.theme ?? systemTheme();
  const next = current === "dark" ? "light" : "dark";
  document.documentElement.dataset.theme = next;
  localStorage.setItem(THEME_KEY, next);
}

function systemTheme() {
  return matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
}
