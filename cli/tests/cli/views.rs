//! What the commands show of a board.

use serde_json::json;

use crate::support::{GATE, Process, Space, assert_has, json_lines, words};

#[test]
fn the_demo_shows_both_staged_faults_and_writes_the_article() {
    let space = Space::bare("demo");
    let ran = space.exits(0, &["demo", "."]);
    assert_has(&ran.err, &["staged"]);
    assert_has(&ran.out, &["5 done"]);
    assert_has(&ran.out, &["output_empty", "SIGKILL"]);
    assert_has(&ran.out, &["deleted", "notes/monday.md"]);
    assert_eq!(
        space.read("notes/friday.md"),
        include_str!("../../examples/demo/notes/friday.md")
    );
    assert_eq!(space.count_in("notes"), 5);
    assert!(
        space
            .read("articles/draft.md")
            .starts_with("# This week: backups\n\n## Silence is not success")
    );
}

#[test]
fn every_card_that_is_not_moving_says_why() {
    let space = Space::new();
    space.add("echo disk on fire; exit 9", &["--max-attempts", "1"]);
    space.add("true", &["--after", "1"]);
    space.add("true", &["--after", "2"]);
    space.add("true", &["--hold"]);
    space.add("true", &["--after", "4"]);
    space.add("true", &["--at", "2h"]);
    space.ok(&["add", "for a person"]);
    assert_eq!(space.stands("1"), "pending no_server");

    space.exits(1, &["run"]);
    let codes: Vec<_> = space
        .lines(&["list"])
        .iter()
        .map(|card| card["reason"]["code"].clone())
        .collect();
    assert_eq!(
        codes,
        [
            "exit_status",
            "dependency_failed",
            "dependency_failed",
            "held",
            "dependency_pending",
            "delayed",
            "unclaimed"
        ]
    );

    let why = space.ok(&["why", "3"]);
    assert_has(&why, &["disk on fire", "relevo retry 1"]);
    space.exits(1, &["wait", "3"]);
}

#[test]
fn an_edit_and_a_retry_unstick_a_chain() {
    let space = Space::new();
    space.add("false", &["--key", "a/b c", "--label", "x"]);
    space.add("true", &["--after", "a/b c"]);
    space.exits(1, &["run"]);
    space.ok(&["edit", "a/b c", "--run", "true", "--label", ""]);
    space.ok(&["retry", "a/b c"]);
    space.ok(&["pause"]);
    assert_has(&space.exits(0, &["run"]).err, &["paused"]);

    space.ok(&["resume"]);
    space.ok(&["run"]);
    assert_eq!(space.card("1")["attempts"], 4);
    assert_eq!(space.card("1")["labels"], json!([]));
    assert_eq!(space.stands("2"), "done");
}

#[test]
fn rebuilding_and_replaying_give_the_same_answers() {
    let space = Space::new();
    // Seven chains, each card after the one seven before it.
    space.import((0..2500).map(|n| {
        let mut card = json!({"title": format!("t{n}"), "key": format!("k{n}")});
        if n >= 7 {
            card["after"] = json!([format!("k{}", n - 7)]);
        }
        card
    }));
    space.ok(&["cancel", "k3"]);
    space.ok(&["complete", "--token", &space.claim(&[])]);
    let answers =
        || ["board", "list", "events", "why k2495", "verify"].map(|line| space.lines(&words(line)));
    let before = answers();
    let [board, cards, events, ..] = &before;
    assert_eq!(cards.len(), 2500);
    assert_eq!(events.len(), 2503);

    // These are too long to print, hence no `assert_eq`.
    space.ok(&["rebuild"]);
    assert!(answers() == before);

    std::fs::remove_file(space.root.join(".relevo/cache.redb")).unwrap();
    assert!(answers() == before);
    assert_eq!(&space.lines(&["board", "--at", "2503"]), board);
    assert_eq!(space.json(&["board", "--at", "2500"])["counts"]["stuck"], 0);
}

#[test]
fn tables_fit_the_terminal_and_titles_cannot_steer_it() {
    let mut space = Space::new();
    space.ok(&[
        "add",
        &format!("\u{1b}[2Jwipe {}", "a long title ".repeat(12)),
    ]);
    space.set_var("COLUMNS", "72");
    for command in ["board", "list", "events"] {
        let table = space.ok(&[command]);
        assert!(!table.contains('\u{1b}'), "{table}");
        assert!(
            table.lines().all(|line| line.chars().count() <= 72),
            "{table}"
        );
    }
}

#[test]
fn following_shows_what_happens_later() {
    let space = Space::new();
    space.add(&format!("echo one; {GATE}; echo two"), &[]);
    let follow_into = |file: &str, line: &str| {
        Process::start(space.command(&words(line)).stdout(space.create(file)))
    };
    let mut logs = follow_into("log", "logs 1 -f");
    let _events = follow_into("trail", "events -f --kind completed --json");
    let _run = space.spawn(&["run"]);
    assert_eq!(space.awaited("log"), "one");

    space.write("go", "");
    assert_eq!(logs.wait(), Some(0));
    assert_eq!(space.read("log"), "one\ntwo\n");
    assert_eq!(json_lines(&space.awaited("trail"))[0]["card"], 1);
}
