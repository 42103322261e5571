//! Listing what changed, and taking it back.

use std::collections::BTreeMap;

use relevo_core::internal::NotKept;

use relevo_core::internal::{Dossier, FileChange, FileState, Source, covers};
use relevo_core::{CardId, CardState, Change, Error, Executor, Result, Seq};
use relevo_projections::lineage::diff;
use relevo_protocol::changes::{ChangedFile, Changes, ChangesQuery, UndoRequest, Undone, Unkept};
use relevo_protocol::tokens::TokenRole;

use crate::attempt::Attempts;
use crate::board::OpenBoard;
use crate::branches::branch_changes;
use crate::branches::revert_merges;
use crate::caller::Caller;
use crate::definitions_audit::DefinitionsAudit;
use crate::planner::own_tree;
use crate::readable::Readable;
use crate::record::{self, Coverage};
use crate::selection::Selection;

/// How many earlier cards are looked through for the last success of a job.
const MOST_EXAMINED: usize = 20_000;
const BATCH: usize = 200;

/// What a card, a run or a period changed.
pub fn list(
    board: &OpenBoard,
    audit: &DefinitionsAudit,
    readable: &Readable,
    caller: &Caller,
    query: ChangesQuery,
) -> Result<Changes> {
    caller.require_not_agent(board)?;
    // Over the network a GET changes nothing. A command may have no server to rely on.
    if !caller.is_remote() && !board.follows {
        audit.notice()?;
    }
    let mut changes = Changes::default();
    let mut inputs = None;
    let selection = match &query.subject.card {
        Some(card) if query.before => {
            let card = board.engine.dossier(card.as_str().into())?;
            let success = last_success(board, &card)?;
            changes.last_success = success.as_ref().map(|success| success.status.id);
            let fields = card.claimed_fields();
            inputs = Some(Coverage::of(
                &board.workspace,
                fields.dir.as_deref(),
                &fields.inputs,
            ));
            let after = success.map_or(0, |success| success.history[0].seq);
            Selection::of_stretch(board, after, end_of_interest(&card))?
        }
        _ => Selection::of(board, &query.subject)?,
    };

    let content_of = |state: &Option<FileState>| match state {
        None => Ok(Some(Vec::new())),
        Some(FileState {
            hash: Some(hash), ..
        }) if readable.allows(board, caller, hash)? => board.recorded(hash),
        Some(_) => Ok(None),
    };
    // In a worktree, git knows better than the record what is work.
    let mut worktrees = Vec::new();
    for card in &selection.cards {
        let is_named =
            query.subject.card.is_some() && card.status.id == selection.cards[0].status.id;
        let with_diff = (query.diff || is_named) && require_owner(caller).is_ok();
        if let (Some(branch), Some(tree)) = (
            branch_changes(board, card, with_diff)?,
            own_tree(&board.workspace, card),
        ) {
            changes.branches.push(branch);
            worktrees.push(board.workspace.as_recorded(&tree.path.to_string_lossy()));
        }
    }

    for listed in &selection.listed {
        let event = &listed.event;
        let is_wanted = |change: &FileChange| {
            let is_in_worktree = worktrees.iter().any(|tree| covers(tree, &change.path));
            !is_in_worktree
                && inputs
                    .as_ref()
                    .is_none_or(|inputs| change.paths().any(|path| inputs.covers(path)))
        };
        for (id, change) in listed.iter().filter(|(_, change)| is_wanted(change)) {
            let mut file = ChangedFile {
                change: change.fate(),
                path: change.path.clone(),
                from: change.from.clone(),
                event: event.seq,
                time: event.time,
                card: event.card,
                attempt: event.attempt,
                actor: event.actor.clone(),
                proof: change.proof,
                others: change.others.clone(),
                may_be_later: change.may_be_later,
                by_undo: matches!(event.change, Change::Undone { .. }),
                undone_by: selection.taken_back.get(&id).copied(),
                before: change.before.clone(),
                after: change.after.clone(),
                diff: None,
            };
            if query.diff
                && let (Some(before), Some(after)) =
                    (content_of(&change.before)?, content_of(&change.after)?)
            {
                file.diff = Some(diff(&before, &after));
            }
            changes.files.push(file);
        }
    }
    changes.unrecorded = selection.unrecorded();
    changes.definitions = selection.definitions;
    Ok(changes)
}

/// All that the record had no copy of when it last looked.
pub fn not_kept(board: &OpenBoard, caller: &Caller) -> Result<Vec<Unkept>> {
    require_owner(caller)?;
    let mut not_kept = BTreeMap::new();
    record::read_ledgers(board, |ledger| {
        not_kept.extend(ledger.not_kept(&board.workspace.root));
        let links = ledger.links_that_lead_out(&board.workspace.root);
        not_kept.extend(links.into_iter().map(|link| (link, NotKept::Linked)));
    })?;
    let as_told = |(path, cause): (std::path::PathBuf, _)| Unkept {
        path: path.to_string_lossy().into_owned(),
        cause,
    };
    Ok(not_kept.into_iter().map(as_told).collect())
}

/// Takes changes back.
pub fn undo(attempts: &Attempts, caller: &Caller, request: UndoRequest) -> Result<Undone> {
    require_owner(caller)?;
    record::catch_up(&attempts.board)?;
    crate::undo::undo(&attempts.board, &caller.actor, &request, |cards| {
        revert_merges(attempts, &caller.actor, cards, request.dry_run)
    })
}

/// These reach every file of the workspace, so no attempt may ask for them.
pub(super) fn require_owner(caller: &Caller) -> Result<()> {
    if caller.role != Some(TokenRole::Owner) {
        return Err(Error::refused("only the owner can do this, and no attempt"));
    }
    Ok(())
}

/// A change that was saved before the card ran may have been noticed a moment after.
fn end_of_interest(card: &Dossier) -> Seq {
    if card.status.state.has_ended() {
        card.status.last
    } else {
        Seq::MAX
    }
}

/// The latest earlier card of the same job that is done.
fn last_success(board: &OpenBoard, card: &Dossier) -> Result<Option<Dossier>> {
    let id = card.status.id;
    let earlier: Vec<CardId> = board.engine.look(move |state| {
        let done = state.in_state(CardState::Done).range(..id);
        done.rev().take(MOST_EXAMINED).collect()
    })?;
    for ids in earlier.chunks(BATCH) {
        let mut cards = board.engine.dossiers_of(ids.to_vec())?.into_iter();
        if let Some(success) = cards.find(|other| !other.status.skipped && is_same_job(card, other))
        {
            return Ok(Some(success));
        }
    }
    Ok(None)
}

/// Two runs of a flow, the same step of two runs, two cards of one agent, or two of one title.
fn is_same_job(one: &Dossier, other: &Dossier) -> bool {
    if one.status.flow != other.status.flow || one.status.executor != other.status.executor {
        return false;
    }
    match (&one.status.flow, &one.status.executor) {
        (Some(_), _) if one.parent.is_none() => other.parent.is_none(),
        (_, Executor::Agent(_)) => true,
        (Some(_), _) => one.fields.key == other.fields.key || one.fields.run == other.fields.run,
        (None, _) => one.fields.title == other.fields.title,
    }
}
