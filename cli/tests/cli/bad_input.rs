use crate::support::*;

#[test]
fn a_bad_import_is_refused_with_its_place_and_cause_and_adds_nothing() {
    let space = Space::new();
    let cases = [
        (
            r#"{"title": "t", "prioriy": 1}"#,
            "did you mean `priority`?",
        ),
        (r#"{"title": "t", "after": "nope"}"#, "`nope`, and no card"),
        (
            r#"{"title": "t", "timeout": "5 parsecs"}"#,
            "`5 parsecs` is not a duration",
        ),
        (r#"{"title": "t", "run": "x""#, "EOF while parsing"),
        (r#"{"title": "t", "run": "a", "run": "b"}"#, "given twice"),
        (r#"{"run": "x"}"#, "needs a `title`"),
        (r#"{"title": "t", "key": "good"}"#, "two different cards"),
        (r#"{"title": "t", "secrets": "TOKEN"}"#, "no secret `TOKEN`"),
        (
            "{\"title\": \"t\", \"key\": \"a\", \"after\": \"b\"}\n{\"title\": \"t\", \"key\": \"b\", \"after\": \"a\"}",
            "a -> b -> a",
        ),
    ];
    for (line, cause) in cases {
        space.write(
            "cards.jsonl",
            format!("{{\"title\": \"fine\", \"key\": \"good\"}}\n\n{line}\n"),
        );
        let said = space.exits(2, &["import", "cards.jsonl"]).err;
        assert!(
            said.contains("--> cards.jsonl:3") && said.contains(cause),
            "{said}"
        );
    }
    assert_eq!(space.json(&["verify"])["events"], 0);
}

#[test]
fn an_import_saved_as_utf16_with_windows_line_ends_is_read() {
    let space = Space::new();
    let text = "\u{feff}{\"title\": \"año\"}\r\n{\"title\": \"two\"}\r\n";
    space.write(
        "cards.jsonl",
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    space.ok(&["import", "cards.jsonl"]);
    assert_eq!(
        [&space.card("1")["title"], &space.card("2")["title"]],
        ["año", "two"]
    );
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
    assert!(
        said.contains("--> relevo.toml:2:1") && said.contains("did you mean `concurrency`?"),
        "{said}"
    );
}

#[test]
fn outside_a_workspace_nothing_is_created() {
    let space = Space::bare("elsewhere");
    assert!(space.exits(2, &["add", "t"]).err.contains("relevo init"));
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
    let usage = space.command(&["show", "--json"]).output().unwrap();
    assert_eq!(
        serde_json::from_slice::<serde_json::Value>(&usage.stderr).unwrap()["error"]["kind"],
        "invalid"
    );
    space.write("flows/f.md", "---\nrnu: x\n---\n");
    ["flows", "schedules"]
        .into_iter()
        .for_each(|command| drop(space.exits(1, &[command])));
}
