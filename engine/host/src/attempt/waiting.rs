//! The work of a card that only waits for a signal, or for a person to do their own task.

use relevo_core::internal::{Command, Dossier, Plan, Verdict};
use relevo_core::{Change, Code, Intent, Reason, Result};
use serde_json::Value;

use super::endings::WorkEnd;
use crate::board::OpenBoard;

/// A card starts only once its signal has come. A person is asked as for any question, and their
/// answer is the word that the task is done.
pub(super) fn conclude(board: &OpenBoard, plan: &Plan, card: &Dossier) -> Result<WorkEnd> {
    let fields = &plan.fields;
    let (summary, result) = match (fields.person, latest_answer(card)) {
        (true, None) => return Ok(WorkEnd::Judged(Verdict::Blocked(request_for(card)))),
        (true, Some(answer)) => {
            let value = serde_json::from_str(answer).unwrap_or_else(|_| Value::from(answer));
            (answer.to_owned(), fields.result.as_ref().map(|_| value))
        }
        (false, _) => (
            format!(
                "the signal `{}` came",
                fields.wait_for.as_deref().unwrap_or_default()
            ),
            Some(plan.card_file["signal"].clone()),
        ),
    };
    if let Some(result) = result {
        board.command(Command::Record(
            plan.attempt,
            Change::HandedIn {
                result: result.into(),
            },
        ))?;
    }
    Ok(WorkEnd::Reported(Intent::Complete {
        summary: Some(summary),
        outputs: Vec::new(),
    }))
}

/// An answer counts once: if the task's outputs then fail their checks, the person is asked again.
fn latest_answer(card: &Dossier) -> Option<&str> {
    let mut since_last_ending = card
        .changes()
        .rev()
        .take_while(|change| !matches!(change, Change::Failed { .. } | Change::Retried { .. }));
    since_last_ending.find_map(|change| match change {
        Change::Answered { text } => Some(text.as_str()),
        _ => None,
    })
}

fn request_for(card: &Dossier) -> Reason {
    let mut message = format!("this is your task: {}", card.fields.title);
    let failure = card.changes().rev().find_map(|change| match change {
        Change::Failed { reason, .. } => Some(reason),
        _ => None,
    });
    if let Some(reason) = failure {
        message += &format!(" (it is not done yet: {})", reason.message);
    }
    Reason::new(Code::Question, message).with_hint(format!("`relevo done {}`", card.status.id))
}
