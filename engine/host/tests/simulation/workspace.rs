//! The workspace's files, and the terms of a run that the promises need to know.
//!
//! These files and the attempts' folders are real ones, in a temporary folder. They never fail.

use std::fs;
use std::path::{Path, PathBuf};

use relevo_core::{Span, Time};

/// When each run begins. It is long past, so that no file's real time ever falls within a run.
pub const START: Time = Time::from_millis(1_600_000_800_000);
/// How often the schedule fires. [`START`] is on that beat.
pub const PERIOD: Span = Span::from_secs(1200);
/// What outside and remote workers ask for.
pub const LEASE: Span = Span::from_secs(2);
/// How many commands and agents the server may run at once.
pub const SLOTS: usize = 2;
pub const HARNESS: &str = "h";
pub const DIRECTOR: &str = "director";
/// The files that cards may need. None exists at first.
pub const INPUTS: [&str; 2] = ["first-input.txt", "second-input.txt"];
pub const WATCHED_FOLDER: &str = "dropped";

/// Makes a fresh workspace under `folder`, and returns its root. `catch_up` is the schedule's.
pub fn create(folder: &Path, catch_up: &str) -> PathBuf {
    let root = folder.join("workspace");
    if root.exists() {
        fs::remove_dir_all(&root).unwrap();
    }
    for folder in ["agents", "flows", WATCHED_FOLDER] {
        fs::create_dir_all(root.join(folder)).unwrap();
    }
    let settings = format!(
        "concurrency = {SLOTS}
harness = '{HARNESS}'
harnesses.{HARNESS}.command = ['x']
confine = false
alerts.low_disk_mib = 0
"
    );
    let scheduled = format!(
        "---
schedule: '*/20 * * * *'
timezone: UTC
catch_up: {catch_up}
steps:
  a: {{run: x}}
  b: {{queue: default, after: a}}
---
"
    );
    let watching = format!(
        "---
watch: {WATCHED_FOLDER}/*.txt
timezone: UTC
steps:
  a: {{run: x}}
---
"
    );
    fs::write(root.join("relevo.toml"), settings).unwrap();
    fs::write(root.join(format!("agents/{DIRECTOR}.md")), "---\n---\n").unwrap();
    fs::write(root.join("flows/scheduled.md"), scheduled).unwrap();
    fs::write(root.join("flows/watching.md"), watching).unwrap();
    fs::create_dir_all(store(&root)).unwrap();
    root
}

/// The folder that holds the attempts' folders, among other things.
pub fn store(root: &Path) -> PathBuf {
    relevo_definitions::workspace::Workspace::at(root)
        .unwrap()
        .store
}
