//! Inputs, outputs, `each` and the definitions all see a folder in the same way.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use crate::support::{Space, assert_has, assert_has_none, column, items, until, words};

/// A flow `copy`, which copies each file under `in` to `out`.
fn with_copying_flow() -> Space {
    let space = Space::new();
    let flow = "---
steps:
  copy:
    each: in/**/*.md
    inputs: '{{item}}'
    outputs: 'out/{{item.name}}'
    run: cp -- \"$RELEVO_INPUT\" \"$RELEVO_OUTPUT\"
---
";
    space.write("flows/copy.md", flow);
    space
}

#[test]
fn a_name_is_never_a_pattern_two_names_or_nothing() {
    let space = with_copying_flow();
    let names = [
        "[draft] a.md",
        "*.md",
        "{a,b}.md",
        "{{date}}.md",
        "-n.md",
        "two\nlines.md",
        "a\\b.md",
        "d.md",
    ];
    for name in names {
        space.write(&format!("in/{name}"), name);
    }
    space.ok(&words("run copy"));
    for name in names {
        assert_eq!(space.read(&format!("out/{name}")), name);
    }
    assert_eq!(space.count_in("out"), names.len());
}

#[test]
fn linked_folders_are_followed_without_circles_and_never_into_the_store() {
    let space = with_copying_flow();
    space.write("in/a.md", "a");
    space.write("../elsewhere/b.md", "b");
    space.write(".relevo/key.md", "key");
    space.shell(
        "ln -s ../../elsewhere in/linked; ln -s . in/circle; ln -s ../.relevo/key.md in/key.md",
    );
    space.ok(&words("run copy"));
    assert_eq!(
        (space.count_in("out"), space.read("out/b.md")),
        (2, "b".to_owned())
    );

    let id = space.add("true", &words("--input in/"));
    space.ok(&["run"]);
    let started = space.json(&["events", "--card", &id, "--kind", "started"]);
    let paths = column(items(&started["inputs"]), "path").to_string();
    assert_has(&paths, &["in/a.md", "in/linked/b.md"]);
    assert_has_none(&paths, &["circle"]);
}

#[test]
fn what_is_evicted_or_cannot_be_named_is_reported_and_not_taken_for_absent() {
    let space = with_copying_flow();
    space.write("in/a.md", "a");
    space.write("in/.b.md.icloud", "placeholder");
    // APFS refuses such a name, and then there is nothing to report.
    let has_odd_name = fs::write(space.root.join(OsStr::from_bytes(b"in/a\xf1o.md")), "x").is_ok();
    space.ok(&words("run copy"));
    let alerts = space.ok(&["alerts"]);
    assert_has(&alerts, &["in/b.md is only in the cloud"]);
    assert_eq!(alerts.contains("not UTF-8"), has_odd_name);

    let id = space.add("true", &words("--input in/*.md"));
    space.exits(1, &["run"]);
    assert_has(&space.message(&id), &["in/b.md", "cloud"]);
}

#[test]
fn a_conflict_copy_of_a_flow_is_not_loaded_and_the_owner_is_told() {
    let space = Space::new();
    let flow = "---\nrun: 'true'\n---\n";
    let copy = "flows/daily (conflicted copy 2027-01-03).md";
    for file in ["flows/daily.md", "flows/daily 2.md", copy] {
        space.write(file, flow);
    }
    assert_eq!(column(&space.lines(&["flows"]), "name"), json!(["daily"]));
    let _server = space.serve();
    until("the owner is told", || space.ok(&["alerts"]).contains(copy));
}

#[test]
fn a_tilde_is_the_home_folder_in_each_path_of_a_card() {
    let space = Space::new();
    space.write("../home/in.txt", "text");
    space.write("../home/body.md", "body");
    let flags = "--dir ~ --input ~/in.txt --output ~/out/copy.txt --body-file ~/body.md";
    space.add("cp \"$RELEVO_INPUT\" \"$RELEVO_OUTPUT\"", &words(flags));
    space.ok(&["run"]);
    assert_eq!(space.read("../home/out/copy.txt"), "text");
    assert!(!space.root.join("~").exists());
}

#[test]
fn a_flow_as_obsidian_saves_it_keeps_its_text_and_a_slip_is_still_caught() {
    let space = Space::new();
    let flow = "---
aliases:
tags:
  - chores
date modified: 2027-01-03
env: { PHONE: +34600111222, ZIP: 08001 }
run: echo $PHONE $ZIP > out
---
Use {{title}} and \\{{date}} on {{date}}.
";
    space.write("flows/call.md", flow);
    space.ok(&words("run call --for 2027-01-03"));
    assert_eq!(space.read("out"), "+34600111222 08001\n");
    assert_has(
        &space.ok(&words("show 1")),
        &["Use {{title}} and {{date}} on 2027-01-03."],
    );

    space.write("flows/call.md", flow.replace("aliases:", "shedule: daily"));
    assert_has(
        &space.exits(2, &words("run call")).err,
        &["flows/call.md:2", "schedule"],
    );
}

#[test]
fn steps_take_their_flows_walls_and_record() {
    let space = Space::new();
    space.write(
        "flows/a.md",
        "---\nrecord: true\nwrites: ../shared\nsteps:\n  one: { run: 'echo x > x' }\n---\n",
    );
    space.ok(&words("run a"));
    assert_eq!(space.card("2")["writes"], json!(["../shared"]));
    assert_has(&space.ok(&words("changes 1")), &["added", "x"]);
}

#[test]
fn a_large_import_with_one_bad_line_at_its_end_adds_nothing() {
    let space = Space::new();
    let mut lines = "{\"title\": \"a\", \"locks\": \"one\"}\n".repeat(30_000);
    space.write("good.jsonl", &lines);
    lines += "{\"title\": \"b\", \"after\": \"nobody\"}\n";
    space.write("bad.jsonl", &lines);
    assert_has(&space.exits(2, &words("import bad.jsonl")).err, &["30001"]);
    assert!(space.events("created").is_empty());

    // Behind their one lock, they are claimed one at a time and in order.
    space.ok(&words("import good.jsonl"));
    for id in ["1", "2", "3"] {
        let token = space.claim(&[]);
        space.exits(4, &["claim"]);
        assert_eq!(space.card(id)["state"], "running");
        space.ok(&["complete", "--token", &token]);
    }
    assert_eq!(space.card("30000")["state"], "pending");
}
