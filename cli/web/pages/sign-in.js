// The form for a token, which stands in for every page while the browser has none.
//
// It tries the token on the server, and keeps it only if that works.

import { action } from "../actions.js";
import { Refusal, get, session } from "../api.js";
import { h } from "../dom.js";
import { prose } from "../format.js";
import { field } from "../parts.js";

const INSTRUCTIONS =
  "On the server’s machine, `relevo open` signs this browser in. Elsewhere, paste a token from `relevo tokens create`.";

/**
 * Builds the page, which needs nothing from the server.
 * @returns {Page}
 */
export function signInPage() {
  const tokenInput = h("input", {
    name: "token",
    type: "password",
    required: true,
    autocomplete: "off",
  });
  const form = h(
    "form.panel.padded.stack",
    { submit: action(signIn) },
    h("p", {}, prose(INSTRUCTIONS)),
    field("Token", tokenInput),
    h("div", {}, h("button.primary", {}, "Sign in")),
  );
  return {
    title: "Sign in",
    content: h("div.narrow", {}, h("h1", {}, "Sign in"), form),
  };
}

/** @param {FormValues} values */
async function signIn(values) {
  const token = values.token.trim();
  // `fetch` throws on some characters in a header, which would look like a silent server.
  if (!/^\w+$/.test(token)) {
    throw new Refusal(400, { message: "A token has only letters and digits" });
  }
  session.token = token;
  try {
    session.identity = await get("whoami");
  } catch (error) {
    session.token = null;
    throw error;
  }
}
