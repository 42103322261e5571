use serde_json::json;

use crate::agents::scripted;
use crate::inbox::Inbox;
use crate::support::*;

fn files(space: &Space) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let walk = walkdir::WalkDir::new(space.root.parent().unwrap())
        .sort_by_file_name()
        .into_iter();
    let files = walk
        .filter_entry(|entry| entry.file_name() != ".relevo")
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|file| (file.path().to_owned(), std::fs::read(file.path()).unwrap()))
        .collect()
}

#[test]
fn a_failed_step_is_reproduced_after_its_input_was_overwritten_and_passes_under_current_once_fixed()
{
    let space = Space::new();
    let flow = |command: &str| {
        format!(
            "---\nmax_attempts: 1\nsteps:\n  sum:\n    each: in/*.txt\n    inputs: ['{{{{item}}}}']\n    outputs: ['out/{{{{item.stem}}}}']\n    run: {command}\n---\n"
        )
    };
    space.write(
        "flows/sum.md",
        flow(r#"expr $(cat "$RELEVO_INPUT") + 1 > "$RELEVO_OUTPUT""#),
    );
    space.write("in/a.txt", "1,000\n");
    space.exits(1, &["run", "sum"]);
    space.write("in/a.txt", "5\n");
    let (events, before) = (space.lines(&["events"]), files(&space));

    assert_has(
        &space.exits(1, &["replay", "3"]).out,
        &["the same outcome", "input in/a.txt has changed", "-1,000"],
    );
    assert!(space.lines(&["events"]) == events && files(&space) == before);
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
    assert_eq!(
        json!([
            report["same"],
            report["now"]["outcome"],
            report["differences"][0]["what"]
        ]),
        json!([false, "completed", "`run`"])
    );
    assert_eq!(
        (
            space.read("../scratch/out/a").as_str(),
            space.stands("3").as_str()
        ),
        ("1001\n", "failed exit_status")
    );
}

#[test]
fn an_agent_gets_the_recorded_prompt_and_nothing_that_it_adds_is_sent() {
    let inbox = Inbox::new();
    let script = "relevo add tell --notify hook; cat prompt$RELEVO_CARD.$RELEVO_ATTEMPT > out.md; echo \"$RELEVO_MODEL\" >> out.md; grep -q Fixed out.md";
    let space = scripted(
        "command",
        script,
        "channels.hook = { kind = 'webhook', url = 'URL', alerts = false }"
            .replace("URL", &inbox.url)
            .as_str(),
    );
    space.write("agents/a.md", "---\nspawns: notify:hook\n---\nBroken.");
    space.ok(&[
        "add",
        "t",
        "--agent",
        "a",
        "--output",
        "out.md",
        "--max-attempts",
        "2",
        "--backoff",
        "0s",
    ]);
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
    ["../linked/in.md", "../project/in.md"]
        .iter()
        .for_each(|path| space.write(path, "then\n"));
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
        &[
            "--dir",
            "../project",
            "--input",
            "in.md",
            "--output",
            "out.md",
        ],
    );
    space.ok(&["run"]);
    ["../linked/in.md", "../linked/again.md", "../project/in.md"]
        .iter()
        .for_each(|path| space.write(path, "now\n"));
    let before = files(&space);
    for card in ["1", "2"] {
        let report = space.json(&["replay", card]);
        assert_eq!(
            json!([
                report["same"],
                report["now"]["inputs"].as_array().unwrap().len(),
                report["differences"].as_array().unwrap().len()
            ]),
            json!([true, 1, 1]),
            "{report}"
        );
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
    assert_eq!(
        (
            space.lines(&["events"]),
            space.read("../log.txt").as_str(),
            space.read("hooked").as_str()
        ),
        (events, "keep\nmore\n", "\n")
    );
}
