//! Orders the steps of a run by their files.
//!
//! A step comes after those that it names in `after`, and after those whose outputs or results it reads. A
//! step that has a file among both its inputs and its outputs edits it in place, and such steps
//! take turns in the order in which they are written. Any other two steps may not write the same
//! file.

use std::collections::{BTreeSet, VecDeque};

use relevo_core::internal::{covers, feeds, is_glob};
use relevo_core::{CardRef, CardSpec, Error, Result};

use super::data::steps_named_by;
use super::flow::Flow;
use super::paths::{reads, writes};
use crate::names::unknown;

/// The positions of the steps that one step waits for.
type Predecessors = BTreeSet<usize>;

/// Sets the `after` of each card. `cards` are those of the flow's steps, in the same order.
pub fn wire(flow: &Flow, cards: &mut [CardSpec]) -> Result<()> {
    let names: Vec<_> = flow.steps.iter().map(|step| step.name.as_str()).collect();
    let mut nodes = Vec::new();
    for (position, card) in cards.iter().enumerate() {
        nodes.push(Node {
            position,
            name: names[position],
            card,
            inputs: reads(card),
            outputs: writes(card),
        });
    }
    let mut graph = Vec::new();
    for node in &nodes {
        let mut predecessors = named_predecessors(flow, node, &names)?;
        for other in &nodes {
            if node.waits_for(other) {
                predecessors.insert(other.position);
            }
        }
        for earlier in &nodes[..node.position] {
            refuse_shared_output(flow, earlier, node)?;
        }
        graph.push(predecessors);
    }
    refuse_cycle(flow, &graph, &names)?;
    for (card, predecessors) in cards.iter_mut().zip(graph) {
        let keys = predecessors.into_iter().map(|step| names[step].to_owned());
        card.after = keys.map(CardRef::Key).collect();
    }
    Ok(())
}

/// One step, with the files of all the cards in it.
struct Node<'a> {
    position: usize,
    name: &'a str,
    card: &'a CardSpec,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

impl Node<'_> {
    fn reads(&self, output: &str) -> bool {
        self.inputs.iter().any(|input| feeds(output, input))
    }

    fn waits_for(&self, other: &Self) -> bool {
        if other.position == self.position {
            return false;
        }
        let mut fed_by_other = other.outputs.iter().filter(|output| self.reads(output));
        if other.position > self.position {
            // A later step that edits the file in place has its turn after this one.
            return fed_by_other.any(|output| !other.reads(output));
        }
        // An edit in place waits until the earlier step has read the file.
        let mut edited = self.outputs.iter().filter(|output| self.reads(output));
        fed_by_other.next().is_some() || edited.any(|output| other.reads(output))
    }

    /// Whether `declared`, one of this step's outputs, surely takes in `path`. A glob that only
    /// stands for the items of an `each` may never match it.
    fn takes_in(&self, declared: &str, path: &str) -> bool {
        let stands_for_items = is_glob(declared) && !self.card.steps.is_empty();
        !stands_for_items && covers(declared, path)
    }
}

fn named_predecessors(flow: &Flow, node: &Node, names: &[&str]) -> Result<Predecessors> {
    let mut predecessors = Predecessors::new();
    for reference in &node.card.after {
        let name = reference.to_string();
        let Some(position) = names.iter().position(|known| *known == name) else {
            let place = flow.place(&["steps", node.name, "after"], Some(&name));
            return Err(unknown("step", &name, names).at(place));
        };
        predecessors.insert(position);
    }
    let mut cards = vec![node.card];
    while let Some(card) = cards.pop() {
        // A step of an inner flow may name one of its own flow's, or be given one of these in a param.
        let named = steps_named_by(card);
        let positions = (0..names.len())
            .filter(|&other| other != node.position && named.contains(names[other]));
        predecessors.extend(positions);
        cards.extend(&card.steps);
    }
    Ok(predecessors)
}

fn refuse_shared_output(flow: &Flow, earlier: &Node, later: &Node) -> Result<()> {
    // An isolated step writes in a worktree of its own.
    if earlier.card.isolation.is_some() || later.card.isolation.is_some() {
        return Ok(());
    }
    for output in &later.outputs {
        let is_shared = earlier.outputs.iter().any(|theirs| {
            theirs == output || earlier.takes_in(theirs, output) || later.takes_in(output, theirs)
        });
        if is_shared && !later.reads(output) && !earlier.reads(output) {
            let message = format!(
                "steps `{}` and `{}` both write {output}",
                earlier.name, later.name
            );
            return Err(Error::invalid(message)
                .at(flow.place(&["steps", later.name, "outputs"], None))
                .with_hint(
                    "give each its own file; to edit one in place, name it in `inputs` too",
                ));
        }
    }
    Ok(())
}

fn refuse_cycle(flow: &Flow, graph: &[Predecessors], names: &[&str]) -> Result<()> {
    let Some(cycle) = (0..graph.len()).find_map(|start| shortest_cycle(graph, start)) else {
        return Ok(());
    };
    let path: Vec<_> = cycle.iter().map(|&step| names[step]).collect();
    let message = format!(
        "steps wait for each other in a cycle: {}",
        path.join(" -> ")
    );
    Err(Error::invalid(message)
        .at(flow.place(&["steps", path[0]], None))
        .with_hint("each reads what the next writes, or names it in `after`; remove one link"))
}

/// The shortest path from a step back to itself, found breadth first.
fn shortest_cycle(graph: &[Predecessors], start: usize) -> Option<Vec<usize>> {
    let mut paths = VecDeque::from([vec![start]]);
    let mut is_seen = vec![false; graph.len()];
    while let Some(path) = paths.pop_front() {
        for &next in &graph[*path.last()?] {
            if is_seen[next] {
                continue;
            }
            is_seen[next] = true;
            let longer = [&path[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            paths.push_back(longer);
        }
    }
    None
}
