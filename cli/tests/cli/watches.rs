//! A watch processes each real file once, whole.

use std::fs;
use std::io::Write;

use serde_json::json;

use crate::support::{GATE, Process, Space, assert_has, column, text, until};

/// Notes the item in `ran`, a line for each run.
const NOTE: &str = "echo \"$RELEVO_ITEM\" >> ran";

/// A server whose flow `intake` watches `in/*`, with this command and these further keys.
fn watching(run: &str, more: &str) -> (Space, Process) {
    let space = Space::new();
    fs::create_dir(space.root.join("in")).unwrap();
    let flow = format!(
        "---\nwatch: in/*\nbackoff: 0s\nrun: {}\n{more}\n---\n",
        json!(run)
    );
    space.write("flows/intake.md", flow);
    let server = space.serve();
    until("the watch has begun", || {
        !space.events("flow_noticed").is_empty()
    });
    (space, server)
}

fn wait_for_runs(space: &Space, count: usize) {
    until(&format!("{count} runs are made"), || {
        space.lines(&["list"]).len() == count
    });
}

/// Once a later file has been processed, the watch has had its chance at every earlier one.
fn process_a_last_file(space: &Space) {
    space.write("in/last", "x");
    until("the last file is processed", || {
        space.read("ran").contains("in/last")
    });
}

#[test]
fn placeholders_and_temporary_files_are_no_items_and_a_conflict_copy_is_told_of() {
    let (space, _server) = watching(NOTE, "");
    let copy = "a.sync-conflict-20270103-081500-ABCDEFG.md";
    for name in ["a.pdf.crdownload", "~$a.docx", "a.md~", copy] {
        space.write(&format!("in/{name}"), "x");
    }
    space.write("in/a.pdf", "");
    process_a_last_file(&space);
    space.write("in/a.pdf", "whole");
    until("it is processed", || space.read("ran").contains("a.pdf"));
    assert_eq!(space.read("ran"), "in/last\nin/a.pdf\n");
    assert_has(&space.ok(&["alerts"]), &["watch:intake", copy]);
}

#[test]
fn an_upload_that_goes_on_during_its_run_ends_as_one_whole_result_with_no_alert() {
    let run = format!(
        "cp \"$RELEVO_ITEM\" copy; echo > began; {GATE}; grep -q end copy && cp copy result"
    );
    let (space, _server) = watching(&run, "max_attempts: 1");
    space.write("in/a", "start ");
    space.awaited("began");
    let mut upload = fs::File::options()
        .append(true)
        .open(space.root.join("in/a"))
        .unwrap();
    upload.write_all(b"end\n").unwrap();
    drop(upload);
    space.write("go", "");
    assert_eq!(space.awaited("result"), "start end");
    space.wait_until("2", "done");
    assert_eq!(space.card("1")["state"], "cancelled");
    assert!(space.events("alert_raised").is_empty());
}

#[test]
fn an_item_that_grows_after_one_step_has_read_it_is_not_filed_by_the_next() {
    let space = Space::new();
    let flow = format!(
        "---
watch: in/*
existing: process
steps:
  convert:
    inputs: '{{{{item}}}}'
    outputs: result
    run: cp $RELEVO_ITEM result; {GATE}
  file: {{ after: convert, run: mv $RELEVO_ITEM filed }}
---
"
    );
    space.write("flows/intake.md", flow);
    space.write("in/a", "half\n");
    let _server = space.serve();
    space.awaited("result");
    space.shell("echo rest >> in/a; : > go");
    assert_eq!(space.awaited("filed"), "half\nrest");
    assert_eq!(space.read("result"), "half\nrest\n");
}

#[test]
fn a_flow_that_edits_its_item_does_not_loop_and_is_told_to_declare_that() {
    let run = format!("{NOTE}; echo tag >> \"$RELEVO_ITEM\"");
    let (space, _server) = watching(&run, "");
    space.write("in/a", "a\n");
    until("the owner is told", || {
        space.ok(&["alerts"]).contains("edit their items")
    });
    process_a_last_file(&space);
    assert_eq!(space.read("in/a"), "a\ntag\ntag\n");
}

#[test]
fn a_flow_that_declares_its_edit_runs_once_for_each_file() {
    let run = format!("{NOTE}; echo tag >> \"$RELEVO_ITEM\"");
    let (space, _server) = watching(&run, "inputs: '{{item}}'\noutputs: '{{item}}'");
    space.write("in/[a]*", "a\n");
    wait_for_runs(&space, 1);
    space.wait_until("1", "done");
    process_a_last_file(&space);
    assert_eq!(space.read("ran"), "in/[a]*\nin/last\n");
}

#[test]
fn a_file_that_is_renamed_or_removed_while_its_run_is_queued_is_followed_or_dropped() {
    let (space, _server) = watching(&format!("{GATE}; {NOTE}"), "inputs: '{{item}}'");
    for name in ["a", "b", "c"] {
        space.write(&format!("in/{name}"), name);
    }
    wait_for_runs(&space, 3);
    space.shell("mv in/b in/renamed; rm in/c; : > go");
    until("the renamed file is processed", || {
        space.read("ran").contains("renamed")
    });
    space.wait_until("4", "done");
    assert_eq!(space.read("ran"), "in/a\nin/renamed\n");
    assert_eq!(space.health(), "ok");
}

#[test]
fn an_item_that_waits_for_a_person_or_fails_holds_up_no_other() {
    let run =
        format!("case $RELEVO_ITEM in in/a) relevo ask which;; in/b) exit 1;; *) {NOTE};; esac");
    let (space, _server) = watching(&run, "max_attempts: 1");
    space.write("in/a", "a");
    space.write("in/b", "b");
    wait_for_runs(&space, 2);
    process_a_last_file(&space);
    let states = [space.card("1"), space.card("2")];
    assert_eq!(column(&states, "state"), json!(["blocked", "failed"]));
}

#[test]
fn a_file_does_not_replace_the_result_of_its_namesake() {
    let run = format!("cp \"$RELEVO_ITEM\" \"$RELEVO_OUTPUT\"; echo x > index; {NOTE}");
    let (space, _server) = watching(&run, "outputs: ['out/{{item.stem}}.md', index]");
    space.shell("echo first > in/scan.pdf; echo second > in/scan.txt");
    process_a_last_file(&space);
    let refusal = "in/scan.txt would replace out/scan.md, which is made from in/scan.pdf";
    until("the owner is told", || {
        space.ok(&["alerts"]).contains(refusal)
    });

    space.shell("mv in/scan.txt in/other.txt");
    assert_eq!(space.awaited("out/other.md"), "second");
    assert_eq!(space.read("out/scan.md"), "first\n");
}

#[test]
fn a_watch_that_is_blank_or_has_no_folder_says_so() {
    let space = Space::new();
    space.write("flows/blank.md", "---\nwatch: ''\nrun: 'true'\n---\n");
    space.write(
        "flows/astray.md",
        "---\nwatch: Inbx/*.md\nrun: 'true'\n---\n",
    );
    let _server = space.serve();
    until("both are told of", || {
        let alerts = space.lines(&["alerts"]);
        let keys: Vec<_> = alerts.iter().map(|alert| text(&alert["key"])).collect();
        keys.contains(&"watch:astray") && keys.iter().any(|key| key.ends_with(":blank"))
    });
    assert_has(&space.ok(&["alerts"]), &["Inbx"]);
}

#[test]
fn a_burst_of_files_gets_one_run_each() {
    let (space, _server) = watching("true", "hold: true");
    space.shell("cd in; seq 1200 | split -l1 -a4");
    until("every file is seen", || {
        space.events("file_seen").len() >= 1200
    });
    assert_eq!(space.events("created").len(), 1200);
}

#[test]
fn each_run_is_titled_after_its_file_and_their_failures_are_still_one_cause() {
    let (space, _server) = watching("false", "max_attempts: 1");
    let long = "minutes of the annual meeting of the board.pdf";
    space.write(&format!("in/{long}"), "x");
    space.write("in/tax return.pdf", "x");
    until("both runs have failed", || {
        space.lines(&["list", "--state", "failed"]).len() == 2
    });
    assert_has(&space.ok(&["list"]), &["intake tax return.pdf", long]);
    assert_has(
        &space.ok(&["digest"]),
        &["(intake minutes of th…ing of the board.pdf)"],
    );
    until("an alert names one and counts the other", || {
        space.ok(&["alerts"]).contains(" (1 more")
    });
}

#[test]
fn the_alert_for_a_step_of_a_watch_names_the_file() {
    let space = Space::new();
    space.write("in/tax return.pdf", "x");
    space.write(
        "flows/intake.md",
        "---\nwatch: in/*\nmax_attempts: 1\nsteps:\n  convert: {run: 'false'}\n---\n",
    );
    space.exits(1, &["run", "intake", "-p", "item=in/tax return.pdf"]);
    assert_has(&space.ok(&["alerts"]), &["(convert tax return.pdf)"]);
}
