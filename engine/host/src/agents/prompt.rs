//! The prompt: the profile, the card, and what this attempt should know of the ones before it.
//!
//! It is a list of parts in Markdown, and one that has nothing to say is left out. What it says of
//! the card comes from the plan's card file, so that a replay can give it the card as it then was.

use relevo_core::internal::{Plan, Purpose, Step};
use relevo_definitions::agents::Agent;
use relevo_harness::{HarnessKind, Style};
use serde_json::Value;

/// What a harness that is down is asked, to see whether it is back.
pub const PROBE_PROMPT: &str =
    "This is a check that you can be reached. Reply with the one word: ok\n";

/// It stands before the whole prompt, which can then also serve in a replay that has no session.
pub const RESUMING: &str = "You have worked on this card before. Go on from where you stopped. \
    Here it is again, with any answers and reasons that are new.\n\n";

/// How the one line begins that tells a step the numbers of its card and of its run.
pub const OWN_NUMBER: &str = "This is card";

const UNATTENDED: &str = "You are running unattended. \
    There is nobody to ask: a question in your reply is read by no one.";
const REPORTING: [&str; 2] = [
    "- First call `milestone`, saying what you will do and with which tool. \
     Call it again as you make progress.",
    "- End with exactly one of these, and then stop:",
];
const ENDINGS: [&str; 2] = [
    "  - `complete`, with a short summary, once the work is done. \
     The engine then checks your outputs.",
    "  - `skip`, if there was nothing to do.",
];
const VERDICTS: [&str; 2] = [
    "  - `approve`, if the result does what its card asked.",
    "  - `reject`, saying exactly what must change. \
     Do not change the files yourself: that voids an approval.",
];
const WAYS_OUT: [&str; 2] = [
    "  - `fail`, saying why, if it cannot be done.",
    "  - `ask`, if only a person can unblock you. You are started again with the answer.",
];
const DIRECTING: &str = "Give each child a `key`, and the `inputs` and `outputs` that it works on. \
    Children start once you have stopped, so add them and stop without waiting; \
    you are started afresh when they end. Call `complete` when no more are needed.";

/// What the engine has chosen for this attempt to see.
pub struct Surroundings<'a> {
    /// The card's body, read just now if it is in a file.
    pub body: Option<&'a str>,
    /// The part about its skills.
    pub skills: String,
    /// What is recalled for it, or `None` if it has no shared memory.
    pub memory: Option<&'a str>,
    /// Whom it may give work to.
    pub spawns: Vec<String>,
}

/// The whole prompt for one attempt of an agent on this kind of harness.
pub fn prompt(agent: &Agent, kind: HarnessKind, plan: &Plan, around: Surroundings) -> String {
    let style = kind.style();
    let mut prompt = Parts::default();
    prompt.add(agent.instructions.clone());
    prompt.add(around.skills);
    if let Some(recalled) = around.memory {
        prompt.add(shared_memory(style, recalled));
    }
    prompt.add(format!("# Your card: {}", plan.fields.title));
    if let Some(body) = around.body {
        prompt.add(body.trim().to_owned());
    }
    add_files(&mut prompt, plan, style);
    add_place(&mut prompt, plan, style);
    add_history(&mut prompt, &plan.card_file);
    let rules = rules(plan, style, &around.spawns);
    prompt.add(format!("## How to work\n\n{UNATTENDED}\n{rules}"));
    prompt.0.join("\n\n") + "\n"
}

/// A prompt that is being written.
#[derive(Default)]
struct Parts(Vec<String>);

impl Parts {
    fn add(&mut self, part: String) {
        if !part.is_empty() {
            self.0.push(part);
        }
    }

    /// A heading and a bullet for each of the items, unless there are none.
    fn add_list(&mut self, title: &str, items: &Value, in_words: fn(&Value) -> String) {
        let mut bullets = Vec::new();
        for item in elements(items) {
            bullets.push(format!("- {}", in_words(item).replace('\n', "\n  ")));
        }
        if !bullets.is_empty() {
            self.add(format!("## {title}\n\n{}", bullets.join("\n")));
        }
    }

    /// The same for items that are text.
    fn add_names(&mut self, title: &str, names: &Value) {
        self.add_list(title, names, |name| text(name).to_owned());
    }
}

fn shared_memory(style: Style, recalled: &str) -> String {
    let how = match style {
        Style::BareModel => "",
        Style::Script => {
            " `relevo memory load --task TEXT` finds more, and \
             `relevo memory save decision|learning|research|question TEXT` \
             adds what later work needs."
        }
        Style::Client => " `memory_load` finds more, and `memory_save` adds what later work needs.",
    };
    let section = format!(
        "## Shared memory\n\n\
         What the others here have settled and found. Keep to its decisions.{how}\n\n\
         {recalled}"
    );
    section.trim_end().to_owned()
}

/// What it reads and writes, and what its outputs are held to.
fn add_files(prompt: &mut Parts, plan: &Plan, style: Style) {
    let card = &plan.card_file;
    if let Some(reviewed) = card.get("under_review") {
        add_review(prompt, reviewed);
    } else if style != Style::BareModel {
        // A bare model has no files: its inputs are pasted in, and its reply is its output.
        prompt.add_names("Read these inputs", &card["inputs"]);
        prompt.add_names("Write these outputs", &card["outputs"]);
    }
    prompt.add_names("Your outputs must be made from", &card["derives_from"]);
    if let Some(schema) = &plan.fields.result {
        let how = match style {
            Style::BareModel => "Your reply must be JSON that fits this schema",
            Style::Script => {
                "Hand in, with `complete --result JSON`, a value that fits this schema"
            }
            Style::Client => "Give `complete` a `result` that fits this schema",
        };
        prompt.add(format!("## {how}\n\n    {schema}"));
    }
    if let Some(check) = &plan.fields.check {
        let check = check.replace('\n', "\n    ");
        prompt.add(format!("## This must then exit 0\n\n    {check}"));
    }
}

fn add_review(prompt: &mut Parts, reviewed: &Value) {
    let title = text(&reviewed["title"]);
    let body = text(&reviewed["body"]);
    prompt.add(format!("## The card under review: {title}\n\n{body}"));
    prompt.add_names("It was given", &reviewed["inputs"]);
    prompt.add_names("It wrote", &reviewed["outputs"]);
    if !reviewed["result"].is_null() {
        prompt.add(format!("## Its result\n\n    {}", reviewed["result"]));
    }
    if let Some(summary) = reviewed["summary"].as_str() {
        prompt.add(format!(
            "## Its own summary, which you should check\n\n{summary}"
        ));
    }
}

/// Where it stands among the branches and among the cards.
fn add_place(prompt: &mut Parts, plan: &Plan, style: Style) {
    let card = &plan.card_file;
    if let Some(worktree) = plan
        .worktree
        .as_ref()
        .filter(|tree| tree.purpose == Purpose::Work)
    {
        prompt.add(format!(
            "You work in a git worktree of your own, on the branch {}. \
             What you leave there is committed for you.",
            worktree.branch
        ));
    }
    if plan.confinement.holds(Step::Work) && style != Style::BareModel {
        prompt.add(
            "Outside your folder the disk is read-only, as are the settings in it. \
             If that stops the work, say which path you need."
                .to_owned(),
        );
    }
    prompt.add_names("Branches of the cards before this one", &card["branches"]);
    if let Some(parent) = card["parent"].as_u64()
        && style != Style::BareModel
    {
        prompt.add(format!(
            "{OWN_NUMBER} {}. A `note` on card {parent}, above it, \
             is seen by the cards beside it that start later.",
            card["id"]
        ));
    }
}

fn add_history(prompt: &mut Parts, card: &Value) {
    prompt.add_list(
        "Why earlier attempts failed",
        &card["earlier_failures"],
        failure,
    );
    prompt.add_names(
        "Files that a failed attempt may have left half edited",
        &card["edited_in_place"],
    );
    prompt.add_list(
        "Files that a failed attempt edited, which have been put back as they were",
        &card["changed_by_failed_attempt"],
        put_back,
    );
    prompt.add_list("Answers to your questions", &card["answers"], answer);
    prompt.add_list("Notes", &card["notes"], note);
    prompt.add_list(
        "What was decided about the work around yours",
        &card["decisions"],
        decision,
    );
    prompt.add_list(
        "You were woken because of these children",
        &card["ended_children"],
        child,
    );
    prompt.add_list("Your other children", &card["other_children"], child);
}

fn put_back(file: &Value) -> String {
    let path = text(&file["path"]);
    match file["failed_copy"].as_str() {
        Some(copy) => format!("{path} (what that attempt left is in {copy})"),
        None => path.to_owned(),
    }
}

fn failure(failure: &Value) -> String {
    let code = text(&failure["reason"]["code"]);
    let message = text(&failure["reason"]["message"]);
    format!("attempt {}, {code}: {message}", failure["attempt"])
}

fn answer(exchange: &Value) -> String {
    let question = text(&exchange["question"]);
    format!("{question}\nAnswer: {}", text(&exchange["answer"]))
}

fn note(note: &Value) -> String {
    format!("{}: {}", text(&note["actor"]), text(&note["text"]))
}

fn decision(decision: &Value) -> String {
    let card = format!("card {} ({})", decision["card"], text(&decision["title"]));
    let (actor, words) = (text(&decision["actor"]), text(&decision["text"]));
    match text(&decision["kind"]) {
        "answer" => format!(
            "{card} asked: {}\n{actor} answered: {words}",
            text(&decision["question"])
        ),
        "rejection" => format!("{actor} rejected a result of {card}: {words}"),
        _ => format!("{actor} noted on {card}: {words}"),
    }
}

fn child(child: &Value) -> String {
    let name = child["key"].as_str().unwrap_or(text(&child["title"]));
    let state = if child["outcome"] == "skipped" {
        "skipped"
    } else if child["stuck"] == true {
        "stuck"
    } else {
        text(&child["state"])
    };
    let said = child["summary"]
        .as_str()
        .unwrap_or(text(&child["reason"]["message"]));
    let mut words = format!("card {} ({name}) is {state}: {said}", child["id"]);
    if !child["result"].is_null() {
        words += &format!("\nits result is {}", child["result"]);
    }
    // An output that is only declared, and was not recorded, is a bare path.
    for file in elements(&child["outputs"])
        .iter()
        .filter(|file| file.is_object())
    {
        let path = text(&file["path"]);
        let hash = text(&file["hash"]);
        words += &format!("\nwrote {path} ({} bytes, {hash:.12})", file["bytes"]);
    }
    words
}

/// How it is to report its work.
fn rules(plan: &Plan, style: Style, spawns: &[String]) -> String {
    let how = match style {
        Style::BareModel => {
            return "Your whole reply is saved as the result, so write nothing else.".to_owned();
        }
        Style::Script => "Report by running `relevo` with these verbs.",
        Style::Client => "Report through the tools of the `relevo` MCP server.",
    };
    let endings = if plan.under_review.is_some() {
        VERDICTS
    } else {
        ENDINGS
    };
    let steps = [REPORTING, endings, WAYS_OUT].concat().join("\n");
    let mut rules = format!("{how} Paths start from your working folder.\n\n{steps}");
    if !spawns.is_empty() {
        let names = spawns.join(", ");
        rules += &format!(
            "\n- You may `add` children for, or `handoff` this card to: {names}. {DIRECTING}"
        );
    }
    rules
}

/// A field that the card does not have reads as empty text.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The same for a list.
fn elements(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
