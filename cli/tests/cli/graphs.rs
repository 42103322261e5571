//! Whole workflows, in which each card adds a number to the largest of its inputs.

use std::collections::BTreeMap;
use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::needs;
use crate::support::{Space, until};

/// Runs a workflow, and kills the engine `kills` times on the way. Returns the largest output.
fn largest_output(workflow: &Workflow, kills: usize) -> u64 {
    let space = Space::new();
    workflow.import_into(&space);
    for kill in 1..=kills {
        let run = space.spawn(&["run"]);
        let wanted = workflow.cards * kill / (kills + 1);
        until("it is midway", || {
            space.root.join("out").exists() && space.count_in("out") >= wanted
        });
        run.end_by(Signal::KILL);
    }
    space.ok(&["run"]);
    assert_eq!(space.events("completed").len(), workflow.cards);

    for card in space.lines(&["list"]) {
        assert_eq!(card["failures"], 0, "{card}");
    }
    largest_in(&space)
}

/// The largest number that a card wrote under `out`.
pub fn largest_in(space: &Space) -> u64 {
    let mut values = Vec::new();
    for file in space.root.join("out").read_dir().unwrap() {
        let written = fs::read_to_string(file.unwrap().path()).unwrap();
        values.push(written.trim().parse().unwrap());
    }
    values.into_iter().max().unwrap()
}

/// Cards to import, and what they must come to.
pub struct Workflow {
    /// The cards, as JSON Lines.
    lines: String,
    /// How many cards there are.
    pub cards: usize,
    /// The largest output.
    pub largest: u64,
}

impl Workflow {
    /// Rows of cards. Each reads two cards of the row above, and adds the number of its column.
    pub fn lattice(width: u64, depth: u64) -> Self {
        let mut lines = String::new();
        // The last card comes first, so that every dependency is on a later line.
        for row in (0..depth).rev() {
            for column in (0..width).rev() {
                lines += &format!("{}\n", lattice_card(row, column, width));
            }
        }
        Self {
            lines,
            cards: (width * depth) as usize,
            largest: depth * (width - 1),
        }
    }

    /// The workflows of the real data, by the name of their file.
    pub fn real() -> BTreeMap<String, Self> {
        let mut workflows = BTreeMap::new();
        for row in needs::real_table("graphs/expected.tsv") {
            let [file, cards, _dependencies, largest] = &row[..] else {
                panic!("{row:?} does not have four columns");
            };
            let workflow = Self {
                lines: fs::read_to_string(needs::real_data("graphs").join(file)).unwrap(),
                cards: cards.parse().unwrap(),
                largest: largest.parse().unwrap(),
            };
            workflows.insert(file.clone(), workflow);
        }
        workflows
    }

    /// Adds its cards to a board.
    pub fn import_into(&self, space: &Space) {
        space.write("cards.jsonl", &self.lines);
        space.ok(&["import", "cards.jsonl"]);
    }
}

fn lattice_card(row: u64, column: u64, width: u64) -> Value {
    let mut above = Vec::new();
    if row > 0 {
        above.push(format!("{}-{column}", row - 1));
        above.push(format!("{}-{}", row - 1, (column + 1) % width));
    }
    let inputs: Vec<_> = above.iter().map(|key| format!("out/{key}")).collect();
    let largest_input = "$({ echo 0; cat /dev/null $RELEVO_INPUTS; } | sort -n | tail -n 1)";
    let key = format!("{row}-{column}");
    json!({
        "title": key,
        "key": key,
        "after": above,
        "inputs": inputs,
        "outputs": format!("out/{key}"),
        "run": format!("top={largest_input}; echo $((top + {column})) > $RELEVO_OUTPUT"),
    })
}

#[test]
fn a_lattice_reaches_its_longest_path_through_kills() {
    let lattice = Workflow::lattice(6, 12);
    assert_eq!(largest_output(&lattice, 3), lattice.largest);
}

fn real_workflows(kills: usize) {
    for (file, workflow) in Workflow::real() {
        assert_eq!(largest_output(&workflow, kills), workflow.largest, "{file}");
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
