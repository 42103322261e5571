//! The board as folders.

use std::collections::BTreeMap;
use std::fs;

use walkdir::WalkDir;

use crate::support::{Space, assert_has, text, until};

fn mirrored() -> Space {
    let space = Space::new();
    space.write("relevo.toml", "mirror = true");
    space
}

/// The text of every file under `board`, by its path from the workspace.
fn notes(space: &Space) -> BTreeMap<String, String> {
    let mut notes = BTreeMap::new();
    // A server may move a file while it is walked. It is then left out, or read as empty.
    for entry in WalkDir::new(space.root.join("board")).into_iter().flatten() {
        if entry.file_type().is_file() {
            let path = entry.path().strip_prefix(&space.root).unwrap();
            let path = path.to_str().unwrap();
            notes.insert(path.to_owned(), space.read(path));
        }
    }
    notes
}

#[test]
fn a_routine_run_leaves_a_note_only_if_it_went_badly() {
    let space = mirrored();
    space.write(
        "flows/tick.md",
        "---\nschedule: '0 3 1 1 *'\nrun: test ! -e broken\n---\n",
    );
    space.ok(&["run", "tick"]);
    space.write("broken", "");
    space.exits(1, &["run", "tick"]);
    let notes = notes(&space);
    let of_runs: Vec<_> = notes.keys().filter(|path| path.contains("tick")).collect();
    assert_eq!(of_runs.len(), 1, "{of_runs:?}");
    assert_has(of_runs[0], &["board/failed/"]);
}

#[test]
fn notes_follow_their_cards_are_rebuilt_the_same_and_old_ones_are_archived() {
    let space = mirrored();
    space.ok(&[
        "add",
        "../Año: ![x](y)",
        "--run",
        "relevo milestone 'half way'; echo a > 'a b.md'",
        "--output",
        "a b.md",
    ]);
    assert_eq!(
        notes(&space).keys().collect::<Vec<_>>(),
        ["board/pending/1 .. Año x (y).md"]
    );

    space.ok(&["run"]);
    let before = notes(&space);
    assert_has(
        &before["board/done/1 .. Año x (y).md"],
        &[
            "state: done",
            "half way",
            "wrote [a b.md](../../a%20b.md)",
            r"# ../Año: !\[x\](y)",
        ],
    );

    fs::remove_dir_all(space.root.join("board")).unwrap();
    space.ok(&["run"]);
    assert_eq!(notes(&space), before);

    space.write("relevo.toml", "mirror = true\nretention.notes = '0s'");
    let _server = space.serve();
    let archived = format!(
        "board/archive/{}/1 .. Año x (y).md",
        &text(&space.card("1")["updated"])[..7]
    );
    until("it is archived", || {
        space.read(&archived).contains("(../../../a%20b.md)") && notes(&space).len() == 1
    });
}

#[test]
fn a_note_moved_by_hand_is_put_back_and_nothing_typed_in_it_is_lost() {
    const PENDING: &str = "board/pending/1 Call Ana.md";
    const CANCELLED: &str = "board/cancelled/1 Call Ana.md";
    let space = mirrored();
    space.ok(&["add", "Call Ana"]);
    let original = space.read(PENDING);
    let edited =
        original.replace("# Call Ana\n", "# Call Ana\nher number is 555\n") + "after lunch";
    space.write("board/done/renamed.md", edited.replace('\n', "\r\n"));
    space.write("board/done/1 mine.md", "not a note");
    fs::remove_file(space.root.join(PENDING)).unwrap();

    let _server = space.serve();
    let typed = "after lunch\n\nher number is 555\n";
    until("it is put back", || space.read(PENDING).ends_with(typed));
    assert_eq!(space.stands("1"), "pending unclaimed");

    space.ok(&["cancel", "1"]);
    until("it follows its card", || {
        space.read(CANCELLED).contains("state: cancelled")
    });
    assert!(
        space
            .read(CANCELLED)
            .ends_with(&format!("## Your notes\n\n{typed}"))
    );

    // An editor saves what it still had open.
    space.write(
        PENDING,
        edited.replace("after lunch", "or\n\n---\ntomorrow"),
    );
    until("the copy is folded in", || space.read(PENDING).is_empty());
    assert!(
        space
            .read(CANCELLED)
            .ends_with("her number is 555\n\nor\n\n---\ntomorrow\n")
    );
    assert_eq!(notes(&space).len(), 2);
    assert_eq!(space.read("board/done/1 mine.md"), "not a note");
}

#[test]
fn an_inbox_note_becomes_a_card_once_and_a_bad_one_stays_with_its_reason() {
    let space = mirrored();
    space.write(
        "board/inbox/good.md",
        "---\nrun: echo >> ran\ntags: [home]\n---\n# Water\nthe plants",
    );
    space.write("board/inbox/bad.md", "---\nrun: 'true'\ntimeuot: 5m\n---\n");
    space.ok(&["run"]);
    assert_has(
        &space.card("1").to_string(),
        &[
            r#""title":"Water""#,
            r#""body":"the plants""#,
            r#"["home"]"#,
        ],
    );
    assert_has(
        &space.read("board/inbox/bad.error.md"),
        &["board/inbox/bad.md:3:1", "did you mean `timeout`?"],
    );
    assert_has(&space.ok(&["alerts"]), &["bad.md"]);

    // As if the engine had died between adding the card and moving the note.
    fs::rename(
        space.root.join("board/inbox/taken/1 good.md"),
        space.root.join("board/inbox/good.md"),
    )
    .unwrap();
    space.write("board/inbox/bad.md", "---\nrun: 'true'\n---\n");
    let _server = space.serve();
    until("the inbox is empty", || space.count_in("board/inbox") == 1);
    space.ok(&["wait", "2"]);
    assert_eq!(space.lines(&["list"]).len(), 2);
    assert_eq!(space.read("ran"), "\n");
}
