//! The service on a Mac. `launchctl` is a script.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Space, assert_has};

const INSTALL: [&str; 4] = ["service", "install", "--manager", "launchd"];

/// A workspace whose `launchctl` notes its verbs, and fails the first two `bootstrap`s with this status.
fn with_launchctl(status: i32) -> Space {
    let mut space = Space::new();
    let script = format!(
        "#!/bin/sh\necho $1 >> asked\n[ $1 = bootout ] || [ $(grep -c bootstrap asked) -gt 2 ] || exit {status}\n"
    );
    space.write("tools/launchctl", script);
    let tools = space.root.join("tools");
    fs::set_permissions(tools.join("launchctl"), fs::Permissions::from_mode(0o755)).unwrap();
    space.env[0].1 = format!("{}:/usr/bin:/bin", tools.display());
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

#[test]
fn the_server_is_not_throttled_and_both_jobs_can_read_evicted_files() {
    let printed = Space::new().lines(&[&INSTALL[..], &["--print"]].concat());
    let jobs: Vec<Value> = printed
        .iter()
        .map(|file| plist::from_bytes(file["content"].as_str().unwrap().as_bytes()).unwrap())
        .collect();
    assert_eq!(jobs[0]["ProcessType"], "Interactive");
    assert_eq!(jobs[0]["MaterializeDatalessFiles"], true);
    assert_eq!(jobs[1]["MaterializeDatalessFiles"], true);
}

#[test]
fn a_workspace_in_a_protected_folder_gets_a_warning() {
    for (folder, is_protected) in [
        ("Documents", true),
        ("Library/Mobile Documents", true),
        ("Documents of old", false),
    ] {
        let space = Space::bare(&format!("{folder}/vault"));
        space.ok(&["init"]);
        let home = space
            .root
            .ancestors()
            .nth(folder.split('/').count() + 1)
            .unwrap();
        let mut install = space.command(&INSTALL);
        let output = install.arg("--print").env("HOME", home).output().unwrap();
        assert!(output.status.success());
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(
            said.contains("Full Disk Access"),
            is_protected,
            "{folder}: {said}"
        );
    }
}
