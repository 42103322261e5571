//! The engine, not the worker, decides that a card is done.

use serde_json::json;

use crate::support::{GATE, Space, assert_has, json_lines, words};

const ONCE: [&str; 2] = ["--max-attempts", "1"];

#[test]
fn an_output_that_is_missing_blank_or_left_from_last_week_is_not_done() {
    let space = Space::new();
    space.write("old.md", "last week's\n");
    let cases = [
        ("true", "none.md", "output_missing"),
        ("printf ' \\n' > $RELEVO_OUTPUT", "blank.md", "output_empty"),
        ("true", "old.md", "output_stale"),
    ];
    let ids =
        cases.map(|(run, output, _)| space.add(run, &["--output", output, "--max-attempts", "1"]));
    let ran = space.exits(1, &["run"]);
    for (id, (_, output, code)) in ids.iter().zip(cases) {
        assert_eq!(space.stands(id), format!("failed {code}"));
        assert_has(&space.message(id), &[output]);
        assert_has(&ran.err, &[output]);
    }
}

#[test]
fn a_copy_with_an_old_modification_time_is_fresh_but_a_failed_attempts_leftover_is_not() {
    let space = Space::new();
    space.write("out.md", "old\n");
    let copied = space.add(
        "echo new > tmp; touch -t 200101010000 tmp; cp -p tmp out.md",
        &["--output", "out.md"],
    );
    let leftover = space.add(
        "[ $RELEVO_ATTEMPT = 2 ] || { echo half > half.md; exit 1; }",
        &["--output", "half.md", "--max-attempts", "2"],
    );
    space.exits(1, &["run"]);
    assert_eq!(space.stands(&copied), "done");
    assert_eq!(space.stands(&leftover), "failed output_stale");
}

#[test]
fn files_are_recorded_in_one_form_however_they_were_named() {
    let space = Space::new();
    space.write("sub/in.md", "in\n");
    space.write("sub/many/old.md", "old\n");
    let run = r#"echo a > a.md; echo a > many/b.md; echo a > c.txt; echo a > d.md
        relevo complete --output "$PWD/d.md""#;
    let id = space.add(
        run,
        &words("--dir sub --input in.md --output ./x/../a.md --output many --output *.txt"),
    );
    space.ok(&["run"]);
    let record = |path: &str, content: &str| {
        let hash = blake3::hash(content.as_bytes()).to_string();
        json!({"path": path, "bytes": content.len(), "hash": hash})
    };
    assert_eq!(
        space.card(&id)["outputs"],
        json!(
            ["sub/a.md", "sub/many/b.md", "sub/c.txt", "sub/d.md"].map(|path| record(path, "a\n"))
        )
    );
    assert_eq!(
        space.events("started")[0]["inputs"],
        json!([record("sub/in.md", "in\n")])
    );
}

#[test]
fn complete_from_a_subprocess_counts_only_once_the_process_has_ended_and_the_outputs_verify() {
    let space = Space::new();
    let _server = space.serve();
    let id = space.add(
        &format!("sh -c 'relevo complete'; echo > said; {GATE}"),
        &["--output", "out.md", "--max-attempts", "1"],
    );
    space.awaited("said");
    assert_eq!(space.stands(&id), "running running");

    space.write("go", "");
    space.wait_until(&id, "failed output_missing");
}

#[test]
fn a_check_and_the_hooks_can_each_stop_a_card_with_their_output_as_the_reason() {
    let space = Space::new();
    let hooks = "[hooks]
        before_attempt = '[ $RELEVO_CARD != 2 ] || { echo not today; exit 1; }'
        before_close = '[ $RELEVO_CARD != 3 ]'";
    space.write("relevo.toml", hooks);
    space.add(
        "true",
        &["--check", "echo too short; exit 3", "--max-attempts", "1"],
    );
    space.add("touch ran", &ONCE);
    space.add("true", &ONCE);
    space.add("true", &["--check", "true"]);
    space.exits(1, &["run"]);
    assert_eq!(
        ["1", "2", "3", "4"].map(|id| space.stands(id)),
        [
            "failed check_failed",
            "failed hook_failed",
            "failed hook_failed",
            "done"
        ]
    );
    assert!(space.message("1").ends_with("too short"));
    assert!(space.message("2").ends_with("not today"));
    assert!(!space.root.join("ran").exists());
}

#[test]
fn when_skips_a_card_and_those_that_would_read_its_outputs() {
    let space = Space::new();
    space.add(
        "touch ran",
        &[
            "--when",
            "test -e journal.md",
            "--input",
            "journal.md",
            "--output",
            "a.md",
        ],
    );
    space.add(
        "touch ran",
        &["--after", "1", "--input", "a.md", "--output", "b.md"],
    );
    space.add("touch ran", &["--after", "2", "--input", "*.md"]);
    space.add("true", &["--after", "1"]);
    space.add("touch ran", &["--when", "exit 2", "--max-attempts", "1"]);
    space.exits(1, &["run"]);
    assert_eq!(
        ["1", "2", "3", "4"].map(|id| space.card(id)["outcome"].clone()),
        ["skipped", "skipped", "skipped", "completed"]
    );
    assert_eq!(space.stands("5"), "failed when_failed");
    assert!(!space.root.join("ran").exists());
}

#[test]
fn a_missing_input_blocks_without_an_attempt_and_the_card_goes_on_once_it_is_there() {
    let space = Space::new();
    let id = space.add("cat $RELEVO_INPUT", &["--input", "in.md"]);
    assert_has(&space.exits(1, &["run"]).err, &["in.md does not exist"]);

    space.add("echo supplied > in.md", &[]);
    space.ok(&["run"]);
    assert_eq!(space.card(&id)["attempts"], 1);
    assert_eq!(space.ok(&["logs", &id]), "supplied");
}

#[test]
fn a_question_blocks_and_the_next_attempt_sees_the_answer_and_the_notes() {
    let space = Space::new();
    let id = space.add(
        "cp $RELEVO_CARD_FILE seen.json; [ $RELEVO_ATTEMPT = 2 ] || relevo ask 'which one?'",
        &ONCE,
    );
    assert_has(&space.exits(1, &["run"]).err, &["which one?"]);

    space.ok(&["answer", &id, "the red one"]);
    space.ok(&["note", &id, "hurry"]);
    space.ok(&["run"]);
    let seen = json_lines(&space.read("seen.json")).remove(0);
    assert_eq!(seen["answers"][0]["question"], "which one?");
    assert_eq!(seen["answers"][0]["answer"], "the red one");
    assert_eq!(seen["notes"][0]["text"], "hurry");
}

#[test]
fn a_retry_of_an_edit_in_place_is_told_what_the_failed_attempt_changed() {
    let space = Space::new();
    space.write("note.md", "original\n");
    space.add(
        "cp $RELEVO_CARD_FILE seen.json; echo more >> note.md; [ $RELEVO_ATTEMPT = 2 ]",
        &["--input", "note.md", "--output", "note.md"],
    );
    space.ok(&["run"]);
    assert_eq!(
        json_lines(&space.read("seen.json"))[0]["changed_by_failed_attempt"][0]["bytes"],
        "original\n".len()
    );
}

#[test]
fn a_person_reviews_the_files_that_were_submitted() {
    let space = Space::new();
    let id = space.add(
        "echo v$RELEVO_ATTEMPT > out.md",
        &["--output", "out.md", "--review", "human"],
    );
    space.exits(1, &["run"]);
    space.ok(&["reject", &id, "again"]);
    space.exits(1, &["run"]);
    space.write("out.md", "tampered\n");
    space.exits(3, &["approve", &id]);
    space.write("out.md", "v2\n");
    space.ok(&["approve", &id]);
    assert_eq!(space.stands(&id), "done");
}

#[test]
fn a_command_can_add_children_and_is_verified_when_they_are_done() {
    let space = Space::new();
    let id = space.add(
        "relevo add part --key part --run 'echo done > out.md'; ! relevo wait 1/part",
        &["--output", "out.md"],
    );
    space.ok(&["run", "-j", "1"]);
    assert_eq!(
        space.story(&id),
        "created claimed waiting woken claimed milestone completed"
    );
    assert_eq!(space.card("1/part")["parent"], 1);
}

#[test]
fn a_parent_keeps_its_childrens_work_through_a_failed_check_and_has_it_done_again_on_a_retry_once_done()
 {
    let space = Space::new();
    let run = "relevo add part --key part --run 'echo >> runs; echo x > out.md'
        relevo complete --summary split --output out.md";
    space.add(run, &["--check", "test -e ok"]);
    space.exits(1, &["run"]);
    assert_eq!(space.stands("1"), "failed check_failed");

    space.write("ok", "");
    for runs in ["\n", "\n\n"] {
        space.ok(&["retry", "1"]);
        space.ok(&["run"]);
        assert_eq!(space.read("runs"), runs);
    }
    assert_eq!(space.card("1")["summary"], "split");
    assert_eq!(space.card("1")["outputs"][0]["path"], "out.md");
}

#[test]
fn a_failed_parent_that_is_edited_runs_its_new_command() {
    let space = Space::new();
    space.add(
        "relevo add part --run true",
        &["--output", "out.md", "--max-attempts", "1"],
    );
    space.exits(1, &["run"]);
    space.ok(&["edit", "1", "--run", "echo x > out.md"]);
    space.ok(&["retry", "1"]);
    space.ok(&["run"]);
}
