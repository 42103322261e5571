//! A replay runs a past attempt again in a scratch folder, and touches nothing else.

use std::collections::BTreeMap;
use std::path::PathBuf;

use walkdir::WalkDir;

use crate::agents::scripted;
use crate::inbox::Inbox;
use crate::support::{Space, assert_has, items, words};

/// The content of every file in and beside the workspace, except those of the store.
fn files(space: &Space) -> BTreeMap<PathBuf, Vec<u8>> {
    let walk = WalkDir::new(space.root.parent().unwrap()).into_iter();
    let mut files = BTreeMap::new();
    for entry in walk.filter_entry(|entry| entry.file_name() != ".relevo") {
        let entry = entry.unwrap();
        if entry.file_type().is_file() {
            let content = std::fs::read(entry.path()).unwrap();
            files.insert(entry.into_path(), content);
        }
    }
    files
}

#[test]
fn a_failed_step_is_reproduced_after_its_input_was_overwritten_and_passes_under_current_once_fixed()
{
    let space = Space::new();
    let template = "---
max_attempts: 1
steps:
  sum:
    each: in/*.txt
    inputs: ['{{item}}']
    outputs: ['out/{{item.stem}}']
    run: COMMAND
---";
    let flow = |command: &str| template.replace("COMMAND", command);
    space.write(
        "flows/sum.md",
        flow(r#"expr $(cat "$RELEVO_INPUT") + 1 > "$RELEVO_OUTPUT""#),
    );
    space.write("in/a.txt", "1,000\n");
    space.exits(1, &["run", "sum"]);
    space.write("in/a.txt", "5\n");
    let events = space.lines(&["events"]);
    let before = files(&space);

    assert_has(
        &space.exits(1, &["replay", "3"]).out,
        &["the same outcome", "input in/a.txt has changed", "-1,000"],
    );
    assert_eq!(space.lines(&["events"]), events);
    assert!(files(&space) == before);
    assert_has(
        &space.exits(3, &["replay", "1"]).err,
        &["relevo list --parent 1"],
    );

    space.write(
        "flows/sum.md",
        flow(r#"expr $(tr -d , < "$RELEVO_INPUT") + 1 > "$RELEVO_OUTPUT""#),
    );
    std::fs::remove_dir_all(space.root.join("in")).unwrap();
    space.exits(1, &["replay", "3"]);
    let report = space.json(&["replay", "3", "--current", "--dir", "../scratch"]);
    assert_eq!(report["same"], false);
    assert_eq!(report["now"]["outcome"], "completed");
    assert_eq!(report["differences"][0]["what"], "`run`");
    assert_eq!(space.read("../scratch/out/a"), "1001\n");
    assert_eq!(space.stands("3"), "failed exit_status");
}

#[test]
fn an_agent_gets_the_recorded_prompt_and_nothing_that_it_adds_is_sent() {
    let inbox = Inbox::new();
    let script = r#"relevo add tell --notify hook
        cat prompt$RELEVO_CARD.$RELEVO_ATTEMPT > out.md; echo "$RELEVO_MODEL" >> out.md
        grep -q Fixed out.md"#;
    let url = &inbox.url;
    let channel = format!("channels.hook = {{ kind = 'webhook', url = '{url}', alerts = false }}");
    let space = scripted("command", script, &channel);
    space.write("agents/a.md", "---\nspawns: notify:hook\n---\nBroken.");
    space.ok(&words(
        "add t --agent a --output out.md --max-attempts 2 --backoff 0s",
    ));
    space.exits(1, &["run"]);
    space.write("agents/a.md", "---\nspawns: notify:hook\n---\nFixed.");
    assert_has(
        &space
            .exits(1, &["replay", "1", "--model", "tiny", "--dir", "../again"])
            .out,
        &[
            "attempt 2: the same",
            "profile of a has changed",
            "model was not set, and is tiny",
        ],
    );
    assert_eq!(
        space.read("../again/out.md"),
        space.read("prompt1.2") + "tiny\n"
    );
    assert_has(
        &space.ok(&["replay", "1", "--current"]),
        &["a different outcome", "+Fixed."],
    );
    assert!(inbox.all().is_empty());
}

#[test]
fn a_replay_writes_through_no_link_no_full_path_and_no_outside_folder() {
    let space = Space::new();
    for path in ["../linked/in.md", "../project/in.md"] {
        space.write(path, "then\n");
    }
    std::os::unix::fs::symlink("../linked", space.root.join("link")).unwrap();
    space.add(
        &format!(
            "cat link/in.md > link/out.md; echo >> {}/count",
            space.root.display()
        ),
        &["--input", "link/*n.md", "--output", "link/out.md"],
    );
    space.add(
        "cat in.md >> out.md",
        &words("--dir ../project --input in.md --output out.md"),
    );
    space.ok(&["run"]);
    for path in ["../linked/in.md", "../linked/again.md", "../project/in.md"] {
        space.write(path, "now\n");
    }
    let before = files(&space);
    for card in ["1", "2"] {
        let report = space.json(&["replay", card]);
        assert_eq!(report["same"], true, "{report}");
        assert_eq!(items(&report["now"]["inputs"]).len(), 1, "{report}");
        assert_eq!(items(&report["differences"]).len(), 1, "{report}");
    }
    assert!(files(&space) == before);
}

#[test]
fn recorded_settings_hooks_and_full_paths_outside_stay_in_the_copy_too() {
    let space = Space::bare("vault");
    let outside = space.root.with_file_name("log.txt").display().to_string();
    space.write(
        "relevo.toml",
        format!(
            "store.dir = '{0}/../db'\nhooks.before_attempt = 'echo >> {0}/hooked'",
            space.root.display()
        ),
    );
    space.write("../log.txt", "keep\n");
    space.add(
        &format!("grep -q keep {outside} && echo more >> {outside}"),
        &["--input", "relevo.toml", "--output", &outside],
    );
    space.ok(&["run"]);
    let events = space.lines(&["events"]);
    assert_has(
        &space.ok(&["replay", "1"]),
        &["the same outcome", "Nothing that was recorded differs"],
    );
    assert_eq!(space.lines(&["events"]), events);
    assert_eq!(space.read("../log.txt"), "keep\nmore\n");
    assert_eq!(space.read("hooked"), "\n");
}
