//! Directors, reviews and handoffs.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::agents::scripted;
use crate::support::*;

const SAVE: &str = "cp $RELEVO_CARD_FILE wake$RELEVO_ATTEMPT";

fn told(space: &Space, attempt: u32) -> Vec<String> {
    let card = json_lines(&space.read(&format!("wake{attempt}"))).remove(0);
    let child = |child: &Value| {
        format!(
            "{} {}",
            child["key"].as_str().unwrap(),
            child["state"].as_str().unwrap()
        )
    };
    card["ended_children"]
        .as_array()
        .unwrap()
        .iter()
        .map(child)
        .collect()
}

#[test]
fn endings_that_arrive_while_the_director_is_awake_and_the_server_is_killed_are_all_delivered() {
    let space = Space::new();
    let children = "relevo add x --key first --run true; for key in a b c d; do relevo add x --key $key --max-attempts 1; done";
    space.add(
        &format!("{SAVE}; {children}; [ $RELEVO_ATTEMPT != 2 ] || {{ echo > awake; {GATE}; }}"),
        &["--wake", "each"],
    );
    let server = space.serve();
    space.awaited("awake");
    for verb in [&["complete"][..], &["fail", "no"], &["ask", "how?"]] {
        space.ok(&[
            verb,
            &["--token", space.json(&["claim"])["token"].as_str().unwrap()],
        ]
        .concat());
    }
    server.end_by(Signal::KILL);
    space.ok(&["cancel", "1/d"]);
    space.write("go", "");
    space.exits(1, &["run"]);
    assert_eq!(
        (told(&space, 2), told(&space, 3)),
        (
            vec!["first done".to_owned()],
            ["a done", "b failed", "c blocked", "d cancelled"]
                .map(str::to_owned)
                .into()
        )
    );
    assert_eq!(
        (space.lines(&["list"]).len(), &space.card("1")["attempts"]),
        (6, &json!(3))
    );
}

#[test]
fn a_directors_own_note_does_not_wake_it_and_caps_end_a_loop_loudly() {
    let script =
        "[ $RELEVO_CARD = 1 ] && relevo note 1 again && relevo add more --agent a; relevo complete";
    for (limit, stands) in [
        ("limits.wakes = 3", "failed limit"),
        ("limits.children = 3", "done"),
    ] {
        let space = scripted("command", script, limit);
        space.write("agents/a.md", "---\nspawns: a\n---\n");
        space.ok(&["add", "director", "--agent", "a"]);
        space.relevo(&["run"]);
        assert_eq!(
            (
                space.stands("1").as_str(),
                space.lines(&["events", "--kind", "woken"]).len()
            ),
            (stands, 3)
        );
        assert_eq!(
            space.ok(&["logs", "1"]).contains("limit of 3 children"),
            stands == "done"
        );
    }
}

#[test]
fn directors_go_only_three_levels_deep() {
    let space = scripted(
        "command",
        "relevo add below --key below --agent a; relevo complete",
        "",
    );
    space.write("agents/a.md", "---\nspawns: a\n---\n");
    space.ok(&["add", "top", "--agent", "a"]);
    space.ok(&["run"]);
    assert!(
        space.lines(&["list"]).len() == 3 && space.ok(&["logs", "3"]).contains("limit of 3 levels")
    );
}

fn reviewed(verdict: &str, more: &[&str]) -> Space {
    let script = format!(
        "if [ -z \"$RELEVO_OUTPUT\" ]; then {verdict}; else head -n 1 prompt$RELEVO_CARD.$RELEVO_ATTEMPT > $RELEVO_OUTPUT; fi"
    );
    let space = scripted("command", &script, "");
    space.write("agents/strong.md", "---\n---\nstrong");
    space.write("agents/judge.md", "---\n---\nJudge.");
    space.write("brief.md", "brief");
    space.ok(&[
        &[
            "add",
            "t",
            "--agent",
            "a",
            "--input",
            "brief.md",
            "--output",
            "out.md",
            "--review",
            "judge",
            "--backoff",
            "0s",
        ],
        more,
    ]
    .concat());
    space
}

#[test]
fn a_rejection_goes_back_with_its_reasons_and_the_last_try_is_escalated() {
    let space = reviewed(
        "if grep -q strong $RELEVO_INPUT; then relevo approve 1; else relevo reject 1 'too weak'; fi",
        &["--escalate", "strong"],
    );
    space.ok(&["run"]);
    let claims = space.lines(&["events", "--card", "1", "--kind", "claimed"]);
    assert_eq!(
        claims
            .iter()
            .map(|claim| &claim["actor"])
            .collect::<Vec<_>>(),
        ["agent:a", "agent:a", "agent:strong"]
    );
    assert!(
        space.read("prompt1.2").contains("rejected: too weak")
            && ["- brief.md", "- out.md"]
                .iter()
                .all(|file| space.read("prompt2.1").contains(file))
    );
    assert_eq!(
        space.json(&["events", "--kind", "approved"])["actor"],
        "agent:judge"
    );
}

#[test]
fn a_reviewer_that_gives_no_verdict_or_changes_the_files_has_not_approved() {
    let space = reviewed("echo looks fine; relevo complete; true", &[]);
    space.write("agents/judge.md", "---\nmax_attempts: 1\n---\n");
    space.exits(1, &["run"]);
    assert_eq!(
        (space.stands("1").as_str(), space.stands("2").as_str()),
        ("blocked review", "failed no_outcome")
    );
    space.ok(&["approve", "1"]);
    let space = reviewed(
        "echo mine >> out.md; relevo approve 1",
        &["--max-attempts", "1"],
    );
    assert!(
        space
            .exits(1, &["run"])
            .err
            .contains("out.md changed during the review")
    );
}

#[test]
fn skipping_does_not_get_rejected_work_past_its_review() {
    let space = reviewed("relevo reject 1 no", &[]);
    space.write(
        "main.sh",
        format!(
            "[ $RELEVO_CARD = 1 -a $RELEVO_ATTEMPT != 1 ] && exec relevo skip nothing\n{}",
            space.read("main.sh")
        ),
    );
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "failed rejected");
}
