//! Whether an agent goes on in the session of its last attempt.
//!
//! It does if that attempt's work was sound, and was only stopped by a question, by being sent back or
//! by an outage. After a failure the session may be what went wrong, and a director that is woken is
//! meant to start clean.

use relevo_core::internal::{AgentPlan, Dossier, Resumption, StepEnd, outage};
use relevo_core::{Brief, Change, Code, Usage};

/// What one earlier attempt did with its client.
struct Sitting<'a> {
    number: u32,
    brief: &'a Brief,
    session: Option<&'a String>,
    usage: Option<&'a Usage>,
}

/// `brief` is that of the attempt which is about to begin on this machine.
pub(super) fn resumption(card: &Dossier, brief: &Brief) -> Option<Resumption> {
    let sittings = sittings(card);
    let last = sittings.last()?;
    let is_the_same = last.brief.harness == brief.harness
        && last.brief.profile == brief.profile
        && last.brief.model == brief.model;
    let since = card
        .history
        .iter()
        .skip_while(|event| event.attempt != Some(last.number));
    if !is_the_same || since.map(|event| &event.change).any(starts_afresh) {
        return None;
    }

    let session = last.session?;
    let in_it = sittings
        .iter()
        .filter(|sitting| sitting.session == Some(session));
    let used = in_it
        .filter_map(|sitting| sitting.usage.cloned())
        .reduce(Usage::plus);
    Some(Resumption {
        session: session.clone(),
        attempt: last.number,
        used: used.unwrap_or_default(),
    })
}

/// Whether the client gave up on the session that it was to go on in. That is no fault of the card's.
pub(super) fn could_not_resume(agent: &AgentPlan, end: &StepEnd) -> bool {
    agent.resumes.is_some()
        && outage(end).is_none()
        && end.report.as_ref().is_some_and(|report| !report.worked)
}

fn starts_afresh(change: &Change) -> bool {
    match change {
        Change::Failed { reason, .. } => !reason.code.sends_back(),
        Change::Rescued { reason, .. } => reason.code != Code::HarnessDown,
        Change::Claimed { worker, .. } => worker.is_some(),
        other => matches!(
            other,
            Change::Woken { .. } | Change::Retried { .. } | Change::HandedOff { .. }
        ),
    }
}

fn sittings(card: &Dossier) -> Vec<Sitting<'_>> {
    let mut sittings: Vec<Sitting> = Vec::new();
    for event in &card.history {
        match (&event.change, event.attempt, sittings.last_mut()) {
            (Change::Briefed { brief }, Some(number), _) => {
                sittings.push(Sitting {
                    number,
                    brief,
                    session: brief.resumed.as_ref(),
                    usage: None,
                });
            }
            (
                Change::Measured {
                    usage: Some(usage),
                    session,
                    ..
                },
                _,
                Some(sitting),
            ) => {
                sitting.session = session.as_ref().or(sitting.session);
                sitting.usage = Some(usage);
            }
            _ => {}
        }
    }
    sittings
}
