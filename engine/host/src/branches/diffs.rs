//! A card's work as git has it.

use relevo_core::internal::{Dossier, Source};
use relevo_core::{CardState, Error, ErrorKind, Result};
use relevo_protocol::changes::{BranchChanges, BranchFile};
use relevo_runner::{changes_between, diff_between, difference_from};

use crate::board::OpenBoard;
use crate::planner::own_tree;

const LONGEST_DIFF: u64 = 8 << 20;

/// What the card's branch changes, or what its merge did. `None` if it has no branch.
pub fn branch_changes(
    board: &OpenBoard,
    card: &Dossier,
    with_diff: bool,
) -> Result<Option<BranchChanges>> {
    let (Some(tree), Some(work)) = (own_tree(&board.workspace, card), card.work()) else {
        return Ok(None);
    };
    let merge = card.merge();
    let (branch, commit, base) = match merge {
        Some(merge) => (merge.branch, merge.commit, None),
        None => (work.branch, work.commit, work.base),
    };
    let base = base.map_or_else(|| format!("{commit}^"), str::to_owned);

    let id = card.status.id;
    let failed = |cause| {
        Error::new(
            ErrorKind::Failed,
            format!("the work of card {id} cannot be read: {cause}"),
        )
    };
    let changes = changes_between(&tree.source, &base, commit).map_err(failed)?;
    let diff = with_diff.then(|| diff_between(&tree.source, &base, commit, None, LONGEST_DIFF));
    Ok(Some(BranchChanges {
        card: id,
        branch: branch.to_owned(),
        commit: commit.to_owned(),
        merged: merge.is_some(),
        reverted: merge.is_some_and(|merge| merge.is_reverted),
        files: changes
            .into_iter()
            .map(|change| BranchFile {
                change: change.fate,
                path: change.path,
            })
            .collect(),
        diff: diff.transpose().map_err(failed)?,
    }))
}

/// Refuses a person's approval if the tree that they have looked at is not the commit that was checked.
pub fn require_submitted_commit(board: &OpenBoard, card: &Dossier) -> Result<()> {
    let id = card.status.id;
    let (Some(tree), Some(work)) = (own_tree(&board.workspace, card), card.work()) else {
        return Ok(());
    };
    // The rules refuse any other approval, in better words.
    if card.result().is_none()
        || board.engine.look(move |state| state.state_of(id))? == CardState::Done
    {
        return Ok(());
    }

    let Some(changed) = difference_from(&tree, work.commit).map_err(Error::refused)? else {
        return Ok(());
    };
    let message = format!(
        "{changed} has changed since card {id} submitted commit {:.12}",
        work.commit
    );
    let hint = format!(
        "put it back in {}, or `relevo reject {id} \"keep my edit\"` to have the new state checked",
        tree.path.display()
    );
    Err(Error::refused(message).with_hint(hint))
}
