//! A command on a board that has just had a large import, beside one that has had a small one.
//!
//! No server has run since, so whatever the import left undone falls to this command.

use std::fs;

use tempfile::TempDir;

use crate::figures::{Sample, median, verdict};
use crate::processes::{measure, relevo, succeed};
use crate::workload::title;

const SMALL_CARDS: u64 = 1000;
const LARGE_CARDS: u64 = 1_000_000;
const ROUNDS: usize = 3;

/// Runs the benchmark and prints its figures.
pub fn run() {
    let mut smalls = Vec::new();
    let mut larges = Vec::new();
    for _ in 0..ROUNDS {
        smalls.push(first_show_ms(&imported(SMALL_CARDS)));
        larges.push(first_show_ms(&imported(LARGE_CARDS)));
    }

    let ratio = Sample::ratios(&larges, &smalls);
    println!(
        "The first `show` takes {:.1} ms after {LARGE_CARDS} cards, and {:.1} after {SMALL_CARDS}: {}; 1.5x, {}",
        median(&larges),
        median(&smalls),
        ratio.as_ratio(),
        verdict(ratio.median() <= 1.5)
    );
}

fn imported(cards: u64) -> TempDir {
    let workspace = tempfile::tempdir().unwrap();
    let file = workspace.path().join("cards.jsonl");
    let line = |number| format!("{{\"title\":\"{}\"}}\n", title(number));
    fs::write(&file, (0..cards).map(line).collect::<String>()).unwrap();
    succeed(relevo(workspace.path()).arg("init"));
    succeed(relevo(workspace.path()).arg("import").arg(&file));
    workspace
}

fn first_show_ms(workspace: &TempDir) -> f64 {
    1e3 * measure(relevo(workspace.path()).args(["show", "500"])).seconds
}
