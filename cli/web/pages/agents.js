// The workspace's agents at `#/agents`, and one of them at `#/agents/NAME`.
//
// An agent's page shows whether its changes have helped: its figures by version, its evals, its
// lessons and the edits of its file.

import { Refusal, get, getCostly } from "../api.js";
import { definitionList } from "../change-parts.js";
import { h } from "../dom.js";
import {
  count,
  dateTime,
  dollars,
  number,
  prose,
  shortened,
} from "../format.js";
import { emptyState, link, pageHead, section, table } from "../parts.js";
import { agentLink, statsTable } from "../stats-parts.js";

const LONGEST_DESCRIPTION = 200;
const MOST_EVENTS = 50;

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function agentsPage({ id }) {
  /** @type {Agent[]} */
  const agents = await get("agents");
  if (!id) {
    return {
      title: "Agents",
      content: [pageHead("Agents"), agentTable(agents)],
    };
  }
  const name = decodeURIComponent(id);
  const agent = agents.find((other) => other.name === name);
  if (!agent) {
    throw new Refusal(404, { message: `There is no agent ${name}` });
  }
  return { title: name, content: await loadAgent(agent) };
}

/** @param {Agent[]} agents */
function agentTable(agents) {
  if (agents.length === 0) {
    return emptyState(
      "No agents yet",
      prose("Each is one Markdown file in `agents/`."),
    );
  }
  const rows = agents.map(({ name, version, lessons, description }) => [
    agentLink(name),
    version,
    number(lessons.length),
    shortened(description, LONGEST_DESCRIPTION),
  ]);
  return table("Agents", ["Agent", "Version", "Lessons", "Job"], rows);
}

/** @param {Agent} agent */
async function loadAgent(agent) {
  const { name, file, version, description, lessons } = agent;
  /** @type {Stats[]} */
  const versions = await getCostly("stats", { by: "version", agent: name });
  const evals = await loadEvents({ kind: "evaluated", text: name });
  const edits = await loadEvents({ kind: "definition_changed", file });
  const ownEvals = evals.events.filter(
    (/** @type {EvalEvent} */ event) => event.subject === name,
  );

  const figures =
    versions.length > 0
      ? statsTable("Version", versions, (group) => group)
      : emptyState(
          "It has not run yet",
          "Its success and cost appear here, by version.",
        );
  const lessonList =
    lessons.length > 0
      ? h(
          "ol.timeline.panel",
          {},
          lessons.toReversed().map((text) => h("li", {}, prose(text))),
        )
      : emptyState(
          "No lessons yet",
          prose(`\`relevo agents note ${name} TEXT\` adds one.`),
        );
  const editList =
    edits.events.length > 0
      ? definitionList(edits.events)
      : emptyState(
          "No edit is on record",
          "Each change to its file appears here.",
        );
  return [
    pageHead(
      name,
      version && h("span.badge", {}, `version ${version}`),
      link("Its cards", "board", { agent: name }),
    ),
    h("p.hint", {}, description),
    section("Success and cost by version", figures),
    section("Evals", evalTable(name, ownEvals), evals.older),
    h(
      "div.pair",
      {},
      section("Lessons", lessonList),
      section("Edits of its file", editList, edits.older),
    ),
  ];
}

/**
 * The latest events that match, and a link to older ones if there may be any.
 * @param {Query} filter
 * @returns {Promise<{events: any[], older: Child}>}
 */
async function loadEvents(filter) {
  /** @type {EventPage} */
  const { events, more, next } = await getCostly("events", {
    ...filter,
    newest_first: true,
    limit: MOST_EVENTS,
  });
  return {
    events,
    older:
      more &&
      h(
        "p.rest",
        {},
        link("Look for older ones", "audit", { ...filter, after: next }),
      ),
  };
}

/**
 * @param {string} name
 * @param {EvalEvent[]} events
 */
function evalTable(name, events) {
  if (events.length === 0) {
    return emptyState(
      "No evals yet",
      prose(`\`relevo eval ${name}\` replays its recorded cases.`),
    );
  }
  const rows = events.flatMap(({ time, version, tallies }) =>
    tallies.map((tally) => [
      dateTime(time),
      version,
      tally.candidate,
      h(tally.fixed ? "span.badge.is-done" : "span", {}, number(tally.fixed)),
      h(tally.broke ? "span.badge.is-failed" : "span", {}, number(tally.broke)),
      number(tally.unchanged),
      count(tally.unsteady + tally.not_judged, "case"),
      tally.usd == null ? "unknown" : dollars(tally.usd),
    ]),
  );
  return table(
    "Evals",
    [
      "When",
      "Version",
      "On",
      "Fixed",
      "Broke",
      "Unchanged",
      "No verdict",
      "Cost",
    ],
    rows,
  );
}
