//! The service on a Mac. `launchctl` is a script.

use serde_json::Value;

use crate::support::{Space, assert_has, succeed, text};

const INSTALL: [&str; 4] = ["service", "install", "--manager", "launchd"];

/// A workspace whose `launchctl` notes its verbs, and fails the first two `bootstrap`s with this
/// status.
fn with_launchctl(status: i32) -> Space {
    let mut space = Space::new();
    let script = format!(
        "#!/bin/sh
        echo $1 >> asked
        [ $1 = bootout ] || [ $(grep -c bootstrap asked) -gt 2 ] || exit {status}\n"
    );
    space.write_program("tools/launchctl", &script);
    let tools = space.root.join("tools");
    space.put_on_path(&tools);
    space
}

#[test]
fn installing_waits_for_the_old_job_to_be_unloaded() {
    let space = with_launchctl(5);
    space.ok(&INSTALL);
    assert_eq!(
        space.read("asked"),
        "bootout\n".repeat(2) + &"bootstrap\n".repeat(4)
    );
}

#[test]
fn any_other_failure_of_launchctl_is_reported_at_once() {
    let space = with_launchctl(125);
    assert_has(&space.exits(1, &INSTALL).err, &["launchctl bootstrap"]);
    assert_eq!(space.read("asked").matches("bootstrap").count(), 1);
}

/// The jobs that `service install` would write: the server's, and then the watchdog's.
pub fn launchd_jobs(space: &Space) -> Vec<Value> {
    let files = space.lines(&["service", "install", "--manager", "launchd", "--print"]);
    let parse = |file: &Value| plist::from_bytes(text(&file["content"]).as_bytes()).unwrap();
    files.iter().map(parse).collect()
}

#[test]
fn the_server_is_not_throttled_and_both_jobs_can_read_evicted_files() {
    let jobs = launchd_jobs(&Space::new());
    assert_eq!(jobs[0]["ProcessType"], "Interactive");
    assert_eq!(jobs[0]["MaterializeDatalessFiles"], true);
    assert_eq!(jobs[1]["MaterializeDatalessFiles"], true);
}

#[test]
fn a_workspace_in_a_protected_folder_gets_a_warning() {
    let folders = [
        ("Documents", true),
        ("Library/Mobile Documents", true),
        ("Documents of old", false),
    ];
    for (folder, is_protected) in folders {
        let from_home = format!("{folder}/vault");
        let space = Space::bare(&from_home);
        space.ok(&["init"]);
        let depth = from_home.split('/').count();
        let home = space.root.ancestors().nth(depth).unwrap();
        let said = succeed(space.command(&INSTALL).arg("--print").env("HOME", home)).err;
        assert_eq!(
            said.contains("Full Disk Access"),
            is_protected,
            "{folder}: {said}"
        );
    }
}
