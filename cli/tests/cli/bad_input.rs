//! Mistakes in what a person types are refused with their place and cause, and change nothing.

use crate::support::{Space, assert_has, json_lines};

/// Every kind of bad line is in the tests of `engine/host`.
#[test]
fn a_bad_import_is_refused_with_its_place_and_cause_and_adds_nothing() {
    let space = Space::new();
    let lines = r#"{"title": "fine"}

        {"title": "t", "prioriy": 1}"#;
    space.write("cards.jsonl", lines);
    let said = space.exits(2, &["import", "cards.jsonl"]).err;
    assert_has(&said, &["--> cards.jsonl:3", "did you mean `priority`?"]);
    assert_eq!(space.json(&["verify"])["events"], 0);
}

#[test]
fn an_import_saved_as_utf16_with_windows_line_ends_is_read() {
    let space = Space::new();
    let lines = "\u{feff}{\"title\": \"año\"}\r\n{\"title\": \"two\"}\r\n";
    let utf16: Vec<u8> = lines.encode_utf16().flat_map(u16::to_le_bytes).collect();
    space.write("cards.jsonl", utf16);
    space.ok(&["import", "cards.jsonl"]);
    assert_eq!(space.card("1")["title"], "año");
    assert_eq!(space.card("2")["title"], "two");
}

#[test]
fn a_bad_option_is_refused_when_the_card_is_made() {
    let space = Space::new();
    let long = "x".repeat(5000);
    for (args, cause) in [
        (&["add", "t", "--backoff", "soon"][..], "--> --backoff"),
        (&["add", "t", "--ouput", "a"], "--output"),
        (&["add", "t", "--after", "9"], "`9`"),
        (&["add", "t", "--run", ""], "run is empty"),
        (&["add", "t", "--wake", "al"], "did you mean `all`?"),
        (&["add", &long], "limit of 4 KiB"),
        (&["show", "1"], "no card `1`"),
        (&["list", "--state", "faild"], "did you mean `failed`?"),
        (&["complete"], "--token"),
    ] {
        assert!(space.exits(2, args).err.contains(cause), "{cause}");
    }
}

#[test]
fn broken_settings_are_located() {
    let space = Space::new();
    space.write("relevo.toml", "# mine\nconcurency = 2\n");
    let said = space.exits(2, &["run"]).err;
    assert_has(
        &said,
        &["--> relevo.toml:2:1", "did you mean `concurrency`?"],
    );
}

#[test]
fn outside_a_workspace_nothing_is_created() {
    let space = Space::bare("elsewhere");
    assert_has(&space.exits(2, &["add", "t"]).err, &["relevo init"]);
    assert_eq!(space.root.read_dir().unwrap().count(), 0);
}

#[test]
fn slips_that_would_destroy_a_file_or_answer_another_question_are_refused() {
    let space = Space::new();
    space.add("true", &[]);
    space.write("note.md", "mine");
    space.exits(2, &["export", "--to", "note.md"]);
    space.exits(
        2,
        &["export", "--format", "csv", "--to", ".relevo/events.redb"],
    );
    space.exits(2, &["board", "--at", "999"]);
    space.exits(2, &["list", "--at", "0001"]);
    space.ok(&["verify"]);
    assert_eq!(space.read("note.md"), "mine");

    let usage = space.relevo(&["show", "--json"]);
    assert_eq!(json_lines(&usage.err)[0]["error"]["kind"], "invalid");

    space.write("flows/f.md", "---\nrnu: x\n---\n");
    for command in ["flows", "schedules"] {
        space.exits(1, &[command]);
    }
}
