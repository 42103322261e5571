//! Watched files whose runs would write the same output, as `a/scan.pdf` and `b/scan.pdf` do with
//! `notes/{{item.stem}}.md`. The second would silently replace the result of the first.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::Path;

use relevo_core::internal::{RUN_PLACEHOLDER, is_own_glob};
use relevo_core::{CardSpec, Error, Result};
use relevo_definitions::flows::{Flow, reads, writes};

use super::judgement::Judge;
use super::runs::run_for;
use crate::board::OpenBoard;

/// Bounds the cost of one file, as in a tree with an `index.md` in every folder.
const MOST_COMPARED: usize = 8;

/// One watch's files, by their stems and in order.
pub struct Namesakes(HashMap<OsString, BTreeSet<String>>);

impl Namesakes {
    pub fn among<'a>(paths: impl Iterator<Item = &'a String>) -> Self {
        let mut by_stem = HashMap::<_, BTreeSet<_>>::new();
        for path in paths {
            by_stem
                .entry(stem_of(path))
                .or_default()
                .insert(path.clone());
        }
        Self(by_stem)
    }

    /// Refuses a file's first run if it would write a namesake's output. `is_due` tells a file that is
    /// about to get its own first run; of two such, the earlier name wins.
    pub fn refuse_shared_output(
        &self,
        board: &OpenBoard,
        flow: &Flow,
        judge: &Judge,
        item: &str,
        is_due: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let namesakes = self.0.get(&stem_of(item)).into_iter().flatten();
        let others = namesakes.filter(|other| *other != item).take(MOST_COMPARED);
        let others: Vec<_> = others.cloned().collect();
        if others.is_empty() {
            return Ok(());
        }
        // What a file of any name would write, such as an index, is meant to be replaced.
        let common = writes(&run_for(board, flow, &format!("{item}.other.other"))?);
        let mut own = whole_outputs(&run_for(board, flow, item)?);
        own.retain(|output| !common.contains(output));
        if own.is_empty() {
            return Ok(());
        }
        let seen = judge.seen(others.clone())?;
        for other in &others {
            let theirs = match seen.get(other).and_then(|seen| seen.run) {
                Some(run) => writes(&board.dossier(run)?.fields),
                None if other.as_str() < item && is_due(other) => {
                    writes(&run_for(board, flow, other)?)
                }
                None => continue,
            };
            if let Some(output) = own.iter().find(|output| theirs.contains(output)) {
                let cause = format!("{item} would replace {output}, which is made from {other}");
                return Err(
                    Error::invalid(cause).with_hint("rename or remove one of the two files")
                );
            }
        }
        Ok(())
    }
}

fn stem_of(path: &str) -> OsString {
    Path::new(path).file_stem().unwrap_or_default().to_owned()
}

/// The single files that a run writes anew, under names that are known before it is added.
fn whole_outputs(run: &CardSpec) -> Vec<String> {
    let inputs = reads(run);
    let mut outputs = writes(run);
    outputs.retain(|output| {
        let is_one_file = !output.ends_with('/') && !is_own_glob(output, run.item());
        let is_edited_in_place = run.steps.is_empty() && inputs.contains(output);
        is_one_file && !is_edited_in_place && !output.contains(RUN_PLACEHOLDER)
    });
    outputs
}
