//! Trouble that the board's state shows: cards that failed or cannot go on, firings that were
//! missed, and workers that were lost.
//!
//! Every card in trouble is counted, however many there are. The state keeps cards with the same
//! trouble together as one [`Cause`], so a look costs little even then.

use std::collections::{BTreeMap, BTreeSet};

use relevo_core::internal::{Cause, Condition, Likeness, Source, State, cause_group};
use relevo_core::{CardId, Code, Engine, Executor, Reason, Result, Seq, Span, Time};
use relevo_definitions::settings::Settings;

use super::digest::{Digest, Line, count_of_others};
use super::finding::Finding;

/// The kinds of alert that this module raises.
pub(super) const KINDS: &[&str] = &[
    "failed",
    "flaky",
    "blocked",
    "stuck",
    "unclaimed",
    "paused",
    "missed",
    "worker",
    "confinement",
];
/// A look holds up the writer, so stuck cards are examined this many at a time.
const STUCK_PER_LOOK: usize = 2000;
/// Past this many different questions, the rest share one alert.
const MOST_QUESTIONS: usize = 10;
/// This many retries among a lane's last ten successes raise its alert.
const RETRIES_TO_RAISE: u32 = 3;
/// This many keep it open. It is lower, so that the alert does not flap.
const RETRIES_TO_KEEP: u32 = 2;
const FLAKY_FORGOTTEN_AFTER: Span = Span::from_secs(14 * 86_400);

/// What is wrong on the board. `open` are the alerts that are open now, and `can_wait` the failed
/// cards that are not to be told of yet.
pub(super) fn findings(
    engine: &Engine,
    settings: &Settings,
    open: &[Condition],
    can_wait: BTreeSet<CardId>,
) -> Result<Vec<Finding>> {
    let patience = settings.alerts.unclaimed_after;
    let open_keys: Vec<_> = open.iter().map(|open| open.key.clone()).collect();
    let stranded = stranded(engine)?;
    let digests = engine.look(move |state| {
        let mut digests = failed(state, &can_wait);
        digests.extend(flaky(state, &open_keys));
        digests.extend(blocked(state));
        digests.extend(stuck(state, &stranded));
        digests.extend(unclaimed(state, patience));
        digests.extend(forgotten_pause(state, patience));
        digests
    })?;
    let mut findings = Vec::new();
    for digest in digests {
        findings.push(digest.into_finding(engine)?);
    }
    findings.extend(engine.look(lack_of_walls)?);
    findings.extend(engine.look(|state| [missed_firings(state), lost_workers(state)].concat())?);
    Ok(findings)
}

/// The card's own reason, after some words that go on from "card N (title)".
fn reason_after(words: &str, state: &State, card: CardId) -> Reason {
    let mut reason = state.status(card).reason.unwrap_or_default();
    reason.message = format!("{words}: {}", reason.message);
    reason
}

fn failed(state: &State, can_wait: &BTreeSet<CardId>) -> Vec<Digest> {
    let reason_of = |card| {
        let words = if state.has_dependents(card) {
            "failed for good, and the cards after it are stuck"
        } else {
            "failed for good"
        };
        let mut reason = reason_after(words, state, card);
        let group = cause_group(&state.status(card).reason.unwrap_or_default());
        let for_all = format!("`relevo retry --cause {group}` retries all that failed so");
        reason.hint = Some(
            reason
                .hint
                .map_or(for_all.clone(), |hint| format!("{hint}; {for_all}")),
        );
        reason.code = Code::CardFailed;
        reason
    };
    state
        .unseen_failures()
        .filter_map(|(key, causes)| {
            let due = causes
                .iter()
                .filter(|cause| !can_wait.contains(&cause.card));
            Digest::of(key.to_owned(), due.collect(), reason_of)
        })
        .collect()
}

fn flaky(state: &State, open_keys: &[String]) -> Vec<Digest> {
    let mut digests = Vec::new();
    for lane in state.flakiness() {
        let (card, last_retried) = lane.last;
        let threshold = if open_keys.contains(&lane.key) {
            RETRIES_TO_KEEP
        } else {
            RETRIES_TO_RAISE
        };
        if lane.retried < threshold || Time::now().since(last_retried) >= FLAKY_FORGOTTEN_AFTER {
            continue;
        }
        let message = format!(
            "is the latest of {} among the last {} in `{}` \
             that succeeded only after a retry or a rescue",
            lane.retried, lane.window, lane.lane
        );
        let hint = format!("`relevo events --card {card}` shows what went wrong first");
        let reason = Reason::new(Code::Flaky, message).with_hint(hint);
        digests.push(Digest::single(lane.key, card, reason));
    }
    digests
}

fn blocked(state: &State) -> Vec<Digest> {
    let mut digests = Vec::new();
    for (code, causes) in state.blockages() {
        let causes = causes.iter().collect();
        if code == Code::Question {
            digests.extend(questions(state, causes));
        } else if code != Code::CannotConfine {
            let reason_of = |card| reason_after("is blocked", state, card);
            digests.extend(Digest::of(format!("blocked:{code}"), causes, reason_of));
        }
    }
    digests
}

/// The machine is at fault and not the cards, so however many block, it is told once.
fn lack_of_walls(state: &State) -> Option<Finding> {
    let (_, causes) = state
        .blockages()
        .find(|(code, _)| *code == Code::CannotConfine)?;
    let oldest = causes.iter().min_by_key(|cause| cause.first)?;
    Some(Finding::attention(
        "confinement",
        state.status(oldest.card).reason?,
    ))
}

/// An alert for each of the oldest questions, and one for all the rest.
fn questions(state: &State, mut causes: Vec<Cause>) -> Vec<Digest> {
    let reason_of = |card| reason_after("asks", state, card);
    causes.sort_unstable_by_key(|cause| cause.first);
    let rest = causes.split_off(MOST_QUESTIONS.min(causes.len()));
    let mut digests = Vec::new();
    for cause in causes {
        let question = state.status(cause.card).reason.unwrap_or_default().message;
        let hash = blake3::hash(question.as_bytes()).to_hex();
        let key = format!("blocked:question:{hash:.8}");
        digests.extend(Digest::of(key, vec![cause], reason_of));
    }
    digests.extend(Digest::of("blocked:question".to_owned(), rest, reason_of));
    digests
}

/// The stuck cards that no failure's alert covers: one cause for each card that they are behind.
fn stranded(engine: &Engine) -> Result<Vec<Cause>> {
    let mut causes = BTreeMap::new();
    let mut next = Some(0);
    while let Some(from) = next {
        let page: Vec<_> = engine.look(move |state| {
            let cards = state.stuck().range(from..).take(STUCK_PER_LOOK);
            cards
                .map(|card| (card, state.stranded_behind(card)))
                .collect()
        })?;
        // Only a full page can have another after it.
        next = page
            .get(STUCK_PER_LOOK - 1)
            .and_then(|(last, _)| last.checked_add(1));
        for (card, behind) in page {
            if let Some((dependency, since)) = behind {
                count_stranded(&mut causes, card, dependency, since);
            }
        }
    }
    Ok(causes.into_values().collect())
}

fn count_stranded(
    causes: &mut BTreeMap<CardId, Cause>,
    card: CardId,
    dependency: CardId,
    since: Seq,
) {
    let cause = causes.entry(dependency).or_insert(Cause {
        likeness: Likeness {
            job: dependency,
            trouble: dependency,
        },
        card,
        count: 0,
        first: since,
        latest: since,
    });
    cause.count += 1;
    cause.latest = cause.latest.max(since);
}

fn stuck(state: &State, stranded: &[Cause]) -> Option<Digest> {
    let mut stranded = stranded.to_vec();
    // A card may have been freed since it was looked at.
    stranded.retain(|cause| state.stuck().contains(cause.card));
    Digest::of("stuck".to_owned(), stranded, |card| {
        let cause = state.status(card).cause.unwrap_or(card);
        let hint = format!("`relevo retry {cause}`, or `relevo cancel {card}`");
        reason_after("is stuck", state, card).with_hint(hint)
    })
}

/// An alert for each queue whose ready cards nobody has claimed for too long.
fn unclaimed(state: &State, patience: Span) -> Vec<Digest> {
    let mut queues = BTreeMap::<String, Vec<Line>>::new();
    for (card, count, since) in state.ready_lanes() {
        if Time::now().since(since) < patience {
            continue;
        }
        let status = state.status(card);
        let code = status.reason.map(|reason| reason.code);
        if !matches!(code, Some(Code::Unclaimed | Code::NoWorker)) {
            continue;
        }
        let queue = match status.executor {
            Executor::Queue(queue) => queue,
            other => other.to_string(),
        };
        let reason = reason_after(&format!("has waited over {patience}"), state, card);
        queues.entry(queue).or_default().push(Line {
            card,
            count,
            reason,
        });
    }
    queues
        .into_iter()
        .map(|(queue, lines)| Digest::of_lines(format!("unclaimed:{queue}"), lines))
        .collect()
}

/// The whole board has been paused for too long, with a card waiting.
fn forgotten_pause(state: &State, patience: Span) -> Option<Digest> {
    let (_, since) = state.pauses().find(|(flow, _)| flow.is_none())?;
    if Time::now().since(since) < patience {
        return None;
    }
    let card = state.any_ready()?;
    let reason = reason_after("is held up", state, card);
    Some(Digest::single("paused".to_owned(), card, reason))
}

fn missed_firings(state: &State) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (flow, mark) in state.flow_marks() {
        let reasons = mark.missed.values().map(|miss| {
            let mut reason = miss.reason.clone();
            reason.message += &count_of_others(miss.count);
            reason
        });
        findings.extend(Finding::covering(format!("missed:{flow}"), reasons));
    }
    findings
}

fn lost_workers(state: &State) -> Vec<Finding> {
    let mut findings = Vec::new();
    for worker in state.workers() {
        if let Some(reason) = &worker.lost {
            let key = format!("worker:{}", worker.name);
            findings.push(Finding::attention(key, reason.clone()));
        }
    }
    findings
}
