//! The work of a `notify` card, which the engine does itself.

use std::time::Duration;

use relevo_core::internal::{Command, Dossier, Plan, Verdict};
use relevo_core::{Change, Code, Intent, Reason, Result};
use relevo_definitions::secrets::Patience;
use relevo_runner::read_body;

use super::endings::WorkEnd;
use super::preflight::{Inputs, obstacle};
use super::shared::Attempts;
use crate::board::OpenBoard;
use crate::notify::{Message, Outcome, Suspicion};

/// While it waits for the channel's rate limit, it looks this often for a stop.
const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Sends the card's body to a channel, unless an earlier engine has.
pub(super) fn send(
    attempts: &Attempts,
    plan: &Plan,
    card: &Dossier,
    channel: &str,
) -> Result<WorkEnd> {
    let was_sent = card
        .changes_of_attempt()
        .any(|change| matches!(change, Change::Delivered { .. }));
    if !was_sent && let Some(verdict) = deliver(attempts, plan, card, channel)? {
        return Ok(WorkEnd::Judged(verdict));
    }
    Ok(WorkEnd::Reported(Intent::Complete {
        summary: Some(format!("sent to {channel}")),
        outputs: Vec::new(),
    }))
}

/// Returns a verdict unless it was delivered. An outage costs the card nothing.
fn deliver(
    attempts: &Attempts,
    plan: &Plan,
    card: &Dossier,
    name: &str,
) -> Result<Option<Verdict>> {
    let board = &attempts.board;
    let message = message_of(board, plan, card);
    // After an outage it runs again only once another message has got through, so a second failure
    // is this message's own.
    let has_met_outage = card
        .changes()
        .filter_map(Change::reason)
        .any(|reason| reason.code == Code::ChannelFailing);
    let suspicion = if has_met_outage {
        Suspicion::Suspect
    } else {
        Suspicion::None
    };
    while board.folder(plan.attempt).may_run() {
        let settings = board.settings();
        let Some(channel) = settings.channels.get(name) else {
            match obstacle(board, card, Inputs::Required)? {
                Some(missing) => return Ok(Some(Verdict::Blocked(missing))),
                // An edit has just put the channel back.
                None => continue,
            }
        };
        match attempts
            .notifier
            .try_once(name, channel, &message, suspicion)?
        {
            Outcome::Delivered => {
                let delivered = Change::Delivered {
                    event: card.history[0].seq,
                    channel: name.to_owned(),
                    reason: None,
                };
                board.command(Command::Record(plan.attempt, delivered))?;
                return Ok(None);
            }
            Outcome::Later(wait) => attempts.machine.threads.sleep(wait.min(LOOK_EVERY)),
            Outcome::Refused(reason) => return Ok(Some(Verdict::Failed(reason))),
            Outcome::Down(reason) => return Ok(Some(Verdict::Interrupted(reason))),
        }
    }
    Ok(Some(Verdict::Interrupted(Reason::new(
        Code::Interrupted,
        "the engine was told to stop",
    ))))
}

fn message_of(board: &OpenBoard, plan: &Plan, card: &Dossier) -> Message {
    let title = &plan.fields.title;
    let body = read_body(plan).filter(|body| !body.trim().is_empty());
    let text = board
        .redactor_with(Patience::Full)
        .text(body.as_ref().unwrap_or(title));
    Message {
        seq: Some(card.history[0].seq),
        card: Some(card.status.id),
        ..Message::new(&board.workspace, "card", title, &text)
    }
}
