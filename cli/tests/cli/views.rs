use serde_json::json;

use crate::support::*;

#[test]
fn the_demo_shows_both_staged_faults_and_writes_the_article() {
    let space = Space::bare("demo");
    let ran = space.exits(0, &["demo", "."]);
    assert!(ran.err.contains("staged") && ran.out.contains("5 done"));
    assert!(ran.out.contains("output_empty") && ran.out.contains("SIGKILL"));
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
    assert!(
        why.contains("disk on fire") && why.contains("relevo retry 1"),
        "{why}"
    );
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
    assert!(space.exits(0, &["run"]).err.contains("paused"));
    space.ok(&["resume"]);
    space.ok(&["run"]);
    assert_eq!(
        (
            &space.card("1")["attempts"],
            &space.card("1")["labels"],
            space.stands("2").as_str()
        ),
        (&json!(4), &json!([]), "done")
    );
}

#[test]
fn rebuilding_and_replaying_give_the_same_answers() {
    let space = Space::new();
    let line = |n: usize| json!({"title": format!("t{n}"), "key": format!("k{n}"), "after": Vec::from_iter(n.checked_sub(7).map(|m| format!("k{m}")))});
    space.write(
        "cards.jsonl",
        (0..2500)
            .map(|n| line(n).to_string() + "\n")
            .collect::<String>(),
    );
    space.ok(&["import", "cards.jsonl"]);
    space.ok(&["cancel", "k3"]);
    space.ok(&[
        "complete",
        "--token",
        space.json(&["claim"])["token"].as_str().unwrap(),
    ]);
    let answers = || {
        [
            &["board"][..],
            &["list"],
            &["events"],
            &["why", "k2495"],
            &["verify"],
        ]
        .map(|words| space.lines(words))
    };
    let before = answers();
    assert_eq!((before[1].len(), before[2].len()), (2500, 2503));
    space.ok(&["rebuild"]);
    assert!(answers() == before);
    std::fs::remove_file(space.root.join(".relevo/cache.redb")).unwrap();
    assert!(answers() == before);
    assert!(space.lines(&["board", "--at", "2503"]) == before[0]);
    assert_eq!(space.json(&["board", "--at", "2500"])["counts"]["stuck"], 0);
}

#[test]
fn tables_fit_the_terminal_and_titles_cannot_steer_it() {
    let mut space = Space::new();
    space.ok(&[
        "add",
        &format!("\u{1b}[2Jwipe {}", "a long title ".repeat(12)),
    ]);
    space.env.push(("COLUMNS".into(), "72".into()));
    for command in ["board", "list", "events"] {
        let table = space.ok(&[command]);
        assert!(
            !table.contains('\u{1b}') && table.lines().all(|line| line.chars().count() <= 72),
            "{table}"
        );
    }
}

#[test]
fn following_shows_what_happens_later() {
    let space = Space::new();
    space.add(&format!("echo one; {GATE}; echo two"), &[]);
    let into = |file: &str, words: &[&str]| {
        Process(
            space
                .command(words)
                .stdout(std::fs::File::create(space.root.join(file)).unwrap())
                .spawn()
                .unwrap(),
        )
    };
    let (mut logs, _events) = (
        into("log", &["logs", "1", "-f"]),
        into("trail", &["events", "-f", "--kind", "completed", "--json"]),
    );
    let _run = space.spawn(&["run"]);
    assert_eq!(space.awaited("log"), "one");
    space.write("go", "");
    assert!(logs.0.wait().unwrap().success());
    assert_eq!(
        (
            space.read("log").as_str(),
            &json_lines(&space.awaited("trail"))[0]["card"]
        ),
        ("one\ntwo\n", &json!(1))
    );
}
