//! Steps are ordered by their files: each comes after those whose outputs it reads.

use relevo_core::internal::{covers, feeds, is_glob, join_path};
use relevo_core::{CardRef, CardSpec, Error, Result};

use super::Flow;
use super::template::for_any_item;
use crate::names::unknown;

/// What a card and the steps under it write, from the workspace.
pub fn writes(card: &CardSpec) -> Vec<String> {
    paths(card, &|card| card.outputs.iter().collect())
}

pub fn reads(card: &CardSpec) -> Vec<String> {
    paths(card, &|card| {
        card.inputs
            .iter()
            .chain(&card.body_file)
            .chain(&card.each)
            .collect()
    })
}

fn paths(card: &CardSpec, own: &dyn Fn(&CardSpec) -> Vec<&String>) -> Vec<String> {
    let below = card
        .steps
        .iter()
        .flat_map(|step| paths(step, own))
        .map(|path| {
            card.each
                .as_ref()
                .map_or(path.clone(), |each| for_any_item(&path, each))
        });
    own(card)
        .into_iter()
        .map(|path| join_path(card.dir.as_deref(), path))
        .chain(below)
        .collect()
}

pub(super) fn wire(flow: &Flow, steps: &mut [CardSpec]) -> Result<()> {
    let names: Vec<_> = flow.steps.iter().map(|step| step.name.as_str()).collect();
    let files: Vec<_> = steps
        .iter()
        .map(|step| (reads(step), writes(step)))
        .collect();
    let mut after = vec![Vec::new(); steps.len()];
    for (at, (inputs, outputs)) in files.iter().enumerate() {
        for name in steps[at].after.iter().map(CardRef::to_string) {
            let other = names.iter().position(|known| *known == name);
            after[at].push(other.ok_or_else(|| {
                unknown("step", &name, &names)
                    .at(flow.place(&["steps", names[at], "after"], Some(&name)))
            })?);
        }
        for (other, (their_inputs, theirs)) in
            files.iter().enumerate().filter(|(other, _)| *other != at)
        {
            let reads_it = |inputs: &[String], output: &String| {
                inputs.iter().any(|input| feeds(output, input))
            };
            // Steps that edit one file in place take turns, in the order written.
            let is_its_turn = |output: &&String| other < at || !reads_it(their_inputs, output);
            after[at].extend(
                theirs
                    .iter()
                    .filter(is_its_turn)
                    .any(|output| reads_it(inputs, output))
                    .then_some(other),
            );
            // One that edits in place what an earlier step reads waits for it to have read.
            after[at].extend(
                outputs
                    .iter()
                    .any(|output| {
                        other < at && reads_it(inputs, output) && reads_it(their_inputs, output)
                    })
                    .then_some(other),
            );
            // A glob that only stands for the items of an `each` may never match the other's file.
            let takes_in = |step: usize, declared: &str, path: &str| {
                (!is_glob(declared) || steps[step].steps.is_empty()) && covers(declared, path)
            };
            let is_shared = |output: &&String| {
                theirs.iter().any(|their| {
                    their == *output
                        || takes_in(other, their, output)
                        || takes_in(at, output, their)
                })
            };
            let apart = steps[at].isolation.is_some() || steps[other].isolation.is_some();
            if let Some(shared) = outputs
                .iter()
                .filter(|_| other < at && !apart)
                .filter(is_shared)
                .find(|output| !reads_it(inputs, output) && !reads_it(their_inputs, output))
            {
                return Err(Error::invalid(format!(
                    "steps `{}` and `{}` both write {shared}",
                    names[other], names[at]
                ))
                .at(flow.place(&["steps", names[at], "outputs"], None))
                .with_hint(
                    "give each its own file; to edit one in place, name it in `inputs` too",
                ));
            }
        }
    }
    if let Some(cycle) = (0..steps.len()).find_map(|start| way_back(start, &after)) {
        let path: Vec<_> = cycle.iter().map(|&at| names[at]).collect();
        let error = Error::invalid(format!(
            "steps wait for each other in a cycle: {}",
            path.join(" -> ")
        ));
        return Err(error.at(flow.place(&["steps", path[0]], None)).with_hint(
            "each reads what the next writes, or names it in `after`; remove one link",
        ));
    }
    for (step, mut after) in steps.iter_mut().zip(after) {
        after.sort_unstable();
        after.dedup();
        step.after = after
            .into_iter()
            .map(|at| CardRef::Key(names[at].to_owned()))
            .collect();
    }
    Ok(())
}

/// The shortest path from a step to itself.
fn way_back(start: usize, after: &[Vec<usize>]) -> Option<Vec<usize>> {
    let (mut paths, mut seen) = (
        std::collections::VecDeque::from([vec![start]]),
        vec![false; after.len()],
    );
    while let Some(path) = paths.pop_front() {
        for &next in &after[*path.last()?] {
            let longer = [&path[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            paths.extend((!std::mem::replace(&mut seen[next], true)).then_some(longer));
        }
    }
    None
}
