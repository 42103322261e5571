//! Each limit refuses by name, within a cap on memory and on processor time.

use std::process::Command;

use serde_json::json;

use crate::needs;
use crate::support::*;

#[track_caller]
fn refused(space: &Space, words: &str, says: &str) {
    let capped = format!("ulimit -v 1500000 2> /dev/null; ulimit -t 30; exec \"$0\" {words}");
    let output = Command::new("sh")
        .args(["-c", &capped])
        .arg(&space.program)
        .current_dir(&space.root)
        .env_clear()
        .envs(space.env.clone())
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.contains(says) && said.len() < 2000,
        "{words}: {:?} {said:.2000}",
        output.status
    );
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
    let token = space.json(&["claim"])["token"].as_str().unwrap().to_owned();
    let _server = space.serve();
    assert_eq!(
        crate::http::Api::of(&space).with(&token).status(
            "POST /v1/attempt/milestone",
            json!({"text": "x".repeat((1 << 20) + 1)})
        ),
        400
    );
}

#[test]
fn yaml_that_is_too_large_too_deep_or_expands_without_end_is_refused() {
    let space = Space::new();
    let doubling = |leaf: &str| {
        (1..40).fold(format!("a0: &a0 {leaf}\n"), |yaml, n| {
            format!("{yaml}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
        })
    };
    let fronts = [
        (format!("body: {}", "x".repeat(1 << 20)), "1 MiB"),
        (
            format!("env: {}{}", "[".repeat(65), "]".repeat(65)),
            "64 deep",
        ),
        (format!("env: {}", "[".repeat(500_000)), "64 deep"),
        (doubling("[x, x]"), "aliases"),
        (doubling(&"x".repeat(500_000)), "aliases"),
    ];
    for (front, limit) in fronts {
        ["flows/f.md", "agents/a.md"]
            .iter()
            .for_each(|file| space.write(file, format!("---\n{front}\n---\n")));
        ["run f", "add t --agent a"]
            .iter()
            .for_each(|words| refused(&space, words, limit));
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
    for words in [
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
        let mut on_a_terminal = Command::new("script");
        on_a_terminal
            .args([
                "-qc",
                &format!("{} {words}", space.program.display()),
                "/dev/null",
            ])
            .current_dir(&space.root)
            .env_clear()
            .envs(space.env.clone());
        let shown = String::from_utf8_lossy(&on_a_terminal.output().unwrap().stdout).into_owned();
        assert!(
            shown.contains("0;title")
                && !["\u{1b}]", "\u{7}", "\u{9b}", "\u{202e}"]
                    .iter()
                    .any(|part| shown.contains(part)),
            "{words}: {shown:?}"
        );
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
