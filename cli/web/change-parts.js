// How changes to files appear, for a card, a run or a period: each with its diff, and Undo.

import { getCostly, maySteer } from "./api.js";
import { idLink } from "./card-parts.js";
import { h } from "./dom.js";
import { count, dateTime, words } from "./format.js";
import { diffBlock, firstOf } from "./long.js";
import { badge, buttonLink, fileLink, section } from "./parts.js";

const CHANGES_AT_FIRST = 30;

/**
 * Loads the section with what a card and those under it changed, if they changed anything.
 * @param {Card} card
 * @returns {Promise<Child>}
 */
export async function loadChangesOf(card) {
  const subject = { card: String(card.id) };
  /** @type {Changes} */
  const changes = await getCostly("changes", { ...subject, diff: true });
  return (
    hasChanges(changes) &&
    section(["Changed files", undoLink(changes, subject)], changeList(changes))
  );
}

/**
 * @param {Changes} changes
 * @returns {boolean}
 */
export function hasChanges({ files, branches }) {
  return files.length + branches.length > 0;
}

/**
 * A link to the plan for taking these changes back, if any of them still stands.
 * @param {Changes} changes
 * @param {Query} subject
 * @returns {Child}
 */
export function undoLink({ files, branches }, subject) {
  const isStanding =
    files.some((file) => !file.undone_by && !file.by_undo) ||
    branches.some((branch) => branch.merged && !branch.reverted);
  return maySteer() && isStanding && buttonLink("Undo…", "undo", subject);
}

/**
 * @param {Changes} changes
 * @returns {Element}
 */
export function changeList({ files, branches }) {
  const [shown, rest] = firstOf(files, {
    limit: CHANGES_AT_FIRST,
    noun: "change",
  });
  return h(
    "div.panel.folds",
    {},
    branches.map(branchChange),
    shown.map(fileChange),
    rest,
  );
}

/** @param {ChangedFile} file */
function fileChange(file) {
  const key = `${file.event} ${file.path}`;
  const name = file.from ? `${file.from} → ${file.path}` : file.path;
  const standing =
    (file.undone_by && "undone") || (file.by_undo && "by an undo");
  const summary = h(
    "summary",
    {},
    badge(file.change),
    h("span.path", {}, name),
    h("small", {}, standing || describeProof(file)),
  );
  const facts = h(
    "p.hint",
    {},
    dateTime(file.time),
    " · ",
    file.actor,
    file.card != null && [" · ", idLink(file.card)],
    " · ",
    fileLink(file.path),
  );
  return h(
    "details",
    { "data-key": key },
    summary,
    facts,
    file.diff && diffBlock(file.diff, key),
  );
}

/** @param {ChangedFile} file */
function describeProof({ proof, card }) {
  return proof ? `by #${card}` : `during #${card}, maybe by someone else`;
}

/** @param {BranchChanges} changes */
function branchChange({ card, branch, commit, merged, reverted, files, diff }) {
  const standing = reverted ? "reverted" : merged ? "merged" : "committed";
  const summary = h(
    "summary",
    {},
    badge(standing),
    h("span.path", {}, branch),
    h("small", {}, `${count(files.length, "file")} by #${card}`),
  );
  const names = files.map((file) => `${file.change} ${file.path}`).join("\n");
  return h(
    "details",
    { "data-key": commit },
    summary,
    diffBlock(diff ?? names, commit),
  );
}

/**
 * Changes to the settings, agents, flows and tokens.
 * @param {DefinitionEvent[]} events
 * @returns {Element}
 */
export function definitionList(events) {
  const items = events.map((event) => {
    const summary = h(
      "summary",
      {},
      h("span.path", {}, event.path ?? event.name),
      h("small", {}, dateTime(event.saved ?? event.time)),
    );
    const origin = h(
      "p.hint",
      {},
      [words(event.kind), event.author].filter(Boolean).join(" by "),
    );
    return h(
      "details",
      { "data-key": event.seq },
      summary,
      origin,
      event.diff && diffBlock(event.diff, String(event.seq)),
    );
  });
  return h("div.panel.folds", {}, items);
}
