// The workspace's flows at `#/flows`, and one of them with its runs at `#/flows/NAME`.
//
// Each has a panel with its schedule and its last run. If its file is sound and the user
// may steer, the panel ends in a form that starts a run; a broken one shows its error.

import { action } from "../actions.js";
import { href } from "../address.js";
import { Refusal, get, getCostly, maySteer, post } from "../api.js";
import { h } from "../dom.js";
import { dateTime, prose, timeAgo, withHint } from "../format.js";
import { isEdited, textControl } from "../forms.js";
import {
  badge,
  definitions,
  emptyState,
  field,
  link,
  pageHead,
  section,
} from "../parts.js";
import { runHistory } from "../run-history.js";

/** A control named like a property of its form, such as `reset`, would hide that property. */
const PARAM_PREFIX = "param:";

const FIRST_FLOW_ADVICE =
  "Each is one Markdown file in `flows/`. `relevo init --example weekly-article` writes one to start from.";

/**
 * Loads the page.
 * @param {Route} route With `before` in its query, a flow's page shows older runs.
 * @returns {Promise<Page>}
 */
export async function flowsPage({ id, query }) {
  /** @type {[Flow[], {paused: boolean}]} */
  const [flows, board] = await Promise.all([
    get("flows"),
    get("columns", { limit: 1 }),
  ]);
  const banner =
    board.paused &&
    h(
      "p.banner.is-paused",
      {},
      "The whole board is paused, so no flow does any work.",
    );
  if (!id) {
    return {
      title: "Flows",
      content: [pageHead("Flows and schedules"), banner, flowGrid(flows)],
    };
  }

  const name = decodeURIComponent(id);
  const flow = flows.find((other) => other.name === name);
  /** @type {CardPage} */
  const runs = await getCostly(`flows/${id}/runs`, { before: query.before });
  if (!flow && runs.cards.length === 0) {
    throw new Refusal(404, { message: `There is no flow ${name}` });
  }
  const definition = flow
    ? flowPanel(flow)
    : emptyState("Its file is gone", "Its runs stay on record.");
  const body = h(
    "div.split",
    {},
    runHistory(`flows/${id}`, runs),
    section("The flow", definition),
  );
  return { title: name, content: [pageHead(name), banner, body] };
}

/** @param {Flow[]} flows */
function flowGrid(flows) {
  if (flows.length === 0) {
    return emptyState("No flows yet", prose(FIRST_FLOW_ADVICE));
  }
  return h("div.grid", {}, flows.map(flowPanel));
}

/** @param {Flow} flow */
function flowPanel(flow) {
  return h(
    `article.panel.padded.stack.flow${flow.paused ? ".is-paused" : ""}`,
    { "data-key": flow.file, "aria-label": flow.name },
    h(
      "div.heading",
      {},
      h("h2", {}, link(flow.name, `flows/${encodeURIComponent(flow.name)}`)),
      statusBadge(flow),
    ),
    flow.description && h("p.hint", {}, flow.description),
    errorMessage(flow),
    factList(flow),
    maySteer() && !flow.error && startForm(flow),
  );
}

/** @param {Flow} flow */
function statusBadge(flow) {
  if (flow.error) {
    return badge("broken");
  }
  if (flow.paused) {
    return badge("paused");
  }
  return flow.enabled ? null : badge("off");
}

/** @param {Flow} flow */
function errorMessage({ error, file }) {
  if (!error) {
    return null;
  }
  const place = h("code", {}, error.place ?? file);
  return h("p.says", {}, place, " ", prose(withHint(error)));
}

/** @param {Flow} flow */
function factList(flow) {
  // If the last run went well, it is the last success too.
  const earlierSuccess = flow.last_state !== "done" && flow.last_success;
  const facts = definitions({
    Steps: flow.steps.join(" · "),
    Schedule: flow.schedule && [
      h("code", {}, flow.schedule),
      flow.timezone && ` ${flow.timezone}`,
    ],
    Next: flow.paused
      ? "Nothing starts until you resume it."
      : flow.next.length > 0 && nextTimes(flow),
    Watches: flow.watch && h("code", {}, flow.watch),
    Plan: flow.tasks && h("code", {}, flow.tasks),
    "Last run": lastRun(flow),
    "Last success": earlierSuccess && timeAgo(earlierSuccess),
  });
  return h("dl.rows", {}, facts);
}

/** @param {Flow} flow */
function nextTimes(flow) {
  return flow.next.map((time, index) => {
    const countdown = index === 0 && h("small", {}, " ", timeAgo(time));
    return h("div", {}, dateTime(time), countdown);
  });
}

/** @param {Flow} flow */
function lastRun(flow) {
  if (!flow.last_run) {
    return "Never";
  }
  const runLink = link(timeAgo(flow.last_run), `runs/${flow.last_card}`);
  return [runLink, " ", badge(flow.last_state ?? "")];
}

/** @param {Flow} flow */
function startForm(flow) {
  const submit = action((values) => startRun(flow, values));
  const controls = h(
    "div.controls",
    {},
    h(flow.paused ? "button" : "button.primary", {}, "Start a run"),
    pauseButton(flow),
    link("Its cards", "board", { flow: flow.name }),
  );
  return h(
    "form.stack",
    { submit, "data-draft": `start ${flow.name}` },
    parameterFields(flow),
    controls,
  );
}

/** @param {Flow} flow */
function parameterFields(flow) {
  const defaults = { ...flow.params };
  if (flow.watch) {
    // No watched file starts this run, so the user has to name one.
    defaults.item = null;
  }
  return Object.entries(defaults).map(([name, value]) => {
    const input = textControl(PARAM_PREFIX + name, value ?? "", {
      required: value === null,
    });
    return field(name, input);
  });
}

/**
 * @param {Flow} flow
 * @param {FormValues} values
 */
async function startRun(flow, values) {
  // A default that is left as it is stays with the server, which has it exactly.
  const given = Object.entries(values)
    .map(([control, text]) => [control.slice(PARAM_PREFIX.length), text])
    .filter(([name, text]) => {
      const original = flow.params[name];
      return original == null || isEdited(text, original);
    });
  const params = Object.fromEntries(given);
  const path = `flows/${encodeURIComponent(flow.name)}/runs`;
  /** @type {Card} */
  const card = await post(path, { params });
  location.hash = href(`runs/${card.id}`);
}

/** @param {Flow} flow */
function pauseButton({ name, paused }) {
  const click = action(() => post(paused ? "resume" : "pause", { flow: name }));
  return h("button", { type: "button", click }, paused ? "Resume" : "Pause");
}
