//! Causes for alerts on the board. Each names its first card, and counts the rest.

use std::collections::BTreeMap;

use relevo_core::internal::*;
use relevo_core::{Engine, Result};
use relevo_definitions::settings::Settings;

use super::Finding;

pub const KINDS: &[&str] = &[
    "failed",
    "flaky",
    "blocked",
    "stuck",
    "unclaimed",
    "paused",
    "missed",
    "worker",
];
/// Bounds a pass, however many cards are in trouble.
const MOST_EXAMINED: usize = 2000;
/// Past this many different questions, the rest share one alert.
const MOST_QUESTIONS: usize = 10;
/// Of a lane's last ten successes, how many must have needed a retry to raise the alert, and to keep it open.
const FLAKY_AT: [u32; 2] = [3, 2];
const FLAKY_FORGOTTEN_AFTER: Span = Span::from_secs(14 * 86_400);

struct Cause {
    key: String,
    card: CardId,
    others: u64,
    latest: Seq,
    /// Its message goes on from "card N (title)".
    reason: Reason,
}

/// Whether it is about something that has happened, rather than something that lasts.
pub fn is_past(key: &str) -> bool {
    key.starts_with("failed:")
        || key.starts_with("flaky:")
        || key.starts_with("missed:")
        || key.starts_with("worker:")
}

pub fn findings(engine: &Engine, settings: &Settings, open: &[Condition]) -> Result<Vec<Finding>> {
    let (patience, open) = (
        settings.alerts.unclaimed_after,
        open.iter().map(|open| open.key.clone()).collect::<Vec<_>>(),
    );
    let causes: Vec<Cause> = engine.look(move |state| {
        failed(state)
            .chain(flaky(state, &open))
            .chain(blocked(state))
            .chain(stuck(state))
            .chain(unclaimed(state, patience))
            .chain(forgotten_pause(state, patience))
            .collect()
    })?;
    let missed = engine.look(|state| [missed_firings(state), lost_workers(state)].concat())?;
    if causes.is_empty() {
        return Ok(missed);
    }
    let cards = engine.dossiers_of(causes.iter().map(|cause| cause.card).collect())?;
    let finding = |(
        Cause {
            key,
            card,
            others,
            latest,
            mut reason,
        },
        dossier,
    ): (Cause, Dossier)| {
        let others = if others > 0 {
            format!(" ({others} more like it)")
        } else {
            String::new()
        };
        let (title, what): (String, String) = (
            dossier.fields.title.chars().take(100).collect(),
            reason.message.chars().take(1500).collect(),
        );
        let date = dossier
            .fields
            .env
            .get("RELEVO_DATE")
            .map(|date| format!(" for {date}"))
            .unwrap_or_default();
        let run = dossier
            .status
            .flow
            .map(|flow| format!(" of {flow}{date}"))
            .unwrap_or_default();
        reason.message = format!("card {card} ({title}){run} {what}{others}");
        Finding {
            latest,
            ..Finding::attention(key, reason)
        }
    };
    Ok(causes
        .into_iter()
        .zip(cards)
        .map(finding)
        .chain(missed)
        .collect())
}

fn reason_of(state: &State, card: CardId, code: Option<Code>, words: &str) -> Reason {
    let mut reason = state.status(card).reason.unwrap_or_default();
    (reason.code, reason.message) = (
        code.unwrap_or(reason.code),
        format!("{words}: {}", reason.message),
    );
    reason
}

fn failed(state: &State) -> impl Iterator<Item = Cause> {
    state.unseen_failures().filter_map(|(key, cards)| {
        let card = cards.min()?;
        let words = if state.has_dependents(card) {
            "failed for good, and the cards after it are stuck"
        } else {
            "failed for good"
        };
        Some(Cause {
            key: key.to_owned(),
            card,
            others: cards.len() - 1,
            latest: 0,
            reason: reason_of(state, card, Some(Code::CardFailed), words),
        })
    })
}

fn flaky<'a>(state: &'a State, open: &'a [String]) -> impl Iterator<Item = Cause> + 'a {
    state.flakiness().filter_map(|lane| {
        let (card, time) = lane.last;
        let is_flaky = lane.retried >= FLAKY_AT[usize::from(open.contains(&lane.key))]
            && Time::now().since(time) < FLAKY_FORGOTTEN_AFTER;
        let message = format!(
            "is the latest of {} among the last {} in `{}` that succeeded only after a retry or a rescue",
            lane.retried, lane.window, lane.lane
        );
        let reason = Reason::new(Code::Flaky, message)
            .with_hint(format!("`relevo events --card {card}` shows what went wrong first"));
        is_flaky.then_some(Cause { key: lane.key, card, others: 0, latest: 0, reason })
    })
}

fn blocked(state: &State) -> impl Iterator<Item = Cause> {
    let (mut causes, mut questions) = (BTreeMap::<String, Cause>::new(), 0);
    for card in state
        .in_state(CardState::Blocked)
        .iter()
        .take(MOST_EXAMINED)
    {
        let Status {
            reason,
            last: latest,
            ..
        } = state.status(card);
        let reason = reason.unwrap_or_default();
        let question = || {
            format!(
                "blocked:question:{:.8}",
                blake3::hash(reason.message.as_bytes()).to_hex()
            )
        };
        let key = match reason.code {
            Code::Held => continue,
            Code::Question if questions < MOST_QUESTIONS || causes.contains_key(&question()) => {
                question()
            }
            code => format!("blocked:{code}"),
        };
        causes
            .entry(key.clone())
            .and_modify(|cause| {
                (cause.others, cause.latest) = (cause.others + 1, cause.latest.max(latest))
            })
            .or_insert_with(|| {
                questions += usize::from(reason.code == Code::Question);
                Cause {
                    key,
                    card,
                    others: 0,
                    latest,
                    reason: reason_of(
                        state,
                        card,
                        None,
                        if reason.code == Code::Question {
                            "asks"
                        } else {
                            "is blocked"
                        },
                    ),
                }
            });
    }
    causes.into_values()
}

/// Cards that were waiting when their dependency failed are part of that failure's alert.
fn stuck(state: &State) -> Option<Cause> {
    let untold = state.stuck().iter().take(MOST_EXAMINED).filter_map(|card| {
        let cause = state.status(state.status(card).cause?);
        (cause.state == CardState::Cancelled
            || (cause.state == CardState::Failed && state.created(card) > cause.last))
            .then_some((card, cause.id))
    });
    let untold: Vec<_> = untold.collect();
    let (card, cause) = *untold.first()?;
    let latest = untold
        .iter()
        .map(|&(card, cause)| state.created(card).max(state.status(cause).last))
        .max()?;
    let reason = reason_of(state, card, None, "is stuck")
        .with_hint(format!("`relevo retry {cause}`, or `relevo cancel {card}`"));
    Some(Cause {
        key: "stuck".to_owned(),
        card,
        others: untold.len() as u64 - 1,
        latest,
        reason,
    })
}

fn unclaimed(state: &State, patience: Span) -> impl Iterator<Item = Cause> {
    let mut causes = BTreeMap::<String, Cause>::new();
    for (card, count, _) in state
        .ready_lanes()
        .filter(|(_, _, since)| Time::now().since(*since) >= patience)
    {
        let Status {
            executor, reason, ..
        } = state.status(card);
        if reason.is_some_and(|reason| matches!(reason.code, Code::Unclaimed | Code::NoWorker)) {
            let queue = if let Executor::Queue(queue) = executor {
                queue
            } else {
                executor.to_string()
            };
            let (key, reason) = (
                format!("unclaimed:{queue}"),
                reason_of(state, card, None, &format!("has waited over {patience}")),
            );
            causes
                .entry(key.clone())
                .and_modify(|cause| cause.others += count)
                .or_insert(Cause {
                    key,
                    card,
                    others: count - 1,
                    latest: 0,
                    reason,
                });
        }
    }
    causes.into_values()
}

fn forgotten_pause(state: &State, patience: Span) -> Option<Cause> {
    state
        .pauses()
        .find(|(flow, since)| flow.is_none() && Time::now().since(*since) >= patience)?;
    let is_paused = |card: &CardId| {
        state
            .status(*card)
            .reason
            .is_some_and(|reason| reason.code == Code::Paused)
    };
    let card = state
        .in_state(CardState::Pending)
        .iter()
        .take(MOST_EXAMINED)
        .find(is_paused)?;
    Some(Cause {
        key: "paused".to_owned(),
        card,
        others: 0,
        latest: 0,
        reason: reason_of(state, card, None, "is held up"),
    })
}

fn missed_firings(state: &State) -> Vec<Finding> {
    let missed = state
        .flow_marks()
        .iter()
        .filter_map(|(flow, mark)| Some((flow, mark.missed.clone()?)));
    let finding = |(flow, (mut reason, _, count)): (_, (Reason, Time, u64))| {
        reason.message += &if count > 1 {
            format!(" ({} more like it)", count - 1)
        } else {
            String::new()
        };
        Finding::attention(format!("missed:{flow}"), reason)
    };
    missed.map(finding).collect()
}

fn lost_workers(state: &State) -> Vec<Finding> {
    state
        .workers()
        .filter_map(|worker| {
            Some(Finding::attention(
                format!("worker:{}", worker.name),
                worker.lost.clone()?,
            ))
        })
        .collect()
}
