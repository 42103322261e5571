//! Taking merged work off its branch. A revert goes through the queue, so it is tested like any commit.

use relevo_core::internal::{Command, Dossier, Merge, Source, Steer};
use relevo_core::{Actor, CardId, CardRef, CardSpec, CardState, Result};
use relevo_protocol::changes::Revert;
use relevo_protocol::holder::Role;

use crate::adding::{Author, add_admitted};
use crate::attempt::{Attempts, Start, actor_for, live_locally};
use crate::board::OpenBoard;

/// Queues a revert of each card's latest merge that stands, newest first. With no engine to work the
/// queue, it also carries them out.
pub fn revert_merges(
    attempts: &Attempts,
    actor: &Actor,
    cards: &[&Dossier],
    is_dry_run: bool,
) -> Result<Vec<Revert>> {
    let board = &attempts.board;
    let mut merges = Vec::new();
    for card in cards {
        let standing = card.merges().into_iter().rfind(|merge| !merge.is_reverted);
        merges.extend(standing.map(|merge| (card.status.id, merge)));
    }
    merges.sort_by_key(|(_, merge)| std::cmp::Reverse(merge.event.seq));

    let mut reverts: Vec<Revert> = Vec::new();
    for (card, merge) in merges {
        let previous = reverts.last().and_then(|revert| revert.by);
        let by = (!is_dry_run)
            .then(|| queue(board, actor, card, merge, previous))
            .transpose()?;
        if board.role == Role::Command
            && let Some(by) = by
        {
            carry_out(attempts, by)?;
        }
        reverts.push(Revert {
            card,
            branch: merge.branch.to_owned(),
            commit: merge.commit.to_owned(),
            by,
        });
    }
    Ok(reverts)
}

/// Its key makes a second undo go on with the card of the first.
fn queue(
    board: &OpenBoard,
    actor: &Actor,
    card: CardId,
    merge: Merge,
    previous: Option<CardId>,
) -> Result<CardId> {
    let fields = CardSpec {
        title: format!("Revert card {card} on {}", merge.branch),
        key: Some(format!("revert-{:.12}", merge.commit)),
        reverts: true,
        max_attempts: Some(1),
        after: Vec::from_iter(previous.map(CardRef::Id)),
        always: previous.is_some(),
        ..CardSpec::for_merge_queue(card, merge.branch)
    };
    let author = Author {
        actor,
        attempt: None,
        request_id: None,
    };
    let id = add_admitted(board, author, vec![fields])?.ids[0];

    let status = board.dossier(id)?.status;
    let again = match status.state {
        CardState::Failed | CardState::Cancelled => Command::Steer(id, Steer::Retry),
        CardState::Blocked => Command::Unblock {
            card: id,
            seen: status.last,
        },
        _ => return Ok(id),
    };
    board.engine.command(actor, again)?;
    Ok(id)
}

fn carry_out(attempts: &Attempts, id: CardId) -> Result<()> {
    let board = &attempts.board;
    let status = board.engine.look(move |state| state.status(id))?;
    let take = Command::Take {
        card: id,
        seen: status.last,
        assignee: None,
    };
    // The rules refuse it while another merge has its turn. It then stays in the queue.
    if let Ok(answer) = board.engine.command(&actor_for(&status.executor), take) {
        for grant in answer.into_grants() {
            live_locally(attempts, grant.attempt, Start::Claimed);
        }
    }
    Ok(())
}
