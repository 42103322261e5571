//! `derives_from`: whether outputs trace back, through recorded inputs, to files written in this
//! run.
//!
//! Each card that is done links the files that it read to those that it wrote. An output's ancestry
//! is whatever those links lead back to. Files match by path and hash, so one that was changed
//! between two cards breaks the chain.

use std::collections::HashSet;
use std::path::Path;

use relevo_core::internal::{Dossier, Plan, Source, State, covers, join_path};
use relevo_core::{CardId, CardState, Change, FileRecord, Result};
use relevo_runner::repository_of;

use crate::board::OpenBoard;
use crate::planner::own_tree;

/// What one card of the run read, and what it made of that.
struct Link {
    read: Vec<FileRecord>,
    wrote: Vec<FileRecord>,
}

/// The recorded path of each worktree of the run, and of the repository that it is a tree of. A file
/// is the same file in all of them.
struct Checkouts(Vec<(String, String)>);

impl Checkouts {
    fn of(board: &OpenBoard, run: &[Dossier]) -> Self {
        let workspace = &board.workspace;
        let recorded = |path: &Path| workspace.as_recorded(&path.to_string_lossy());
        let trees = run.iter().filter_map(|card| own_tree(workspace, card));
        Self(
            trees
                .map(|tree| (recorded(&tree.path), recorded(repository_of(&tree.source))))
                .collect(),
        )
    }

    fn owners_path(&self, path: &str) -> String {
        let in_tree = self.0.iter().find_map(|(tree, repository)| {
            let rest = path.strip_prefix(tree)?.strip_prefix('/')?;
            Some(join_path(Some(repository), rest))
        });
        in_tree.unwrap_or_else(|| path.to_owned())
    }

    fn owners_files(&self, files: &[FileRecord]) -> Vec<FileRecord> {
        let as_owners = |file: &FileRecord| FileRecord {
            path: self.owners_path(&file.path),
            ..file.clone()
        };
        files.iter().map(as_owners).collect()
    }
}

/// The path of the first output that does not trace back, and of the source that it misses.
pub fn underived(
    board: &OpenBoard,
    plan: &Plan,
    outputs: &[FileRecord],
) -> Result<Option<(String, String)>> {
    let engine = &board.engine;
    let id = plan.attempt.card;
    let run = engine.dossiers_of(engine.look(move |state| run_of(state, id))?)?;
    let checkouts = Checkouts::of(board, &run);
    let outputs = checkouts.owners_files(outputs);
    let mut links: Vec<_> = run
        .iter()
        .filter_map(|card| link_if_done(card, &checkouts))
        .collect();
    // What no other card of the run wrote, this card did itself.
    let mut own_outputs = outputs.to_vec();
    own_outputs.retain(|file| !links.iter().any(|link| link.wrote.contains(file)));
    if let Some(card) = run.iter().find(|card| card.status.id == id) {
        links.push(Link {
            read: checkouts.owners_files(last_inputs(card)),
            wrote: own_outputs,
        });
    }

    for output in &outputs {
        let ancestry = ancestry(output, &links);
        for source in &plan.fields.derives_from {
            let source = checkouts.owners_path(&join_path(plan.fields.dir.as_deref(), source));
            if !ancestry.iter().any(|file| covers(&source, &file.path)) {
                return Ok(Some((output.path.clone(), source)));
            }
        }
    }
    Ok(None)
}

/// Everything under the card's top. Outside a flow, where only `after` joins cards, it is also
/// everything that the top comes after.
fn run_of(state: &State, id: CardId) -> Vec<CardId> {
    let follows_after = state.flow_of(id).is_none();
    let mut cards = Vec::new();
    let mut seen = HashSet::new();
    let mut tops = vec![state.top(id)];
    while let Some(top) = tops.pop() {
        if !seen.insert(top) {
            continue;
        }
        cards.extend(state.family(top));
        if follows_after {
            tops.extend(
                state
                    .dependencies(top)
                    .iter()
                    .map(|&other| state.top(other)),
            );
        }
    }
    cards
}

fn link_if_done(card: &Dossier, checkouts: &Checkouts) -> Option<Link> {
    if card.status.state != CardState::Done {
        return None;
    }
    let (_summary, wrote) = card.result()?;
    Some(Link {
        read: checkouts.owners_files(last_inputs(card)),
        wrote: checkouts.owners_files(wrote),
    })
}

fn last_inputs(card: &Dossier) -> &[FileRecord] {
    for change in card.changes().rev() {
        if let Change::Started { inputs, .. } = change {
            return inputs;
        }
    }
    &[]
}

/// The files written in this run that this one was made from, itself included.
fn ancestry<'a>(file: &'a FileRecord, links: &'a [Link]) -> Vec<&'a FileRecord> {
    let mut ancestors = Vec::new();
    let mut to_trace = vec![file];
    // A file that is edited in place can make a circle, so each link is followed once.
    let mut is_followed = vec![false; links.len()];
    while let Some(file) = to_trace.pop() {
        for (index, link) in links.iter().enumerate() {
            if !link.wrote.contains(file) {
                continue;
            }
            ancestors.push(file);
            if !is_followed[index] {
                is_followed[index] = true;
                to_trace.extend(&link.read);
            }
        }
    }
    ancestors
}
