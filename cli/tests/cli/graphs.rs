//! Whole workflows, in which each card adds a number to the largest of its inputs.

use std::path::Path;

use rustix::process::Signal;
use serde_json::json;

use crate::needs;
use crate::support::*;

/// Runs a workflow, killing the engine `kills` times on the way. Returns the largest output.
fn largest_output(file: &Path, cards: u64, kills: u64) -> u64 {
    let space = Space::new();
    space.ok(&["import", file.to_str().unwrap()]);
    for kill in 1..=kills {
        let run = space.spawn(&["run"]);
        until("it is midway", || {
            space
                .root
                .join("out")
                .read_dir()
                .map_or(0, |files| files.count() as u64)
                >= cards * kill / (kills + 1)
        });
        run.end_by(Signal::KILL);
    }
    space.ok(&["run"]);
    assert_eq!(
        space.lines(&["events", "--kind", "completed"]).len() as u64,
        cards
    );
    assert!(
        space
            .lines(&["list"])
            .iter()
            .all(|card| card["failures"] == 0)
    );
    largest_in(&space)
}

pub fn largest_in(space: &Space) -> u64 {
    let values = space
        .root
        .join("out")
        .read_dir()
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    values
        .map(|value| value.trim().parse().unwrap())
        .max()
        .unwrap()
}

/// As lines to import. Its largest value is `depth * (width - 1)`.
pub fn lattice(width: u64, depth: u64) -> String {
    let card = |row: u64, column: u64| {
        let above: Vec<_> = row
            .checked_sub(1)
            .into_iter()
            .flat_map(|up| [column, (column + 1) % width].map(|at| format!("{up}-{at}")))
            .collect();
        let run = format!(
            "top=$({{ echo 0; cat /dev/null $RELEVO_INPUTS; }} | sort -n | tail -n 1); echo $((top + {column})) > $RELEVO_OUTPUT"
        );
        let (key, inputs) = (
            format!("{row}-{column}"),
            above
                .iter()
                .map(|key| format!("out/{key}"))
                .collect::<Vec<_>>(),
        );
        json!({"title": key, "key": key, "after": above, "inputs": inputs, "outputs": format!("out/{key}"), "run": run})
            .to_string()
            + "\n"
    };
    (0..width * depth)
        .rev()
        .map(|n| card(n / width, n % width))
        .collect()
}

#[test]
fn a_lattice_reaches_its_longest_path_through_kills() {
    let (width, depth, file) = (6, 12, tempfile::NamedTempFile::new().unwrap());
    std::fs::write(&file, lattice(width, depth)).unwrap();
    assert_eq!(
        largest_output(file.path(), width * depth, 3),
        depth * (width - 1)
    );
}

fn real_workflows(kills: u64) {
    let folder = needs::real_data("graphs");
    let expected = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    for row in expected.lines().skip(1) {
        let [file, cards, _, largest] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        assert_eq!(
            largest_output(&folder.join(file), cards.parse().unwrap(), kills).to_string(),
            largest,
            "{file}"
        );
    }
}

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn workflows_in_the_real_data_reach_their_expected_values() {
    real_workflows(0);
}

#[test]
#[ignore = "needs RELEVO_TEST_DATA"]
fn workflows_in_the_real_data_reach_their_expected_values_through_kills() {
    real_workflows(2);
}
