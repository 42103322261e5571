//! Stats, lists and exports count each card where it belongs.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Space, json_lines, text};

/// The rows of `relevo stats`, each like `weekly: 1 runs, 2 done, 0 stuck`.
fn stats(space: &Space, options: &[&str]) -> Vec<String> {
    let groups = space.lines(&[&["stats"], options].concat());
    let in_words = |row: &Value| {
        format!(
            "{}: {} runs, {} done, {} stuck",
            text(&row["group"]),
            row["runs"],
            row["done"],
            row["stuck"]
        )
    };
    groups.iter().map(in_words).collect()
}

#[test]
fn a_flow_that_is_a_step_counts_for_itself_and_for_the_flow_around_it() {
    let space = Space::new();
    space.write(
        "flows/publish.md",
        "---\nlabels: out\nsteps:\n  upload: { run: 'true' }\n---\n",
    );
    space.write(
        "flows/weekly.md",
        "---\nsteps:\n  write: { run: 'true' }\n  out: { flow: publish, after: write }\n---\n",
    );
    space.ok(&["run", "weekly"]);
    assert_eq!(space.lines(&["list", "--flow", "publish"]).len(), 2);
    assert_eq!(
        stats(&space, &["--run", "1/out"]),
        ["all: 1 runs, 1 done, 0 stuck"]
    );

    space.ok(&["run", "publish"]);
    assert_eq!(stats(&space, &[]), ["all: 2 runs, 3 done, 0 stuck"]);
    assert_eq!(
        stats(&space, &["--flow", "publish"]),
        ["all: 2 runs, 2 done, 0 stuck"]
    );
    assert_eq!(
        stats(&space, &["--flow", "weekly"]),
        ["all: 1 runs, 2 done, 0 stuck"]
    );
    assert_eq!(
        stats(&space, &["--by", "label"]),
        ["out: 2 runs, 2 done, 0 stuck"]
    );
    assert_eq!(
        stats(&space, &["--by", "flow"]),
        [
            "publish: 2 runs, 2 done, 0 stuck",
            "weekly: 1 runs, 2 done, 0 stuck"
        ]
    );
}

#[test]
fn stats_count_the_stuck_cards_of_each_group() {
    let space = Space::new();
    let first = space.add("false", &["--max-attempts", "1"]);
    space.add("true", &["--after", &first, "--label", "late"]);
    space.exits(1, &["run"]);
    assert_eq!(stats(&space, &[]), ["all: 0 runs, 0 done, 1 stuck"]);
    assert_eq!(
        stats(&space, &["--by", "label"]),
        ["late: 0 runs, 0 done, 1 stuck"]
    );
}

/// A table of cards that is kept up to date with `export --after`.
#[derive(Default)]
struct Dashboard {
    cursor: u64,
    rows: BTreeMap<u64, Value>,
}

impl Dashboard {
    /// Returns how many rows came.
    fn update(&mut self, space: &Space) -> usize {
        let after = self.cursor.to_string();
        let export = space.json(&[
            "export",
            "--table",
            "cards",
            "--to",
            "cards.jsonl",
            "--after",
            &after,
        ]);
        self.cursor = export["seq"].as_u64().unwrap();
        let rows = json_lines(&space.read("cards.jsonl"));
        self.rows.extend(
            rows.iter()
                .map(|row| (row["id"].as_u64().unwrap(), row.clone())),
        );
        rows.len()
    }
}

#[test]
fn an_incremental_export_follows_cards_that_change_without_an_event_of_their_own() {
    let space = Space::new();
    space.add("test -e fixed", &["--max-attempts", "1"]);
    space.add("true", &["--after", "1"]);
    space.add("true", &["--after", "2"]);
    space.ok(&["add", "for a worker"]);
    let mut kept = Dashboard::default();
    kept.update(&space);
    for command in [
        &["run"][..],
        &["retry", "1"],
        &["pause"],
        &["resume"],
        &["cancel", "2"],
    ] {
        // What matters is the board that it leaves, whatever its status.
        space.relevo(command);
        kept.update(&space);
        let mut full = Dashboard::default();
        full.update(&space);
        assert_eq!(kept.rows, full.rows, "after {command:?}");
    }
    assert_eq!(kept.rows[&3]["stuck"], true);
    assert_eq!(kept.update(&space), 0);
}
