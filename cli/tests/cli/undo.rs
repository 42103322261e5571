//! The record of what attempts change, and taking that back.

use std::fs;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    GATE, Space, assert_has, assert_has_none, column, signal, text, until, words,
};
use crate::walled::{add_work, listing, with_agent};

/// A workspace with a few notes, whose agent runs the shell code that its card has in `DO`.
pub fn vault(settings: &str) -> Space {
    let space = with_agent(settings, "set -e; eval \"$DO\"; relevo complete");
    for name in ["diary", "recipes", "plans"] {
        space.write(&format!("notes/{name}.md"), format!("{name}\n1\n2\n3\n4\n"));
    }
    space
}

/// Adds a card for the agent, and returns its id.
pub fn add_doing(space: &Space, code: &str, flags: &str) -> String {
    let variable = format!("DO={code}");
    let mut arguments = vec![
        "add",
        "tidy",
        "--agent",
        "work",
        "--backoff",
        "0s",
        "--env",
        &variable,
    ];
    arguments.extend(flags.split_whitespace());
    space.ok(&arguments)
}

/// Has the agent do this, and returns the card's id.
pub fn have_done(space: &Space, code: &str, flags: &str) -> String {
    let id = add_doing(space, code, flags);
    space.ok(&["run"]);
    id
}

/// A line for each change, like `deleted notes/a.md output`.
pub fn changes(space: &Space, arguments: &str) -> Vec<String> {
    let listed = space.lines(&words(&format!("changes {arguments}")));
    let line = |change: &Value| {
        let others = change["others"].as_array().unwrap().iter();
        let others: String = others
            .map(|other| format!(" with {}", other["card"]))
            .collect();
        let proof = change["proof"].as_str().unwrap_or("during");
        format!(
            "{} {} {proof}{others}",
            text(&change["change"]),
            text(&change["path"])
        )
    };
    listed
        .iter()
        .filter(|change| change["change"].is_string())
        .map(line)
        .collect()
}

const MISCHIEF: &str =
    "rm notes/recipes.md; echo tidied > notes/diary.md; mkdir old; mv notes/plans.md old/
    ln -s notes/diary.md latest; echo index > index.md";

#[test]
fn every_change_is_listed_declared_or_not_and_an_undo_can_be_undone() {
    let space = vault("");
    let before = listing(&space);
    let id = have_done(&space, MISCHIEF, "--output index.md");
    let expected = [
        "added index.md output",
        "added latest during",
        "changed notes/diary.md during",
        "deleted notes/recipes.md during",
        "added old during",
        "moved old/plans.md during",
    ];
    assert_eq!(changes(&space, &id), expected);
    assert_eq!(changes(&space, "--since 1h"), expected);
    assert_has(
        &space.ok(&["changes", &id, "--diff"]),
        &["-diary", "+tidied", "notes/plans.md -> old/plans.md"],
    );
    assert_has(
        &space.ok(&["show", &id]),
        &["2 added, 1 changed, 1 moved, 1 deleted"],
    );
    assert_has(
        &space.ok(&words("events --file notes/plans.md")),
        &["files_changed"],
    );
    assert_has(
        &space.ok(&words("lineage notes/recipes.md")),
        &["deleted while card 1 ran"],
    );
    assert_has(&space.ok(&words("cat notes/recipes.md")), &["recipes\n1"]);
    assert_has(
        &space.ok(&words("cat notes/diary.md --at 1")),
        &["diary\n1"],
    );

    let after = listing(&space);
    let plan = space.ok(&["undo", &id, "--dry-run"]);
    assert_has(
        &plan,
        &[
            "bring back notes/recipes.md  (unproven)",
            "remove     index.md\n",
        ],
    );
    assert_eq!(listing(&space), after);

    let undo = space.json(&["undo", &id])["event"].to_string();
    assert_eq!(listing(&space), before);
    assert_eq!(space.read("notes/diary.md"), "diary\n1\n2\n3\n4\n");
    assert_eq!(space.card(&id)["outdated"], true);
    // What the owner does next is not undone by asking again.
    space.write("notes/diary.md", "tidied\n");
    assert_has(
        &space.exits(0, &["undo", &id]).err,
        &["nothing to take back"],
    );
    space.write("notes/diary.md", "diary\n1\n2\n3\n4\n");

    space.ok(&["undo", "--event", &undo]);
    assert_eq!(listing(&space), after);
    assert_eq!(space.read("latest"), "tidied\n");
    space.ok(&["undo", &id]);
    assert_eq!(listing(&space), before);
}

#[test]
fn a_night_is_taken_back_but_not_what_was_done_between_its_attempts() {
    let space = vault("");
    have_done(
        &space,
        "sed -i s/diary/one/ notes/diary.md; sed -i s/plans/one/ notes/plans.md",
        "",
    );
    space.shell(
        "sed -i s/4/mine/ notes/diary.md; sed -i s/one/mine/ notes/plans.md; rm notes/recipes.md",
    );
    have_done(
        &space,
        "sed -i s/one/two/ notes/diary.md; echo new > new.md",
        "",
    );
    space.add("echo x > plain.md", &[]);
    space.add("echo x > recorded.md", &["--record", "--after", "3"]);
    space.ok(&["run"]);

    let ran = space.exits(1, &words("undo --since 1h"));
    assert_has(
        &ran.out,
        &[
            "merge      notes/diary.md",
            "leave      notes/plans.md: it was edited since",
        ],
    );
    assert_has(&ran.err, &["nothing is on record of card 3"]);
    assert_eq!(space.read("notes/diary.md"), "diary\n1\n2\n3\nmine\n");
    assert_eq!(space.read("notes/plans.md"), "mine\n1\n2\n3\n4\n");
    let is_there = ["notes/recipes.md", "new.md", "plain.md", "recorded.md"]
        .map(|path| space.root.join(path).exists());
    assert_eq!(is_there, [false, false, true, false]);
}

#[test]
fn a_change_that_another_attempt_may_have_made_is_named_and_left() {
    let space = vault("");
    let _server = space.serve();
    let wait_for = |file: &str| format!("until [ -e ../{file} ]; do sleep 0.02; done");
    let slow = add_doing(&space, &format!("echo > alone.md; {}", wait_for("go")), "");
    space.awaited("alone.md");
    let quick = add_doing(
        &space,
        "rm notes/diary.md; echo x > own.md",
        "--output own.md",
    );
    space.ok(&["wait", &quick]);
    space.write("afterwards.md", "x2");
    // The owner edits a flow, which no agent could have.
    space.write("flows/mine.md", "---\nrun: 'true'\n---");
    space.exits(3, &["undo", &slow]);
    space.write("../go", "");
    space.ok(&["wait", &slow]);

    let of_slow = [
        "added afterwards.md during",
        "added alone.md during",
        "deleted notes/diary.md during with 2",
    ];
    assert_eq!(changes(&space, &slow), of_slow);
    assert_eq!(
        changes(&space, &quick),
        [
            "deleted notes/diary.md during with 1",
            "added own.md output with 1"
        ]
    );
    assert_has(
        &space.ok(&["undo", &slow]),
        &["leave      notes/diary.md: card 2 may have changed it"],
    );
    assert!(space.root.join("own.md").exists() && !space.root.join("alone.md").exists());

    // Together they are the only ones who could have.
    let told = space.ok(&words("undo --since 1h"));
    assert!(
        told.lines().any(|line| line == "remove     own.md"),
        "{told}"
    );
    assert_has(&space.read("notes/diary.md"), &["diary"]);
    assert!(!space.root.join("own.md").exists() && space.root.join("flows/mine.md").exists());
}

#[test]
fn a_command_that_is_not_recorded_counts_as_company_and_a_loss_raises_an_alert_with_its_cure() {
    let space = vault("");
    for number in 0..12 {
        space.write(&format!("many/{number}.md"), format!("note {number}"));
    }
    let _server = space.serve();
    space.add(&format!("echo > began; {GATE}"), &[]);
    space.awaited("began");
    let id = add_doing(&space, "rm many/?.md; : > many/10.md", "");
    space.ok(&["wait", &id]);
    let alert = space.json(&["alerts"]);
    assert_has(
        text(&alert["reason"]["message"]),
        &["11 files", "many/0.md"],
    );
    assert_has(
        text(&alert["reason"]["hint"]),
        &["`relevo undo 2 --doubtful`"],
    );
    assert_has(
        &space.exits(1, &["undo", &id]).out,
        &["card 1 may have changed it"],
    );
    space.ok(&["undo", &id, "--doubtful"]);
    assert_eq!(space.count_in("many"), 12);
    assert!(space.lines(&["alerts"]).is_empty());

    // What it declares, it may delete.
    space.ok(&[
        "wait",
        &add_doing(&space, "rm many/*; echo x > many/all", "--output many/"),
    ]);
    assert!(space.lines(&["alerts"]).is_empty());
    space.ok(&["wait", &add_doing(&space, "seq 12 | split -l1 - x", "")]);
    space.ok(&["wait", &add_doing(&space, "rm xa?", "")]);
    space.ok(&["ack"]);
    assert!(space.lines(&["alerts"]).is_empty());
}

#[test]
fn what_is_changed_after_the_work_while_no_engine_runs_is_not_taken_for_the_attempts() {
    let space = vault("");
    let server = space.serve();
    let id = add_doing(
        &space,
        "echo > began; until [ -e ../go ]; do sleep 0.02; done; echo x > notes/diary.md",
        "",
    );
    space.awaited("began");
    server.end_by(Signal::KILL);
    space.write("../go", "");
    until("the work has ended", || {
        space
            .read(".relevo/attempts/1.1/work.record")
            .contains("ended")
    });
    let ended = fs::metadata(space.root.join(".relevo/attempts/1.1/work.record"))
        .unwrap()
        .modified()
        .unwrap();
    until("the disk's clock has moved on", || {
        space.write("notes/plans.md", "the owner's, in the morning");
        let written = fs::metadata(space.root.join("notes/plans.md"))
            .unwrap()
            .modified()
            .unwrap();
        written
            .duration_since(ended)
            .is_ok_and(|later| later.as_millis() > 1)
    });
    space.ok(&["run"]);
    assert_has(
        &space.ok(&["undo", &id]),
        &["leave      notes/plans.md: it may have been changed after"],
    );
    assert_has(&space.read("notes/diary.md"), &["diary"]);
    assert_has(&space.read("notes/plans.md"), &["morning"]);
}

#[test]
fn what_is_changed_after_everything_was_killed_is_not_taken_for_the_attempts() {
    let space = vault("");
    let server = space.serve();
    let work = "[ -e ../go ] && exit; : > notes/diary.md; echo $$ $PPID > pids; exec sleep 600";
    space.add(work, &words("--input notes/ --output notes/"));
    let pids = space.awaited("pids");
    server.end_by(Signal::KILL);
    for pid in pids.split_whitespace().rev() {
        signal(pid.parse().unwrap(), Signal::KILL);
    }
    let killed = SystemTime::now();
    until("the keeper's heartbeat is overdue", || {
        space.write("notes/plans.md", "the owner's, in the morning");
        let written = fs::metadata(space.root.join("notes/plans.md")).unwrap();
        written.modified().unwrap() > killed + Duration::from_millis(1200)
    });
    space.write("../go", "");
    space.relevo(&["run"]);
    assert_has(&space.read("notes/diary.md"), &["diary"]);
    assert_has(&space.read("notes/plans.md"), &["morning"]);
}

#[test]
fn a_file_that_cannot_be_put_back_raises_an_alert() {
    let space = vault("secrets.KEY = 'hunter2-hunter2'");
    let flags = "--secret KEY --input notes/diary.md --output notes/diary.md --max-attempts 1";
    space.add("echo $KEY > notes/diary.md; false", &words(flags));
    space.exits(1, &["run"]);
    assert_has(
        &space.ok(&["alerts"]),
        &["cannot be put back, such as notes/diary.md"],
    );
}

#[test]
fn cards_that_were_built_on_what_is_taken_back_become_outdated() {
    let space = vault("");
    have_done(&space, "echo x > a.md", "--output a.md");
    space.add("true", &["--after", "1"]);
    space.add("true", &["--after", "2"]);
    space.add("true", &["--input", "a.md"]);
    space.add("true", &["--input", "notes/"]);
    space.ok(&["run"]);
    assert_eq!(space.json(&["undo", "1"])["outdated"], json!([1, 2, 3, 4]));
    space.ok(&["rebuild"]);
    assert_eq!(
        column(&space.lines(&["list", "--state", "done"]), "outdated"),
        json!([true, true, true, true, false])
    );
}

#[test]
fn a_capture_that_is_moved_back_is_not_filed_again() {
    let space = vault("");
    space.write(
        "agent.sh",
        "mv \"$RELEVO_ITEM\" notes/ && relevo complete --output \"notes/${RELEVO_ITEM#*/}\"",
    );
    space.write(
        "flows/file.md",
        "---\nwatch: captures/*.md\nagent: work\n---\nFile it.",
    );
    fs::create_dir(space.root.join("captures")).unwrap();
    let _server = space.serve();
    let filed = |name: &str| {
        space.write(&format!("captures/{name}"), format!("about {name}\n"));
        space.awaited(&format!("notes/{name}"));
        until("its run is over", || {
            space.lines(&words("list --state running")).is_empty()
        });
    };
    until("the watch is known", || {
        !space.events("flow_noticed").is_empty()
    });
    filed("a.md");
    assert_eq!(changes(&space, "1"), ["moved notes/a.md output"]);
    space.ok(&["undo", "1"]);
    filed("b.md");
    assert_eq!(space.read("captures/a.md"), "about a.md\n");
}

#[test]
fn a_failed_edit_in_place_is_put_back_and_the_retry_can_read_it() {
    let space = vault("");
    let code =
        "[ $RELEVO_ATTEMPT = 1 ] && { echo cut > notes/diary.md; echo draft > draft.md; exit 1; }
        cp $RELEVO_CARD_FILE seen.json; cat $(dirname $RELEVO_CARD_FILE)/failed/*/* > failed.txt
        echo more >> notes/diary.md";
    let id = have_done(
        &space,
        code,
        "--input notes/diary.md --output notes/diary.md --max-attempts 2",
    );
    assert_eq!(space.read("notes/diary.md"), "diary\n1\n2\n3\n4\nmore\n");
    assert_eq!(
        (
            space.read("failed.txt").trim(),
            space.read("draft.md").trim()
        ),
        ("cut", "draft")
    );
    let seen: Value = serde_json::from_str(&space.read("seen.json")).unwrap();
    let named = &seen["changed_by_failed_attempt"][0];
    assert_eq!(named["path"], "notes/diary.md");
    assert_has(text(&named["failed_copy"]), &["failed/0/diary.md"]);
    let failure = space.events("files_changed")[0]["seq"].to_string();
    assert_eq!(
        space.ok(&["cat", "notes/diary.md", "--at", &failure]),
        "cut"
    );

    space.ok(&["undo", &id]);
    assert_eq!(space.read("notes/diary.md"), "diary\n1\n2\n3\n4\n");
}

#[test]
fn a_plain_commands_failed_edit_is_put_back_too_but_a_rejected_one_stays() {
    let space = vault("");
    let in_place = ["--input", "notes/*.md", "--output", "notes/*.md"];
    space.add("rm notes/plans.md; : > notes/diary.md; false", &in_place);
    space.exits(1, &["run"]);
    assert_has(
        &(space.read("notes/diary.md") + &space.read("notes/plans.md")),
        &["diary", "plans"],
    );
    // The glob could have covered an edit of the owner's.
    assert_has(
        &space.ok(&["alerts"]),
        &["2 files that changed while it ran went back"],
    );

    let id = space.add(
        "echo more >> notes/diary.md",
        &[&in_place[..], &["--review", "human"]].concat(),
    );
    space.relevo(&["run"]);
    space.ok(&["reject", &id, "add another"]);
    space.relevo(&["run"]);
    assert_has(&space.read("notes/diary.md"), &["more\nmore\n"]);
}

#[test]
#[ignore = "needs strace"]
fn an_undo_that_is_killed_at_any_step_is_finished_by_the_next_command() {
    let mut kills = 0;
    for call in ["renameat", "unlinkat", "unlink", "fsync"] {
        for nth in 1.. {
            let space = vault("");
            let before = listing(&space);
            let id = have_done(&space, MISCHIEF, "");
            let after = listing(&space);
            let mut strace = space.tool(crate::needs::on_path("strace"));
            strace.args([
                "-f",
                "-o",
                "/dev/null",
                "-e",
                &format!("inject={call}:signal=KILL:when={nth}"),
            ]);
            if strace
                .arg(&space.program)
                .args(["undo", &id])
                .output()
                .unwrap()
                .status
                .success()
            {
                break;
            }
            kills += 1;
            let undos = space.events("undone").len();
            let expected = [after, before];
            assert_eq!(listing(&space), expected[undos], "killed at {call} {nth}");
        }
    }
    assert!(kills > 10, "{kills}");
}

#[test]
fn an_agent_can_neither_undo_nor_hide_a_childs_work() {
    let space = vault("");
    space.write(
        "agents/work.md",
        "---\nmax_attempts: 1\nspawns: [work]\n---\nWork.",
    );
    have_done(&space, "rm notes/diary.md", "");
    space.write(
        "agent.sh",
        "relevo undo 1 || relevo add t --agent work --record=false || relevo complete",
    );
    let id = add_work(&space, "");
    space.ok(&["run"]);
    assert_has(&space.ok(&["logs", &id]), &["not recorded"]);
    assert_has_none(&space.ok(&["events"]), &["undone"]);
}
