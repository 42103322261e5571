//! The prompt: the profile, the card, and what this attempt should know of the ones before it.

use relevo_core::internal::Plan;
use relevo_definitions::agents::Agent;
use relevo_harness::{HarnessKind, Style};
use serde_json::Value;

pub const PROBE_PROMPT: &str =
    "This is a check that you can be reached. Reply with the one word: ok\n";

const UNATTENDED: &str = "You are running unattended. There is nobody to ask: a question in your reply is read by no one.";
const REPORTING: &str = "\
- First call `milestone`, saying what you will do and with which tool. Call it again as you make progress.
- End with exactly one of these, and then stop:";
const ENDINGS: &str =
    "  - `complete`, with a short summary, once the work is done. The engine then checks your outputs.
  - `skip`, if there was nothing to do.";
const VERDICTS: &str = "  - `approve`, if the result does what its card asked.
  - `reject`, saying exactly what must change. Do not change the files yourself: that voids an approval.";
const WAYS_OUT: &str = "  - `fail`, saying why, if it cannot be done.
  - `ask`, if only a person can unblock you. You are started afresh with the answer.";
const DIRECTING: &str = "Give each child a `key`, and the `inputs` and `outputs` that it works on. Children start once you \
have stopped, so add them and stop without waiting; you are started afresh when they end. Call `complete` when no more are needed.";

/// What the engine has chosen for this attempt to see.
pub struct Surroundings<'a> {
    /// The card's, read now if it is in a file.
    pub body: Option<&'a str>,
    pub skills: String,
    /// `None` if it has no shared memory.
    pub memory: Option<&'a str>,
    pub spawns: Vec<String>,
}

pub fn prompt(agent: &Agent, kind: HarnessKind, plan: &Plan, around: Surroundings) -> String {
    let (card, fields) = (&plan.card_file, &plan.fields);
    let is_bare = kind.style() == Style::BareModel;
    let mut parts = vec![
        agent.instructions.clone(),
        around.skills,
        memory(kind, around.memory),
        format!("# Your card: {}", fields.title),
    ];
    parts.extend(around.body.map(|body| body.trim().to_owned()));
    if let Some(reviewed) = card.get("under_review") {
        parts.push(format!(
            "## The card under review: {}\n\n{}",
            text(&reviewed["title"]),
            text(&reviewed["body"])
        ));
        parts.extend(section("It was given", &reviewed["inputs"], |path| {
            text(path).to_owned()
        }));
        parts.extend(section("It wrote", &reviewed["outputs"], |path| {
            text(path).to_owned()
        }));
        parts.extend(
            reviewed["summary"]
                .as_str()
                .map(|summary| format!("## Its own summary, which you should check\n\n{summary}")),
        );
    } else if !is_bare {
        parts.extend(section("Read these inputs", &card["inputs"], |path| {
            text(path).to_owned()
        }));
        parts.extend(section("Write these outputs", &card["outputs"], |path| {
            text(path).to_owned()
        }));
    }
    parts.extend(section(
        "Your outputs must be made from",
        &card["derives_from"],
        |path| text(path).to_owned(),
    ));
    parts.extend(fields.check.as_ref().map(|check| {
        format!(
            "## This must then exit 0\n\n    {}",
            check.replace('\n', "\n    ")
        )
    }));
    parts.extend(plan.worktree.as_ref().map(|tree| {
        format!(
            "You work in a git worktree of your own, on the branch {}. What you leave there is committed for you.",
            tree.branch
        )
    }));
    parts.extend(section(
        "Branches of the cards before this one",
        &card["branches"],
        |branch| text(branch).to_owned(),
    ));
    parts.extend(card["parent"].as_u64().filter(|_| !is_bare).map(|parent| {
        format!(
            "This is card {}. A `note` on card {parent}, above it, is seen by the cards beside it that start later.",
            card["id"]
        )
    }));
    parts.extend(history(card));
    parts.push(format!(
        "## How to work\n\n{UNATTENDED}\n{}",
        if is_bare {
            "Your whole reply is saved as the result, so write nothing else.".to_owned()
        } else {
            rules(&around.spawns, kind, plan)
        }
    ));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n") + "\n"
}

fn memory(kind: HarnessKind, recalled: Option<&str>) -> String {
    let how = match kind.style() {
        Style::BareModel => "",
        Style::Script => {
            " `relevo memory load --task TEXT` finds more, and `relevo memory save decision|learning|research|question TEXT` adds what later work needs."
        }
        _ => " `memory_load` finds more, and `memory_save` adds what later work needs.",
    };
    let section = |text: &str| {
        format!(
            "## Shared memory\n\nWhat the others here have settled and found. Keep to its decisions.{how}\n\n{text}"
        )
        .trim_end()
        .to_owned()
    };
    recalled.map(section).unwrap_or_default()
}

fn rules(spawns: &[String], kind: HarnessKind, plan: &Plan) -> String {
    let how = match kind.style() {
        Style::Script => "Report by running `relevo` with these verbs.",
        _ => "Report through the tools of the `relevo` MCP server.",
    };
    let endings = if plan.under_review.is_some() {
        VERDICTS
    } else {
        ENDINGS
    };
    let spawning = match spawns.join(", ") {
        names if names.is_empty() => String::new(),
        names => format!(
            "\n- You may `add` children for, or `handoff` this card to: {names}. {DIRECTING}"
        ),
    };
    format!(
        "{how} Paths start from your working folder.\n\n{REPORTING}\n{endings}\n{WAYS_OUT}{spawning}"
    )
}

fn history(card: &Value) -> impl Iterator<Item = String> {
    let child = |child: &Value| {
        let files = child["outputs"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|file| file.is_object());
        let files: String = files
            .map(|file| {
                format!(
                    "\nwrote {} ({} bytes, {:.12})",
                    text(&file["path"]),
                    file["bytes"],
                    text(&file["hash"])
                )
            })
            .collect();
        let state = child["outcome"]
            .as_str()
            .filter(|outcome| *outcome == "skipped")
            .unwrap_or(if child["stuck"] == true {
                "stuck"
            } else {
                text(&child["state"])
            });
        let said = child["summary"]
            .as_str()
            .unwrap_or_else(|| text(&child["reason"]["message"]));
        format!(
            "card {} ({}) is {state}: {said}{files}",
            child["id"],
            child["key"]
                .as_str()
                .unwrap_or_else(|| text(&child["title"]))
        )
    };
    let failure = |failure: &Value| {
        format!(
            "attempt {}, {}: {}",
            failure["attempt"],
            text(&failure["reason"]["code"]),
            text(&failure["reason"]["message"])
        )
    };
    let sections = [
        section(
            "Why earlier attempts failed",
            &card["earlier_failures"],
            failure,
        ),
        section(
            "Files that a failed attempt may have left half edited",
            &card["edited_in_place"],
            |path| text(path).to_owned(),
        ),
        section("Answers to your questions", &card["answers"], |pair| {
            format!(
                "{}\nAnswer: {}",
                text(&pair["question"]),
                text(&pair["answer"])
            )
        }),
        section("Notes", &card["notes"], |note| {
            format!("{}: {}", text(&note["actor"]), text(&note["text"]))
        }),
        section(
            "You were woken because of these children",
            &card["ended_children"],
            child,
        ),
        section("Your other children", &card["other_children"], child),
    ];
    sections.into_iter().flatten()
}

fn section(title: &str, items: &Value, line: impl Fn(&Value) -> String) -> Option<String> {
    let lines: Vec<_> = items
        .as_array()?
        .iter()
        .map(|item| format!("- {}", line(item).replace('\n', "\n  ")))
        .collect();
    (!lines.is_empty()).then(|| format!("## {title}\n\n{}", lines.join("\n")))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
