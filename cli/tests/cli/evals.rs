//! Evals, and failures by cause.

use serde_json::{Value, json};

use crate::agents::scripted;
use crate::support::{Space, assert_has, column, items, json_lines, text, words};

/// Claude Code's part: it copies its input unless that says `bad` or the model is `cheap`, for ten cents.
const COPIER: &str = r#"case "$*" in *cheap*) ;; *) grep -v bad "$RELEVO_INPUT" > "$RELEVO_OUTPUT";; esac
relevo complete
echo '{"type":"result","subtype":"success","is_error":false,"total_cost_usd":0.1}'"#;

/// A workspace in which the agent `a` has had a card for each of these inputs.
fn worked_on(inputs: &[&str]) -> Space {
    let space = scripted("claude-code", COPIER, "");
    for (number, content) in inputs.iter().enumerate() {
        space.write(&format!("in/{number}.md"), content);
        space.ok(&words(&format!(
            "add t --agent a --max-attempts 1 --input in/{number}.md --output out/{number}.md"
        )));
    }
    space.relevo(&["run"]);
    space
}

fn verdicts(candidate: &Value) -> Value {
    column(items(&candidate["cases"]), "verdict")
}

#[test]
fn candidates_are_compared_without_a_claim_that_three_cases_cannot_carry() {
    let space = worked_on(&["good", "bad", "good"]);
    let cards = space.lines(&["list"]);
    let ran = space.exits(
        1,
        &words("eval a --model dear --model cheap --repeat 2 --junit results.xml"),
    );
    assert_has(
        &ran.err,
        &[
            "3 cases, of which 1 had failed, in 12 replays",
            "about $1.20",
            "[12/12]",
        ],
    );
    assert_has(
        &ran.out,
        &[
            "dear: 0 fixed, 0 broke, 3 unchanged; $0.6000",
            "cheap: 0 fixed, 2 broke, 1 unchanged",
            "too little to tell them apart",
        ],
    );
    assert_eq!(space.read("results.xml").matches("<failure ").count(), 2);

    assert_eq!(space.lines(&["list"]), cards);
    let evaluated = space.events("evaluated");
    assert_eq!(
        column(&evaluated, "profile"),
        json!([cards[0]["brief"]["profile"]])
    );
}

#[test]
fn an_eval_keeps_to_its_budget_and_a_kept_case_outlasts_gc() {
    let space = worked_on(&["good", "good", "good"]);
    let answer = space.json(&words("eval a --budget 0.25"));
    assert_eq!(
        verdicts(&answer["candidates"][0]),
        json!(["unchanged", "unchanged", "not_judged"])
    );

    space.ok(&words("eval keep 2"));
    space.write("in/1.md", "bad");
    space.write(
        "relevo.toml",
        format!(
            "retention = {{ done = '0s', failed = '0s' }}\n{}",
            space.read("relevo.toml")
        ),
    );
    space.ok(&["gc"]);
    let answer = space.json(&words("eval a --only kept"));
    assert_eq!(verdicts(&answer["candidates"][0]), json!(["unchanged"]));
}

#[test]
fn a_flows_commands_are_tried_in_a_partial_copy_of_a_large_workspace() {
    let space = Space::new();
    for number in 0..2100 {
        space.write(&format!("notes/{}/{number}.md", number % 3), "a note");
    }
    let flow = |run| {
        format!(
            "---\nmax_attempts: 1\nsteps:\n  copy: {{ run: '{run}', inputs: notes/0/0.md, outputs: out/a.md }}\n---"
        )
    };
    space.write(
        "flows/f.md",
        flow("cat notes/0/0.md notes/1/1.md > out/a.md"),
    );
    space.ok(&["run", "f"]);
    space.write("notes/0/0.md", "edited");
    let report = space.json(&words("replay 1/copy"));
    assert_eq!(
        (&report["is_partial"], &report["same"]),
        (&json!(true), &json!(true))
    );

    space.write(
        "flows/f.md",
        flow("echo x > notes/1/1.md && cp notes/1/1.md out/a.md"),
    );
    assert_has(&space.ok(&words("eval f")), &["0 broke, 1 unchanged"]);
    assert_eq!(space.read("notes/1/1.md"), "a note");
    space.write("flows/f.md", flow("false"));
    assert_has(
        &space.exits(1, &words("eval f")).out,
        &["BROKE", "exit_status"],
    );
}

#[test]
fn failures_are_grouped_without_their_numbers_and_paths_and_retried_by_group() {
    let space = Space::new();
    space.write("relevo.toml", "concurrency = 2");
    space.add("true", &[]);
    space.ok(&["run"]);
    space.write("relevo.toml", "concurrency = 3");
    for said in [
        "cannot read a/1.md after 3 tries",
        "cannot read b/22.txt after 10 tries",
        "out of memory",
    ] {
        space.add(
            &format!("echo '{said}' >&2; false"),
            &["--max-attempts", "1"],
        );
    }
    space.exits(1, &["run"]);

    let groups = space.lines(&["failures"]);
    assert_eq!(column(&groups, "failed_cards"), json!([[2, 3], [4]]));
    assert_eq!(groups[0]["changed_before"][0]["path"], "relevo.toml");
    let attempts = json_lines(&space.ok(&words("export --table attempts")));
    assert_eq!(attempts[1]["cause"], groups[0]["cause"]);
    assert_has(&space.ok(&["alerts", "--json"]), &["relevo retry --cause"]);

    space.ok(&words(text(&groups[0]["retry"]))[1..]);
    assert_eq!(
        column(&space.lines(&["list"]), "state"),
        json!(["done", "pending", "pending", "failed"])
    );
}
