//! Each limit refuses by name, within a cap on memory and on processor time.

use serde_json::json;

use crate::http::Api;
use crate::needs;
use crate::support::{Ran, Space, assert_has};

/// Under the caps, this command line must be refused as invalid, in a short message that has
/// `says`.
#[track_caller]
fn refused(space: &Space, line: &str, says: &str) {
    let capped = format!("ulimit -v 1500000 2> /dev/null; ulimit -t 30; exec \"$0\" {line}");
    let ran = Ran::of(space.tool("sh").args(["-c", &capped]).arg(&space.program));
    assert!(ran.err.len() < 2000, "{line}: {:.2000}", ran.err);
    assert_eq!(ran.status, 2, "{line}: {}", ran.err);
    assert_has(&ran.err, &[says]);
}

#[test]
fn what_is_too_large_is_refused_by_name_and_nothing_is_added() {
    let space = Space::new();
    let lines = [
        (json!({"title": "x".repeat(4097)}), "4 KiB"),
        (
            json!({"title": "t", "body": "x".repeat((1 << 20) + 1)}),
            "1 MiB",
        ),
        (json!({"title": "x".repeat(16 << 20)}), "16 MiB"),
        (
            json!({"title": "t", "after": vec![1; 100_001]}),
            "100000 dependencies",
        ),
    ];
    for (line, limit) in lines {
        space.write("cards.jsonl", line.to_string());
        refused(&space, "import cards.jsonl", limit);
    }
    refused(&space, "import /dev/zero", "16 MiB");
    assert!(space.lines(&["events"]).is_empty());

    space.ok(&["add", "t"]);
    let token = space.claim(&[]);
    let _server = space.serve();
    let attempt = Api::of(&space).with(&token);
    let milestone = json!({"text": "x".repeat((1 << 20) + 1)});
    assert_eq!(attempt.status("POST /v1/attempt/milestone", milestone), 400);
}

/// YAML of forty lines, each of which is twice the line before once its aliases are expanded.
fn doubling(first: &str) -> String {
    let mut yaml = format!("a0: &a0 {first}\n");
    for n in 1..40 {
        let before = n - 1;
        yaml += &format!("a{n}: &a{n} [*a{before}, *a{before}]\n");
    }
    yaml
}

#[test]
fn yaml_that_is_too_large_too_deep_or_expands_without_end_is_refused() {
    let space = Space::new();
    let too_deep = "[".repeat(65) + &"]".repeat(65);
    let fronts = [
        (format!("body: {}", "x".repeat(1 << 20)), "1 MiB"),
        (format!("env: {too_deep}"), "64 deep"),
        (format!("env: {}", "[".repeat(500_000)), "64 deep"),
        (doubling("[x, x]"), "aliases"),
        (doubling(&"x".repeat(500_000)), "aliases"),
    ];
    for (front, limit) in fronts {
        let definition = format!("---\n{front}\n---\n");
        space.write("flows/f.md", &definition);
        space.write("agents/a.md", &definition);
        refused(&space, "run f", limit);
        refused(&space, "add t --agent a", limit);
    }
}

#[test]
#[ignore = "needs script"]
fn control_characters_reach_no_terminal_through_any_view() {
    needs::programs(&["script"]);
    let space = Space::new();
    let steer = "\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
    space.write("steer", steer);
    space.ok(&[
        "add",
        steer,
        "--run",
        "relevo milestone \"$(cat steer)\"; cat steer; exit 1",
        "--input",
        "steer",
        "--label",
        steer,
        "--max-attempts",
        "1",
    ]);
    for view in [
        "run",
        "board",
        "list",
        "show 1",
        "why 1",
        "logs 1",
        "events",
        "alerts",
        "stats --by label",
        "lineage steer --diff",
        "cat steer",
        "replay 1",
        "export",
        "list --json",
    ] {
        let line = format!("{} {view}", space.program.display());
        let shown = Ran::of(space.tool("script").args(["-qc", &line, "/dev/null"])).out;
        assert!(shown.contains("0;title"), "{view}: {shown:?}");
        for control in ["\u{1b}]", "\u{7}", "\u{9b}", "\u{202e}"] {
            assert!(!shown.contains(control), "{view}: {shown:?}");
        }
    }
}

#[test]
fn a_small_flow_that_would_make_a_huge_run_is_refused() {
    let space = Space::new();
    space.write(
        "flows/t.md",
        format!(
            "---\nrun: x\nparams: {{ a: {} }}\n---\n{}",
            "x".repeat(100_000),
            "{{a}}".repeat(30_000)
        ),
    );
    refused(&space, "run t --dry-run", "1 MiB");
    let steps: String = (0..5000)
        .map(|step| format!("  s{step}: {{run: x}}\n"))
        .collect();
    space.write(
        "flows/t.md",
        format!("---\nsteps:\n{steps}---\n{}", "x".repeat(900_000)),
    );
    refused(&space, "run t --detach", "256 MiB");
}
