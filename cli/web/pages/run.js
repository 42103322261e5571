// A card and those under it, at `#/runs/ID`.
//
// graph.js shows the order of its steps, and gantt.js their times. A large run is first listed by
// steps.js, and both drawings then have one entry for each group of like steps.

import { get } from "../api.js";
import { allControls, displayState, titleLink } from "../card-parts.js";
import { loadChangesOf } from "../change-parts.js";
import { h } from "../dom.js";
import { cost, count, prose } from "../format.js";
import { ganttChart } from "../gantt.js";
import { graph } from "../graph.js";
import { badge, emptyState, link, pageHead, section } from "../parts.js";
import { collapse, groupLikeSteps, stepList } from "../steps.js";

/** A run of more steps than this is grouped. */
const MOST_STEPS_DRAWN_APART = 24;

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function runPage({ id }) {
  /** @type {[Card, Run, Why]} */
  const [root, run, why] = await Promise.all([
    get(`cards/${id}`),
    get(`cards/${id}/run`),
    get(`cards/${id}/why`),
  ]);
  return {
    title: `Run #${root.id}`,
    content: [
      heading(root, run),
      cause(root, run, why),
      diagrams(root, run),
      await loadChangesOf(root),
    ],
  };
}

/**
 * @param {Card} root
 * @param {Run} run
 */
function heading(root, { cards, size }) {
  const facts = [
    // The size includes the root itself.
    count(size - 1, "card"),
    size > cards.length &&
      `${cards.length} are shown, those in trouble among them`,
    root.total_usage && `cost: ${cost(root.total_usage)}`,
  ];
  return pageHead(
    [h("span.id", {}, `Run #${root.id}`), " ", titleLink(root)],
    badge(displayState(root)),
    h("span.hint", {}, facts.filter(Boolean).join(" · ")),
    root.parent != null && link("The run above", `runs/${root.parent}`),
    allControls(root),
  );
}

/**
 * Why a run has failed or stands still: what went wrong at the bottom of the chain.
 * @param {Card} root
 * @param {Run} run
 * @param {Why} why
 */
function cause(root, { cards }, why) {
  const last = why.chain?.at(-1) ?? why;
  const isInTrouble =
    ["failed", "blocked", "cancelled"].includes(last.state) || root.stuck;
  if (!isInTrouble || !last.reason) {
    return null;
  }
  const others = cards.filter(
    (card) =>
      card.state === "failed" &&
      card.id !== last.id &&
      card.reason?.code !== "child_failed",
  );
  return h(
    `div.need.panel.is-${last.state}`,
    {},
    h(
      "p",
      {},
      h(
        "strong",
        {},
        link(`#${last.id} ${last.title}`, `cards/${last.id}`),
        ` is ${last.state}`,
      ),
    ),
    h("p.says", {}, prose(last.reason.message)),
    others.length > 0 &&
      h("p.hint", {}, `${count(others.length, "other step")} failed too.`),
  );
}

/**
 * @param {Card} root
 * @param {Run} run
 */
function diagrams(root, { cards, attempts }) {
  // A flow's own card only holds its steps, while any other root does work of its own.
  const steps = cards.filter((card) => card.id !== root.id || !card.steps);
  if (steps.length === 0) {
    return emptyState("No steps yet", "They appear once the run starts.");
  }
  if (steps.length <= MOST_STEPS_DRAWN_APART) {
    return [
      section("Graph", graph(steps)),
      section("Timeline", ganttChart(steps, attempts)),
    ];
  }
  const groups = groupLikeSteps(steps);
  const collapsed = collapse(groups);
  return [
    section("Steps", stepList(groups)),
    section("Graph", graph(collapsed.cards)),
    section(
      "Timeline",
      ganttChart(collapsed.cards, attempts, (id) => collapsed.standIn.get(id)),
    ),
  ];
}
