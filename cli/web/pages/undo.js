// The plan for taking changes back, at `#/undo?card=ID` or `#/undo?since=TIME`.
//
// The plan is made again when the user confirms it. If it is no longer the one that they saw,
// nothing is done, and the page shows the new one.

import { action } from "../actions.js";
import { href } from "../address.js";
import { Refusal, maySteer, post } from "../api.js";
import { idLink } from "../card-parts.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { firstOf } from "../long.js";
import { emptyState, link, pageHead, section, table } from "../parts.js";

const ROWS_AT_FIRST = 100;
const CARDS_AT_FIRST = 10;

/**
 * What an undo does to a path, by its word for that.
 * @type {Record<string, string>}
 */
const STEP_WORDS = {
  added: "Bring back",
  changed: "Restore",
  moved: "Move back",
  deleted: "Remove",
};

/**
 * Loads the page.
 * @param {Route} route
 * @returns {Promise<Page>}
 */
export async function undoPage({ query }) {
  const title = query.card
    ? `Undo #${query.card}`
    : `Undo the changes since ${query.since}`;
  if (!maySteer()) {
    return {
      title,
      content: emptyState(
        "This token can only read",
        "An undo needs the role owner.",
      ),
    };
  }
  const subject = {
    card: query.card,
    since: query.since,
    doubtful: query.doubtful === "yes",
  };
  const plan = await planFor(subject);
  const includeLink = link("Take these back too", "undo", {
    ...query,
    doubtful: "yes",
  });
  return {
    title,
    isLive: false,
    content: [
      pageHead(title),
      planSection(subject, plan),
      plan.doubtful.length > 0 &&
        section(
          ["Left, since another may have changed them", includeLink],
          causeTable(plan.doubtful, "doubtful"),
        ),
      plan.left.length > 0 &&
        section("Cannot be taken back", causeTable(plan.left, "left")),
      cardsNote("Nothing is on record of", plan.unrecorded),
      cardsNote("These stay on their own branches:", plan.on_branches),
    ],
  };
}

/**
 * @param {Query} subject
 * @returns {Promise<UndoPlan>}
 */
function planFor(subject) {
  return post("undos", { ...subject, dry_run: true });
}

/**
 * @param {Query} subject
 * @param {UndoPlan} plan
 */
function planSection(subject, plan) {
  const rows = [
    ...plan.reverts.map(({ card, branch }) => [
      "Revert",
      h("span.path", {}, branch),
      ["the merge of ", idLink(card)],
    ]),
    ...plan.steps.map((step) => [
      STEP_WORDS[step.change],
      h("span.path", {}, step.path),
      remarkOn(step),
    ]),
  ];
  if (rows.length === 0) {
    return emptyState(
      "There is nothing to take back",
      "It has been undone already, or changed nothing.",
    );
  }
  const [shown, rest] = firstOf(rows, { limit: ROWS_AT_FIRST, noun: "step" });
  const click = action(() => carryOut(subject, plan));
  const button = h(
    "button.primary",
    { click },
    `Undo ${count(rows.length, "change")}`,
  );
  return section(
    ["The plan", button],
    table("The plan", ["Step", "File", "Remark"], shown),
    rest,
  );
}

/** @param {UndoStep} step */
function remarkOn({ from, merged, proven }) {
  const remarks = [
    from && `from ${from}`,
    merged && "keeps a later edit",
    !proven && "a person could have made this change",
  ];
  return remarks.filter(Boolean).join("; ");
}

/**
 * @param {Query} subject
 * @param {UndoPlan} seen
 */
async function carryOut(subject, seen) {
  if (JSON.stringify(await planFor(subject)) !== JSON.stringify(seen)) {
    throw new Refusal(409, {
      message:
        "The plan has changed, so nothing was done. Here is the new one.",
    });
  }
  /** @type {UndoPlan} */
  const done = await post("undos", subject);
  location.hash = subject.card
    ? href(`cards/${subject.card}`)
    : href("changes", { since: subject.since });
  const reverts =
    done.reverts.length > 0 && `${count(done.reverts.length, "revert")} queued`;
  const left =
    done.left.length > 0 && `${count(done.left.length, "file")} left as found`;
  return [`Took back ${count(done.steps.length, "change")}`, reverts, left]
    .filter(Boolean)
    .join("; ");
}

/**
 * @param {{path: string, cause: string}[]} files
 * @param {string} name
 */
function causeTable(files, name) {
  const [shown, rest] = firstOf(files, {
    limit: ROWS_AT_FIRST,
    noun: "file",
    name,
  });
  const rows = shown.map(({ path, cause }) => [
    h("span.path", {}, path),
    cause,
  ]);
  return [table("Files left alone", ["File", "Why"], rows), rest];
}

/**
 * @param {string} text
 * @param {number[]} cards
 */
function cardsNote(text, cards) {
  const [shown, rest] = firstOf(cards, {
    limit: CARDS_AT_FIRST,
    noun: "card",
    name: text,
  });
  return (
    cards.length > 0 && [
      h(
        "p.rest",
        {},
        text,
        shown.map((id) => [" ", idLink(id)]),
      ),
      rest,
    ]
  );
}
