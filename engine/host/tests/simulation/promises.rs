//! The checkers. That what is acknowledged is on the disk is checked where each answer arrives.

use std::cmp::Reverse;

use relevo_core::internal::*;

use crate::workers::LEASE;
use crate::world::{PERIOD, World};

impl World<'_> {
    /// Before the model takes it in.
    pub fn check_event(&mut self, event: &Event) {
        if let Change::ScheduleFired { planned, .. } | Change::ScheduleSkipped { planned, .. } =
            event.change
        {
            assert!(
                self.model.is_retimed
                    || self
                        .model
                        .firings
                        .last()
                        .is_none_or(|&last| planned == last + PERIOD),
                "a firing was lost or repeated: {event:?}"
            );
        }
        let Some((id, card)) = event
            .card
            .and_then(|id| Some((id, self.model.cards.get(&id)?)))
        else {
            return;
        };
        match &event.change {
            Change::Claimed { .. } => {
                assert!(
                    self.model.may_start(id)
                        && card.not_before.is_none_or(|time| time <= event.time),
                    "it started too soon: {event:?}"
                );
                assert_eq!(event.attempt, Some(card.attempts + 1));
                assert!(
                    card.failures < card.fields.max_attempts.unwrap_or(3),
                    "an attempt too many: {event:?}"
                );
                self.renewed.insert(id, self.now.awake);
            }
            Change::Completed { .. } => {
                assert!(
                    card.results == 0 && event.attempt == Some(card.attempts),
                    "a second or a stale result: {event:?}"
                );
                let unheard = self
                    .model
                    .cards
                    .values()
                    .any(|child| child.parent == Some(id) && child.is_news);
                assert!(
                    !(unheard && card.fields.agent.is_some()),
                    "a director closed without hearing of a child: {event:?}"
                );
            }
            Change::Failed { retry_at, .. } if card.state == CardState::Running => {
                let has_more = card.failures + 1 < card.fields.max_attempts.unwrap_or(3);
                assert_eq!(
                    *retry_at,
                    has_more.then(|| event.time + Span::from_secs(5 << card.failures)),
                    "{event:?}"
                );
                assert_eq!(
                    event.attempt,
                    Some(card.attempts),
                    "a stale attempt was heard"
                );
            }
            Change::Rescued { reason, .. } if reason.code == Code::LeaseExpired => {
                assert!(
                    self.now.awake >= self.renewed[&id] + LEASE.millis(),
                    "a live lease was taken: {event:?}"
                );
            }
            _ => assert!(
                event.attempt.is_none_or(|number| number == card.attempts),
                "a stale attempt was heard: {event:?}"
            ),
        }
    }

    pub fn check_board(&mut self) {
        // A rescue whose commit fails is made again at the next look.
        self.statuses();
        let statuses = self.statuses();
        assert_eq!(
            statuses.len(),
            self.model.cards.len(),
            "the engine shows cards that are not on the disk"
        );
        for status in &statuses {
            let card = &self.model.cards[&status.id];
            let expected = (
                card.state,
                card.attempts,
                card.failures,
                self.model.is_stuck(status.id),
            );
            assert_eq!(
                (status.state, status.attempts, status.failures, status.stuck),
                expected,
                "the model differs on {status:?}"
            );
            self.it_has_ended_or_has_a_reason(status);
        }
    }

    fn it_has_ended_or_has_a_reason(&self, status: &Status) {
        let code = status.reason.as_ref().map(|reason| reason.code);
        assert!(
            code.is_none() == (status.state == CardState::Done) && code != Some(Code::Other),
            "no reason: {status:?}"
        );
        assert!(
            !matches!(code, Some(Code::Unclaimed | Code::NoSlot))
                || self.model.may_start(status.id),
            "it is said to be ready: {status:?}"
        );
        let mut children = self
            .model
            .cards
            .iter()
            .filter(|(_, child)| child.parent == Some(status.id));
        let has_open_child =
            children.any(|(id, child)| !child.state.has_ended() && !self.model.is_stuck(*id));
        assert!(
            status.state != CardState::Waiting || has_open_child,
            "it waits for nothing: {status:?}"
        );
    }

    pub fn no_twin(&self, attempt: Attempt) {
        // A remote worker's keeper has ended its process once its lease has run out.
        assert!(
            !self.workers.iter().any(|worker| worker.is_alive
                && worker.lives_until > self.now.awake
                && worker.attempt.card == attempt.card),
            "{attempt:?} has a twin"
        );
    }

    /// A rescue in between can put a better card first.
    pub fn the_best_card_is_claimed(
        &self,
        expected: Option<CardId>,
        granted: Option<Attempt>,
        before: usize,
    ) {
        let is_stored = |attempt: Attempt| {
            self.model.events[before..].iter().any(|event| {
                (event.card, event.attempt) == (Some(attempt.card), Some(attempt.number))
            })
        };
        assert!(
            granted.is_none_or(is_stored),
            "the acknowledged claim {granted:?} is not on the disk"
        );
        let rank = |id: CardId| (self.model.cards[&id].fields.priority, Reverse(id));
        assert!(
            granted.map(|attempt| rank(attempt.card)) >= expected.map(rank),
            "card {expected:?} was passed over for {granted:?}"
        );
    }

    /// After a false clock that was far ahead is put right.
    pub fn nothing_waits_for_the_false_clock(&mut self) {
        self.check_board();
        let now = self.now.wall;
        let (delay, schedule, told) = self
            .engine
            .look(|state| {
                let delay = state.delayed().map(|(due, _)| due).max();
                let schedule = state
                    .flow_marks()
                    .values()
                    .map(|mark| mark.scheduled_until)
                    .max();
                (
                    delay,
                    schedule,
                    state.conditions().map(|open| open.told).max(),
                )
            })
            .unwrap();
        // The longest backoff here is ten seconds, and a clock may be five off without being corrected.
        assert!(
            delay <= Some(now + Span::from_secs(15)),
            "a card waits until {delay:?}"
        );
        assert!(
            told <= Some(now + Span::from_secs(5)),
            "a reminder counts from {told:?}"
        );
        // What fired less than three hours early does not fire again.
        assert!(
            schedule <= Some(now + Span::from_secs(3 * 3600)),
            "the schedule waits until {schedule:?}"
        );
    }
}
