//! Causes for alerts on the board. Every card in trouble is counted, however many there are.

use std::collections::BTreeMap;

use relevo_core::internal::{
    CardId, Cause, Code, Condition, Executor, Likeness, Reason, Source, Span, State, Status, Time,
};
use relevo_core::{Engine, Result};
use relevo_definitions::settings::Settings;

use super::Finding;
use super::digest::{Digest, Line, others};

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
/// How many stuck cards one look takes in, since a look holds up the writer.
const STUCK_A_LOOK: usize = 2000;
/// Past this many different questions, the rest share one alert.
const MOST_QUESTIONS: usize = 10;
/// Of a lane's last ten successes, how many must have needed a retry to raise the alert, and to keep it open.
const FLAKY_AT: [u32; 2] = [3, 2];
const FLAKY_FORGOTTEN_AFTER: Span = Span::from_secs(14 * 86_400);

/// Whether it is about something that has happened, rather than something that lasts.
pub fn is_past(key: &str) -> bool {
    key.starts_with("failed:")
        || key.starts_with("flaky:")
        || key.starts_with("missed:")
        || key.starts_with("worker:")
}

pub fn findings(engine: &Engine, settings: &Settings, open: &[Condition]) -> Result<Vec<Finding>> {
    let patience = settings.alerts.unclaimed_after;
    let open: Vec<_> = open.iter().map(|open| open.key.clone()).collect();
    let stranded = stranded(engine)?;
    let digests: Vec<Digest> = engine.look(move |state| {
        failed(state)
            .chain(flaky(state, &open))
            .chain(blocked(state))
            .chain(stuck(state, &stranded))
            .chain(unclaimed(state, patience))
            .chain(forgotten_pause(state, patience))
            .collect()
    })?;
    let mut findings = digests
        .into_iter()
        .map(|digest| digest.into_finding(engine))
        .collect::<Result<Vec<_>>>()?;
    findings.extend(engine.look(|state| [missed_firings(state), lost_workers(state)].concat())?);
    Ok(findings)
}

fn reason_of(state: &State, card: CardId, code: Option<Code>, words: &str) -> Reason {
    let mut reason = state.status(card).reason.unwrap_or_default();
    (reason.code, reason.message) = (
        code.unwrap_or(reason.code),
        format!("{words}: {}", reason.message),
    );
    reason
}

fn failed(state: &State) -> impl Iterator<Item = Digest> {
    let reason = |card| {
        let words = if state.has_dependents(card) {
            "failed for good, and the cards after it are stuck"
        } else {
            "failed for good"
        };
        reason_of(state, card, Some(Code::CardFailed), words)
    };
    state.unseen_failures().filter_map(move |(key, causes)| {
        Digest::of(key.to_owned(), causes.iter().collect(), reason)
    })
}

fn flaky<'a>(state: &'a State, open: &'a [String]) -> impl Iterator<Item = Digest> + 'a {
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
        is_flaky.then(|| Digest::single(lane.key, card, reason))
    })
}

fn blocked(state: &State) -> Vec<Digest> {
    let mut digests = Vec::new();
    for (code, causes) in state.blockages() {
        let words = if code == Code::Question {
            "asks"
        } else {
            "is blocked"
        };
        let reason = |card| reason_of(state, card, None, words);
        let mut causes: Vec<_> = causes.iter().collect();
        if code == Code::Question {
            causes.sort_unstable_by_key(|cause| cause.first);
            for question in causes.drain(..MOST_QUESTIONS.min(causes.len())) {
                let text = state
                    .status(question.card)
                    .reason
                    .unwrap_or_default()
                    .message;
                let key = format!(
                    "blocked:question:{:.8}",
                    blake3::hash(text.as_bytes()).to_hex()
                );
                digests.extend(Digest::of(key, vec![question], reason));
            }
        }
        digests.extend(Digest::of(format!("blocked:{code}"), causes, reason));
    }
    digests
}

/// The stuck cards that no failure's alert covers, by the card that they are behind.
fn stranded(engine: &Engine) -> Result<Vec<Cause>> {
    let mut causes = BTreeMap::<CardId, Cause>::new();
    let mut next = Some(0);
    while let Some(from) = next {
        let looked: Vec<_> = engine.look(move |state| {
            let cards = state.stuck().range(from..).take(STUCK_A_LOOK);
            cards
                .map(|card| (card, state.stranded_behind(card)))
                .collect()
        })?;
        next = looked
            .get(STUCK_A_LOOK - 1)
            .and_then(|(card, _)| card.checked_add(1));
        for (card, behind) in looked {
            let Some((dependency, since)) = behind else {
                continue;
            };
            let likeness = Likeness {
                job: dependency,
                trouble: dependency,
            };
            let cause = causes.entry(dependency).or_insert(Cause {
                likeness,
                card,
                count: 0,
                first: since,
                latest: since,
            });
            cause.count += 1;
            cause.latest = cause.latest.max(since);
        }
    }
    Ok(causes.into_values().collect())
}

fn stuck(state: &State, stranded: &[Cause]) -> Option<Digest> {
    // A card may have been freed since it was looked at.
    let still_stuck = stranded
        .iter()
        .filter(|cause| state.stuck().contains(cause.card));
    Digest::of("stuck".to_owned(), still_stuck.copied().collect(), |card| {
        let cause = state.status(card).cause.unwrap_or(card);
        reason_of(state, card, None, "is stuck")
            .with_hint(format!("`relevo retry {cause}`, or `relevo cancel {card}`"))
    })
}

fn unclaimed(state: &State, patience: Span) -> impl Iterator<Item = Digest> {
    let mut queues = BTreeMap::<String, Vec<Line>>::new();
    for (card, count, since) in state.ready_lanes() {
        if Time::now().since(since) < patience {
            continue;
        }
        let Status {
            executor, reason, ..
        } = state.status(card);
        if reason.is_some_and(|reason| matches!(reason.code, Code::Unclaimed | Code::NoWorker)) {
            let queue = match executor {
                Executor::Queue(queue) => queue,
                other => other.to_string(),
            };
            let reason = reason_of(state, card, None, &format!("has waited over {patience}"));
            queues.entry(queue).or_default().push(Line {
                card,
                count,
                reason,
            });
        }
    }
    queues.into_iter().map(|(queue, lines)| Digest {
        key: format!("unclaimed:{queue}"),
        lines,
        unnamed: 0,
        arrivals: None,
    })
}

fn forgotten_pause(state: &State, patience: Span) -> Option<Digest> {
    state
        .pauses()
        .find(|(flow, since)| flow.is_none() && Time::now().since(*since) >= patience)?;
    let card = state.any_ready()?;
    Some(Digest::single(
        "paused".to_owned(),
        card,
        reason_of(state, card, None, "is held up"),
    ))
}

fn missed_firings(state: &State) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (flow, mark) in state.flow_marks() {
        let reasons = mark.missed.values().map(|miss| {
            let mut reason = miss.reason.clone();
            reason.message += &others(miss.count);
            reason
        });
        findings.extend(Finding::covering(format!("missed:{flow}"), reasons));
    }
    findings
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
