// A card and those under it, at `#/runs/ID`.
//
// The same steps are drawn twice: graph.js shows their order, and gantt.js their times.

import { get } from "../api.js";
import { allControls, displayState, titleLink } from "../card-parts.js";
import { h } from "../dom.js";
import { cost, count } from "../format.js";
import { ganttChart } from "../gantt.js";
import { graph } from "../graph.js";
import { badge, emptyState, link, pageHead, section } from "../parts.js";

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function runPage({ id }) {
  /** @type {[Card, Run]} */
  const [root, run] = await Promise.all([
    get(`cards/${id}`),
    get(`cards/${id}/run`),
  ]);
  return {
    title: `Run #${root.id}`,
    content: [heading(root, run), diagrams(root, run)],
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
    size > cards.length && `the first ${cards.length} are shown`,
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
 * @param {Card} root
 * @param {Run} run
 */
function diagrams(root, { cards, attempts }) {
  // A flow's own card only holds its steps, while any other root does work of its own.
  const steps = cards.filter((card) => card.id !== root.id || !card.steps);
  if (steps.length === 0) {
    return emptyState("No steps yet", "They appear once the run starts.");
  }
  return [
    section("Graph", graph(steps)),
    section("Over time", ganttChart(steps, attempts)),
  ];
}
