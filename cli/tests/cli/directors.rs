//! Directors, reviews and handoffs.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::agents::scripted;
use crate::support::{GATE, Space, assert_has, column, items, json_lines, text, words};

/// The children whose endings this attempt of the director was told of, each like `a done`.
fn told(space: &Space, attempt: u32) -> Vec<String> {
    let card = json_lines(&space.read(&format!("wake{attempt}"))).remove(0);
    let in_words = |child: &Value| format!("{} {}", text(&child["key"]), text(&child["state"]));
    items(&card["ended_children"])
        .iter()
        .map(in_words)
        .collect()
}

#[test]
fn endings_that_arrive_while_the_director_is_awake_and_the_server_is_killed_are_all_delivered() {
    let space = Space::new();
    let director = format!(
        "cp $RELEVO_CARD_FILE wake$RELEVO_ATTEMPT
        relevo add x --key first --run true
        for key in a b c d; do relevo add x --key $key --max-attempts 1; done
        [ $RELEVO_ATTEMPT != 2 ] || {{ echo > awake; {GATE}; }}"
    );
    space.add(&director, &["--wake", "each"]);
    let server = space.serve();

    // Its first child has woken it. The other four end while it is still awake.
    space.awaited("awake");
    space.ok(&["complete", "--token", &space.claim(&[])]);
    space.ok(&["fail", "no", "--token", &space.claim(&[])]);
    space.ok(&["ask", "how?", "--token", &space.claim(&[])]);
    server.end_by(Signal::KILL);
    space.ok(&["cancel", "1/d"]);

    space.write("go", "");
    space.exits(1, &["run"]);
    assert_eq!(told(&space, 2), ["first done"]);
    assert_eq!(
        told(&space, 3),
        ["a done", "b failed", "c blocked", "d cancelled"]
    );
    assert_eq!(space.lines(&["list"]).len(), 6);
    assert_eq!(space.card("1")["attempts"], 3);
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
        assert_eq!(space.stands("1"), stands);
        assert_eq!(space.events("woken").len(), 3);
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
    assert_eq!(space.lines(&["list"]).len(), 3);
    assert_has(&space.ok(&["logs", "3"]), &["limit of 3 levels"]);
}

/// A workspace in which card 1 is for the agent `a`, and the agent `judge` reviews it.
///
/// A writer copies the first line of its prompt to its output. The judge runs `verdict`.
fn reviewed(verdict: &str, more: &[&str]) -> Space {
    let write = "head -n 1 prompt$RELEVO_CARD.$RELEVO_ATTEMPT > $RELEVO_OUTPUT";
    let script = format!("if [ -z \"$RELEVO_OUTPUT\" ]; then {verdict}; else {write}; fi");
    let space = scripted("command", &script, "");
    space.write("agents/strong.md", "---\n---\nstrong");
    space.write("agents/judge.md", "---\n---\nJudge.");
    space.write("brief.md", "brief");
    let mut add =
        words("add t --agent a --input brief.md --output out.md --review judge --backoff 0s");
    add.extend(more);
    space.ok(&add);
    space
}

#[test]
fn a_rejection_goes_back_with_its_reasons_and_the_last_try_is_escalated() {
    let verdict = "if grep -q strong $RELEVO_INPUT
        then relevo approve 1
        else relevo reject 1 'too weak'
        fi";
    let space = reviewed(verdict, &["--escalate", "strong"]);
    space.ok(&["run"]);

    let claims = space.lines(&["events", "--card", "1", "--kind", "claimed"]);
    assert_eq!(
        column(&claims, "actor"),
        json!(["agent:a", "agent:a", "agent:strong"])
    );
    assert_has(&space.read("prompt1.2"), &["rejected: too weak"]);
    assert_has(&space.read("prompt2.1"), &["- brief.md", "- out.md"]);
    assert_eq!(space.events("approved")[0]["actor"], "agent:judge");
}

#[test]
fn a_reviewer_that_gives_no_verdict_or_changes_the_files_has_not_approved() {
    let space = reviewed("echo looks fine; relevo complete; true", &[]);
    space.write("agents/judge.md", "---\nmax_attempts: 1\n---\n");
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "blocked review");
    assert_eq!(space.stands("2"), "failed no_outcome");

    space.ok(&["approve", "1"]);
    let space = reviewed(
        "echo mine >> out.md; relevo approve 1",
        &["--max-attempts", "1"],
    );
    assert_has(
        &space.exits(1, &["run"]).err,
        &["out.md changed during the review"],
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
