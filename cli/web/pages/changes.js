// What changed in a period, at `#/changes`: the files, and the settings, agents and flows.

import { getCostly } from "../api.js";
import {
  changeList,
  definitionList,
  hasChanges,
  undoLink,
} from "../change-parts.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { emptyState, pageHead, periodChoice, section } from "../parts.js";

/**
 * Loads the page.
 * @param {Route} route `since` in its query is the period.
 * @returns {Promise<Page>}
 */
export async function changesPage({ query: { since = "24h" } }) {
  /** @type {Changes} */
  const changes = await getCostly("changes", { since, diff: true });
  const { definitions, unrecorded } = changes;
  const files = hasChanges(changes)
    ? changeList(changes)
    : emptyState(
        "No change is on record",
        "What agents add, change, move and delete appears here.",
      );
  const caveat = `${count(unrecorded.length, "card")} ran with no record of changes. A command needs record: true.`;
  return {
    title: "Changes",
    content: [
      pageHead("Changes", periodChoice("changes", since)),
      section(
        ["Files", undoLink(changes, { since })],
        files,
        unrecorded.length > 0 && h("p.rest", {}, caveat),
      ),
      definitions.length > 0 &&
        section(
          "Settings, agents, flows and tokens",
          definitionList(definitions),
        ),
    ],
  };
}
