//! What must be true, in terms of the model and of what the simulated machine has seen.
//!
//! That an acknowledged command is on the disk is checked where its answer arrives.

use std::collections::BTreeMap;
use std::sync::Arc;

use relevo_core::internal::{Attempt, Exit, State, Status, Step};
use relevo_core::{CardId, CardState, Change, Code, Error, ErrorKind, Event, Outcome, Span, Time};

use crate::model::{CLOCK_TOLERANCE, Card, Model};
use crate::processes::Process;
use crate::workspace::{HARNESS, LEASE, PERIOD, SLOTS, START};

/// What is so at the moment of an event, and is not in the log.
pub struct Circumstances<'a> {
    pub awake: u64,
    /// When each card's lease was last renewed for certain.
    pub renewed: &'a BTreeMap<CardId, u64>,
    pub processes: &'a [Arc<Process>],
    pub is_harness_broken: bool,
}

impl Circumstances<'_> {
    /// The processes of the card's latest attempt, in the order in which they started.
    fn processes_of(&self, id: CardId, card: &Card) -> Vec<&Arc<Process>> {
        let attempt = Attempt {
            card: id,
            number: card.attempts,
        };
        let all = self.processes.iter();
        all.filter(|process| process.attempt() == attempt).collect()
    }
}

/// Checks an event that the model has yet to take in.
pub fn check_event(model: &Model, circumstances: &Circumstances, event: &Event) {
    let Some(id) = event.card else {
        return check_board_event(model, circumstances, event);
    };
    let Some(card) = model.cards.get(&id) else {
        return;
    };
    if matches!(event.change, Change::Claimed { .. }) {
        return check_claim(model, id, event);
    }
    // What changed on the disk is recorded even if its attempt has been rescued meanwhile. It decides nothing.
    if matches!(event.change, Change::FilesChanged { .. }) {
        return assert!(event.attempt <= Some(card.attempts), "{event:?}");
    }
    assert!(
        event.attempt.is_none_or(|number| number == card.attempts),
        "a stale attempt was heard: {event:?}"
    );
    let processes = circumstances.processes_of(id, card);
    match &event.change {
        Change::Completed { .. } => check_result(model, id, event),
        Change::Measured { .. } => assert!(
            !card.is_measured,
            "what an attempt used was counted twice: {event:?}"
        ),
        Change::Failed { retry_at, .. } if card.state == CardState::Running => {
            check_failure(card, *retry_at, event);
        }
        Change::Rescued { reason, .. } if reason.code == Code::LeaseExpired => {
            assert!(
                circumstances.awake >= circumstances.renewed[&id] + LEASE.millis(),
                "a live lease was taken: {event:?}"
            );
            let is_servers_step = |process: &&Arc<Process>| process.step != Step::Work;
            let mut servers_steps = processes.iter().copied().filter(is_servers_step);
            assert!(
                !servers_steps.any(|process| process.is_alive()),
                "a lease ran out while the server took the time: {event:?}"
            );
        }
        _ => {}
    }
    check_against_processes(card, &processes, event);
}

fn check_board_event(model: &Model, circumstances: &Circumstances, event: &Event) {
    match &event.change {
        Change::ScheduleFired { planned, .. } | Change::ScheduleSkipped { planned, .. } => {
            let last = model.firings.last();
            assert!(
                model.is_retimed || last.is_none_or(|&last| *planned == last + PERIOD),
                "a firing was lost or repeated: {event:?}"
            );
        }
        Change::FileSeen { path, .. } => assert!(
            !model.files_with_a_run.contains(path),
            "a file that has not changed was seen again: {event:?}"
        ),
        Change::HarnessUp { harness, .. } if harness == HARNESS => assert!(
            !circumstances.is_harness_broken,
            "a harness that is signed out was said to be up: {event:?}"
        ),
        _ => {}
    }
}

fn check_claim(model: &Model, id: CardId, event: &Event) {
    let card = &model.cards[&id];
    assert!(
        model.is_due(id, event.time),
        "it started too soon: {event:?}"
    );
    assert_eq!(event.attempt, Some(card.attempts + 1), "{event:?}");
    assert!(
        card.failures < card.max_attempts(),
        "an attempt too many: {event:?}"
    );
    let is_on_server = matches!(event.change, Change::Claimed { lease: None, .. });
    if is_on_server && card.runs_a_process() {
        assert!(
            model.slots_in_use() < SLOTS,
            "it started with no slot free: {event:?}"
        );
    }
}

fn check_result(model: &Model, id: CardId, event: &Event) {
    let card = &model.cards[&id];
    assert!(
        card.results == 0 && event.attempt == Some(card.attempts),
        "a second or a stale result: {event:?}"
    );
    let children = model.children_of(id);
    let has_unheard_child = children.iter().any(|child| model.cards[child].is_news);
    assert!(
        !(has_unheard_child && card.fields.agent.is_some()),
        "a director closed without hearing of a child: {event:?}"
    );
}

fn check_failure(card: &Card, retry_at: Option<Time>, event: &Event) {
    let has_attempts_left = card.failures + 1 < card.max_attempts();
    let backoff = Span::from_secs(5 << card.failures);
    let expected = has_attempts_left.then(|| event.time + backoff);
    assert_eq!(retry_at, expected, "the wrong backoff: {event:?}");
    assert_eq!(
        event.attempt,
        Some(card.attempts),
        "a stale attempt was heard"
    );
}

/// An attempt ends only after its work has, and ends well only if its last process did.
fn check_against_processes(card: &Card, processes: &[&Arc<Process>], event: &Event) {
    let is_running = card.state == CardState::Running;
    let ends_well = is_running
        && matches!(
            event.change,
            Change::Completed {
                outcome: Outcome::Completed,
                ..
            } | Change::Submitted { .. }
                | Change::Waiting { .. }
        );
    let is_ending = match event.change {
        Change::Stopped {} => true,
        Change::Completed { .. }
        | Change::Failed { .. }
        | Change::Rescued { .. }
        | Change::Blocked { .. } => is_running,
        _ => ends_well,
    };
    let work = processes.iter().find(|process| process.step == Step::Work);
    if is_ending {
        assert!(
            work.is_none_or(|work| !work.is_alive()),
            "an attempt ended while its work runs: {event:?}"
        );
    }
    if !ends_well {
        return;
    }
    let last = processes.last();
    // Work that was sent back cannot skip its review, so a `when` that says no submits it again.
    let when_said_no = last.is_some_and(|process| {
        process.step == Step::When && process.end().is_some_and(|end| end.exit == Exit::Status(1))
    });
    if when_said_no && card.was_rejected && matches!(event.change, Change::Submitted { .. }) {
        return;
    }
    let exited_well =
        |process: &&Arc<Process>| process.end().is_some_and(|end| end.exit == Exit::Status(0));
    assert!(
        last.is_none_or(exited_well) && work.is_none_or(exited_well),
        "an attempt ended well although a step of it did not: {event:?}"
    );
    assert!(
        work.is_some() || !card.runs_a_process(),
        "an attempt ended well without its work: {event:?}"
    );
    assert!(
        card.fields.check.is_none() || last.is_some_and(|last| last.step == Step::Check),
        "an attempt ended well without its check: {event:?}"
    );
}

/// Checks a process that has just started. `all` includes it.
pub fn check_start(model: &Model, all: &[Arc<Process>], started: &Arc<Process>) {
    if started.step != Step::Work {
        return;
    }
    let attempt = started.attempt();
    let card = &model.cards[&attempt.card];
    assert!(
        card.keeper.is_some() && card.attempts == attempt.number,
        "the work of {attempt:?} started without a claim on the disk"
    );
    for other in all {
        if other.step != Step::Work || Arc::ptr_eq(other, started) {
            continue;
        }
        assert!(
            other.attempt() != attempt,
            "the work of {attempt:?} was started twice"
        );
        assert!(
            other.attempt().card != attempt.card || !other.is_alive(),
            "{attempt:?} has a twin"
        );
    }
}

/// Compares every card of the engine's with the model's.
pub fn check_board(model: &Model, statuses: &[Status]) {
    assert_eq!(
        statuses.len(),
        model.cards.len(),
        "the engine shows cards that are not on the disk"
    );
    for status in statuses {
        let card = &model.cards[&status.id];
        let is_stuck = model.is_stuck(status.id);
        assert_eq!(
            (status.state, status.attempts, status.failures, status.stuck),
            (card.state, card.attempts, card.failures, is_stuck),
            "the model differs on {status:?}"
        );
        check_reason(model, status);
    }
}

/// Every card is done, or has a reason that is true.
fn check_reason(model: &Model, status: &Status) {
    let code = status.reason.as_ref().map(|reason| reason.code);
    let is_done = status.state == CardState::Done;
    assert!(
        code.is_none() == is_done && code != Some(Code::Other),
        "no reason: {status:?}"
    );
    if matches!(code, Some(Code::Unclaimed | Code::NoSlot)) {
        assert!(
            model.may_start(status.id),
            "it is said to be ready: {status:?}"
        );
    }
    if status.state == CardState::Waiting {
        let is_open = |&id: &CardId| !model.cards[&id].state.has_ended() && !model.is_stuck(id);
        assert!(
            model.children_of(status.id).iter().any(is_open),
            "it waits for nothing: {status:?}"
        );
    }
}

/// After a good pass of the dispatcher, a command that is due waits only if the slots are full.
pub fn no_slot_is_wasted(model: &Model, now: Time) {
    if model.slots_in_use() >= SLOTS {
        return;
    }
    for id in model.ids_where(|card| card.fields.run.is_some()) {
        assert!(!model.is_due(id, now), "card {id} waits with a slot free");
    }
}

/// Checks an outside worker's claim that was answered. `best` was the best card on offer, when the
/// log had `known_events`.
pub fn the_best_card_was_claimed(
    model: &Model,
    known_events: usize,
    best: Option<CardId>,
    granted: Option<Attempt>,
) {
    let mut claimed = Vec::new();
    for event in &model.events[known_events..] {
        if let Change::Claimed {
            lease: Some(_),
            worker: None,
            ..
        } = event.change
        {
            claimed.push(Attempt {
                card: event.card.unwrap(),
                number: event.attempt.unwrap(),
            });
        }
    }
    assert!(
        granted.is_none_or(|granted| claimed.contains(&granted)),
        "the acknowledged claim {granted:?} is not on the disk"
    );
    // A rescue can put a better card first. If `when` skips the first, the worker gets another.
    let first = claimed.first().map(|attempt| attempt.card);
    assert!(
        first.map(|id| model.rank(id)) >= best.map(|id| model.rank(id)),
        "card {best:?} was passed over for {first:?}"
    );
}

/// A worker's report of how its attempt ended, from just before it is sent.
pub struct Report {
    attempt: Attempt,
    was_current: bool,
    known_events: usize,
}

impl Report {
    pub fn begin(model: &Model, attempt: Attempt) -> Self {
        Self {
            attempt,
            was_current: model.is_current(attempt),
            known_events: model.events.len(),
        }
    }

    /// Checks what came of it. `error` is `None` if it was acknowledged.
    pub fn check(self, model: &Model, error: Option<&Error>) {
        let attempt = self.attempt;
        let mut events = model.events[self.known_events..]
            .iter()
            .filter(|event| event.card == Some(attempt.card));
        if !self.was_current {
            assert!(
                events.all(may_follow_a_stale_report),
                "the report of {attempt:?}, which is over, changed its card"
            );
            return;
        }
        // Its parent may have ended while its check ran.
        let was_cancelled = events.any(|event| matches!(event.change, Change::Cancelled { .. }));
        match error {
            Some(error) if error.kind() == ErrorKind::Unavailable => {}
            // `Failed` is how a worker hears that its check did not pass.
            Some(error) if error.kind() != ErrorKind::Failed => {
                assert!(was_cancelled, "a current attempt was refused: {error}");
            }
            _ => assert!(
                !model.is_current(attempt),
                "the acknowledged ending of {attempt:?} is not on the disk"
            ),
        }
    }
}

/// A cancelled attempt still says what it used, what it changed and that it has stopped. Any commit
/// may rescue.
fn may_follow_a_stale_report(event: &Event) -> bool {
    let code = event.change.reason().map(|reason| reason.code);
    matches!(
        event.change,
        Change::Measured { .. } | Change::FilesChanged { .. } | Change::Stopped {}
    ) || code == Some(Code::LeaseExpired)
}

/// The furthest that the engine has put anything off.
pub struct LatestWaits {
    delay: Option<Time>,
    schedule: Option<Time>,
    reminder: Option<Time>,
}

impl LatestWaits {
    pub fn of(state: &State) -> Self {
        let marks = state.flow_marks().values();
        Self {
            delay: state.delayed().map(|(due, _card)| due).max(),
            schedule: marks.map(|mark| mark.scheduled_until).max(),
            reminder: state.conditions().map(|open| open.told).max(),
        }
    }
}

/// For when a clock that was far ahead has been put right.
pub fn nothing_waits_for_a_false_clock(waits: &LatestWaits, now: Time) {
    const LONGEST_BACKOFF: Span = Span::from_secs(10);
    /// What fired less than this early does not fire again.
    const NOT_REPEATED_WITHIN: Span = Span::from_secs(3 * 3600);
    let LatestWaits {
        delay,
        schedule,
        reminder,
    } = *waits;
    assert!(
        delay <= Some(now + LONGEST_BACKOFF + CLOCK_TOLERANCE),
        "a card waits until {delay:?}"
    );
    assert!(
        reminder <= Some(now + CLOCK_TOLERANCE),
        "a reminder counts from {reminder:?}"
    );
    assert!(
        schedule <= Some(now + NOT_REPEATED_WITHIN),
        "the schedule waits until {schedule:?}"
    );
}

/// For after a good pass of the scheduler.
pub fn the_schedule_has_caught_up(model: &Model, now: Time) {
    let last = model.firings.iter().copied().fold(START, Time::max);
    assert!(last + PERIOD > now, "the schedule has stopped after {last}");
}
