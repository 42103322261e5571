//! Choosing the worktrees that no card needs any more. Git has the last word on whether each is merged.

use relevo_core::internal::{Source, State, Worktree};
use relevo_core::{CardId, CardState, Error, ErrorKind, Result};
use relevo_runner::{Removal, remove_worktrees};

use crate::board::OpenBoard;
use crate::planner::{QUEUE_TREE, own_tree};

/// Removes the worktrees and branches of merged cards, and returns how many those were.
pub fn remove_merged_worktrees(board: &OpenBoard, is_dry_run: bool) -> Result<u64> {
    let removed = remove_worktrees(
        || unneeded(board).map_err(|error| error.to_string()),
        is_dry_run,
    );
    let removed = removed.map_err(|cause: String| Error::new(ErrorKind::Failed, cause))?;
    let of_cards = removed
        .iter()
        .filter(|tree| !tree.branch.starts_with(&format!("relevo/{QUEUE_TREE}")));
    Ok(of_cards.count() as u64)
}

fn unneeded(board: &OpenBoard) -> Result<Vec<Removal>> {
    let folder = board.workspace.store.join("worktrees");
    // The folder is made only for the first isolated card.
    let entries = folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.path().is_dir());
    let names: Vec<_> = entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    if names.is_empty() {
        return Ok(Vec::new());
    }

    let ids: Vec<CardId> = names.iter().filter_map(|name| name.parse().ok()).collect();
    let (finished, is_queue_idle) = board.engine.look(move |state| {
        let finished = ids
            .iter()
            .copied()
            .filter(|&id| is_finished_with(state, id));
        let is_queue_idle = state.kept().iter().all(|id| !state.is_in_merge_queue(id));
        (finished.collect(), is_queue_idle)
    })?;

    let mut removals = Vec::new();
    for card in board.engine.dossiers_of(finished)? {
        if let (Some(tree), Some(work)) = (own_tree(&board.workspace, &card), card.work()) {
            let merged = card
                .merge()
                .filter(|merge| !merge.is_reverted)
                .map(|merge| merge.commit.to_owned());
            removals.push(Removal::Card {
                tree,
                work: work.commit.to_owned(),
                merged,
            });
        }
    }
    for name in names
        .iter()
        .filter(|name| is_queue_idle && name.starts_with(QUEUE_TREE))
    {
        let branch = format!("relevo/{name}/work");
        removals.push(Removal::Queue(Worktree {
            path: folder.join(name),
            branch,
            ..Worktree::default()
        }));
    }
    Ok(removals)
}

/// Whether the card is done, and no card that is or may again be open would read from its worktree.
fn is_finished_with(state: &State, id: CardId) -> bool {
    if state.find(None, &id.into()).is_none() || state.state_of(id) != CardState::Done {
        return false;
    }
    let is_over = |card: &CardId| {
        matches!(
            state.state_of(*card),
            CardState::Done | CardState::Cancelled
        )
    };
    let mut lineage = state.ancestors(id).chain([id]);
    lineage
        .all(|card| state.state_of(card).has_ended() && state.dependents(card).iter().all(is_over))
}
