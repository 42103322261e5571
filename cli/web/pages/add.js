// The form that adds a card, at `#/add`.
//
// Each control is named after the card's field that it fills, so the form's values are
// posted almost as they are. The choice of who does the card is kept in the address.

import { action } from "../actions.js";
import { href, replaceAddress } from "../address.js";
import { get, maySteer, post } from "../api.js";
import { h } from "../dom.js";
import { fieldValue } from "../forms.js";
import { emptyState, field } from "../parts.js";

const TITLE = "Add a card";

/** The label of each kind of assignee, by the card's field that names it. */
const ASSIGNEE_KINDS = {
  agent: "An agent",
  run: "A command",
  person: "You",
  queue: "An outside worker",
};

/**
 * Loads the page.
 * @param {Route} route `by` in its query is the chosen kind of assignee.
 * @returns {Promise<Page>}
 */
export async function addPage({ query }) {
  if (!maySteer()) {
    const advice = "Adding a card needs the role owner.";
    return {
      title: TITLE,
      content: emptyState("This token can only read", advice),
    };
  }
  /** @type {{name: string}[]} */
  const agents = await get("agents");
  const agentNames = agents.map((agent) => agent.name);
  const chosenKind = query.by ?? (agents.length ? "agent" : "run");
  const form = h(
    "form.panel.padded.stack",
    { submit: action(addCard), "data-draft": "add" },
    field("Title", h("input", { name: "title", required: true })),
    assigneeChoice(chosenKind),
    assigneeFields(chosenKind, agentNames),
    field("Details", h("textarea", { name: "body", rows: 4 })),
    fileFields(),
    h("details", {}, h("summary", {}, "More"), rareFields()),
    h("div", {}, h("button.primary", {}, "Add the card")),
  );
  return {
    title: TITLE,
    isLive: false,
    content: h("div.narrow", {}, h("h1", {}, TITLE), form),
  };
}

/** @param {FormValues} values */
async function addCard(values) {
  /** @type {Record<string, string | string[]>} */
  const fields = {};
  for (const [name, value] of Object.entries(values)) {
    // `by` only chooses among the form's controls, and is no field of a card.
    if (name !== "by" && value.trim()) {
      fields[name] = fieldValue(name, value);
    }
  }
  /** @type {Card} */
  const card = await post("cards", fields);
  location.hash = href(`cards/${card.id}`);
}

/** @param {string} chosenKind */
function assigneeChoice(chosenKind) {
  const choices = Object.entries(ASSIGNEE_KINDS).map(([kind, label]) => {
    const radio = h("input", {
      type: "radio",
      name: "by",
      value: kind,
      checked: kind === chosenKind,
      change: () => replaceAddress("add", { by: kind }),
    });
    return h("label", {}, radio, ` ${label}`);
  });
  return h("fieldset", {}, h("legend", {}, "Who does it"), choices);
}

/**
 * The fields of the kinds that are not chosen stay in the page, so that they keep what
 * was typed. They are disabled, so the form neither requires nor sends them.
 * @param {string} chosenKind
 * @param {string[]} agentNames
 */
function assigneeFields(chosenKind, agentNames) {
  const fieldsByKind = {
    agent: agentField(agentNames),
    run: commandField(),
    person: h("input", { type: "hidden", name: "person", value: "true" }),
    queue: field(
      "Queue",
      h("input", { name: "queue", placeholder: "default" }),
    ),
  };
  return Object.entries(fieldsByKind).map(([kind, kindField]) => {
    const isUnused = kind !== chosenKind;
    return h(
      "fieldset.doer",
      { hidden: isUnused, disabled: isUnused },
      kindField,
    );
  });
}

/** @param {string[]} names */
function agentField(names) {
  const options = names.map((name) => h("option", { value: name }, name));
  const select = h("select", { name: "agent", required: true }, options);
  const help = names.length
    ? undefined
    : "There are none yet; each is a Markdown file in agents/.";
  return field("Agent", select, help);
}

function commandField() {
  const input = h("textarea.code", {
    name: "run",
    required: true,
    rows: 2,
    spellcheck: "false",
    autocapitalize: "off",
  });
  return field("Command", input, "Run by sh in the workspace.");
}

function fileFields() {
  return h(
    "div.pair",
    {},
    field("Inputs", listInput("inputs"), "Files that it reads, one a line."),
    field(
      "Outputs",
      listInput("outputs"),
      "Files that it must write, one a line.",
    ),
  );
}

function rareFields() {
  const check = h("input.code", { name: "check" });
  const review = h("input", {
    name: "review",
    placeholder: "human, or an agent",
  });
  const notBefore = h("input", {
    name: "at",
    placeholder: "2h, or 08:00",
  });
  const priority = h("input", {
    name: "priority",
    type: "number",
    placeholder: "0",
  });
  return h(
    "div.pair",
    {},
    field("Check", check, "A command that must exit 0."),
    field("Review", review),
    field("After", listInput("after"), "Cards like #3, or keys, one a line."),
    field("Labels", listInput("labels"), "One a line."),
    field("Not before", notBefore),
    field("Priority", priority),
  );
}

/** @param {string} name */
function listInput(name) {
  return h("textarea", { name, rows: 2 });
}
