// The form that edits a card, at `#/edit/ID`.
//
// Only the fields that the user has changed are sent, so the others stay exactly as they are.

import { action } from "../actions.js";
import { href } from "../address.js";
import { call, get, maySteer, post } from "../api.js";
import { hasEnded } from "../card-parts.js";
import { h } from "../dom.js";
import { forgetDraft } from "../drafts.js";
import { prose } from "../format.js";
import { fieldValue, isEdited, textControl } from "../forms.js";
import { emptyState, field } from "../parts.js";

const AS_CODE = { class: "code", spellcheck: "false", autocapitalize: "off" };

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function editPage({ id }) {
  /** @type {Card} */
  const card = await get(`cards/${id}`);
  const title = `Edit #${card.id}`;
  if (!maySteer()) {
    const advice = "Editing a card needs the role owner.";
    return { title, content: emptyState("This token can only read", advice) };
  }
  // A draft lapses once the card has been edited elsewhere, so that it cannot undo that.
  const draft = `edit ${card.uuid} ${JSON.stringify(textsOf(card))}`;
  const form = h(
    "form.panel.padded.stack",
    {
      submit: action((values) => save(card, values)),
      "data-draft": draft,
    },
    card.reason && h("p.hint.says", {}, prose(card.reason.message)),
    fields(card),
    buttons(card),
  );
  return {
    title,
    isLive: false,
    content: h("div.narrow", {}, h("h1", {}, title), form),
  };
}

/**
 * @param {Card} card
 * @returns {FormValues}
 */
function textsOf(card) {
  const outputs = card.outputs.map((file) =>
    typeof file === "string" ? file : file.path,
  );
  return {
    title: card.title,
    run: card.run ?? "",
    agent: card.agent ?? "",
    body: card.body ?? "",
    inputs: card.inputs.join("\n"),
    outputs: outputs.join("\n"),
    check: card.check ?? "",
    timeout: card.timeout ?? "",
    queue: card.queue ?? "",
    review: card.review ?? "",
    after: card.after.join("\n"),
    labels: card.labels.join("\n"),
    priority: String(card.priority),
  };
}

/** @param {Card} card */
function fields(card) {
  const texts = textsOf(card);
  /** @type {(label: string, name: string, attributes?: object) => Element} */
  const control = (label, name, attributes) =>
    field(label, textControl(name, texts[name], attributes));
  return [
    control("Title", "title", { required: true }),
    card.run &&
      control("Command", "run", { ...AS_CODE, rows: 4, required: true }),
    card.agent && control("Agent", "agent", { required: true }),
    card.queue && control("Queue", "queue", { required: true }),
    control("Details", "body", { rows: 4 }),
    h(
      "div.pair",
      {},
      control("Inputs, one a line", "inputs", { rows: 2 }),
      control("Outputs, one a line", "outputs", { rows: 2 }),
      control("After, one a line", "after", { rows: 2 }),
      control("Labels, one a line", "labels", { rows: 2 }),
      control("Review", "review"),
      control("Priority", "priority", { type: "number" }),
      control("Check", "check", AS_CODE),
      control("Timeout", "timeout", { placeholder: "90s, or 2h" }),
    ),
  ];
}

function discard() {
  forgetDraft(
    /** @type {HTMLFormElement} */ (document.querySelector("main form")),
  );
}

/** @param {Card} card */
function buttons(card) {
  const mayRetry = hasEnded(card) && card.state !== "done";
  return h(
    "div.controls",
    {},
    mayRetry &&
      h("button.primary", { name: "retry", value: "yes" }, "Save and retry"),
    h(mayRetry ? "button" : "button.primary", {}, "Save"),
    h(
      "a.button",
      { href: href(`cards/${card.id}`), click: discard },
      "Discard",
    ),
  );
}

/**
 * @param {Card} card
 * @param {FormValues} values
 */
async function save(card, { retry, ...typed }) {
  const texts = textsOf(card);
  const changes = Object.entries(typed)
    .filter(([name, text]) => isEdited(text, texts[name]))
    .map(([name, text]) => [name, text.trim() ? fieldValue(name, text) : null]);
  if (changes.length > 0) {
    await call("PATCH", `cards/${card.id}`, {
      body: Object.fromEntries(changes),
    });
  }
  if (retry) {
    await post(`cards/${card.id}/retry`, { attempt: card.attempts });
  }
  location.hash = href(`cards/${card.id}`);
  return retry ? `Saved #${card.id}, and it runs again` : `Saved #${card.id}`;
}
