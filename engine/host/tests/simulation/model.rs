//! The board in the plainest terms, from the stored events alone.
//!
//! It uses the core's data types and none of its logic. It has no index: each question is answered
//! by going through all the cards.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use relevo_core::internal::Attempt;
use relevo_core::{CardId, CardRef, CardSpec, CardState, Change, Code, Event, Span, Time};

/// A clock may be this far off without being corrected.
pub const CLOCK_TOLERANCE: Span = Span::from_secs(5);

/// What the events say of one card.
#[derive(Default)]
pub struct Card {
    pub fields: CardSpec,
    pub parent: Option<CardId>,
    pub state: CardState,
    pub attempts: u32,
    pub failures: u16,
    /// How often it was completed since it was last retried.
    pub results: u32,
    /// What its latest attempt used is in the log.
    pub is_measured: bool,
    pub is_held: bool,
    /// Its latest block was for a missing input.
    pub lacks_input: bool,
    /// Its latest failure was a rejection.
    pub was_rejected: bool,
    /// It has ended, and its parent has not been woken for that.
    pub is_news: bool,
    /// From its claim until its processes are known to be gone. An outside worker has no keeper.
    pub keeper: Option<Site>,
    pub not_before: Option<Time>,
    /// From its last failure to the time that this set for its next try.
    backoff: Option<Range<Time>>,
    /// Its parent's attempt has yet to end well.
    is_staged: bool,
    holds_locks: bool,
}

/// Where an attempt's keeper is.
#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    Server,
    Worker,
}

/// What the events say of the board.
#[derive(Default)]
pub struct Model {
    pub events: Vec<Event>,
    pub cards: BTreeMap<CardId, Card>,
    pub is_paused: bool,
    /// The planned times that the schedule has fired or skipped.
    pub firings: Vec<Time>,
    /// The clock was corrected since the last firing, so the next need not follow it.
    pub is_retimed: bool,
    /// The watched files that have started a run.
    pub files_with_a_run: BTreeSet<String>,
}

impl Card {
    /// Whether its work is a command or an agent, and so takes a slot.
    pub fn runs_a_process(&self) -> bool {
        self.fields.run.is_some() || self.fields.agent.is_some()
    }

    pub fn max_attempts(&self) -> u16 {
        self.fields.max_attempts.unwrap_or(3)
    }

    fn apply(&mut self, event: &Event) {
        let before = self.state;
        self.apply_change(event);
        // An ending says that the processes are gone. After a cancel, only `stopped` does.
        let has_recorded_ending = !matches!(self.state, CardState::Running | CardState::Cancelled);
        if before == CardState::Running && has_recorded_ending {
            self.keeper = None;
        }
        if self.state.has_ended() && self.keeper.is_none() {
            self.holds_locks = false;
        }
        if self.state.has_ended() && !before.has_ended() {
            self.is_news = true;
        }
    }

    fn apply_change(&mut self, event: &Event) {
        match &event.change {
            Change::Created { fields, parent } => {
                self.fields = CardSpec::clone(fields);
                self.parent = *parent;
                self.is_staged = parent.is_some();
            }
            Change::Claimed { lease, worker, .. } => {
                self.state = CardState::Running;
                self.attempts += 1;
                self.is_measured = false;
                self.not_before = None;
                self.holds_locks = !self.fields.locks.is_empty();
                self.keeper = match (lease, worker) {
                    (None, _) => Some(Site::Server),
                    (Some(_), Some(_)) => Some(Site::Worker),
                    (Some(_), None) => None,
                };
            }
            Change::Completed { .. } => {
                self.state = CardState::Done;
                self.results += 1;
            }
            Change::Rescued { free, .. } => {
                self.state = CardState::Pending;
                self.failures += u16::from(!free);
            }
            Change::Failed {
                reason, retry_at, ..
            } => {
                self.was_rejected = reason.code == Code::Rejected;
                self.fail(event.time, *retry_at);
            }
            Change::Blocked { reason } => {
                self.state = CardState::Blocked;
                self.lacks_input = reason.code == Code::InputMissing;
            }
            Change::Unblocked {} | Change::Woken { .. } => self.state = CardState::Pending,
            Change::Waiting { .. } | Change::Submitted { .. } => self.state = CardState::Waiting,
            Change::Cancelled { key_freed, .. } => {
                self.state = CardState::Cancelled;
                if *key_freed {
                    self.parent = None;
                    self.is_staged = false;
                }
            }
            Change::Stopped {} => {
                self.keeper = None;
                self.holds_locks = false;
            }
            Change::Retried { waits } => {
                self.state = if *waits {
                    CardState::Waiting
                } else {
                    CardState::Pending
                };
                self.failures = 0;
                self.results = 0;
                self.not_before = None;
                self.is_news = false;
            }
            Change::Measured { .. } => self.is_measured = true,
            Change::Held {} => self.is_held = true,
            Change::Released {} => self.is_held = false,
            _ => {}
        }
    }

    fn fail(&mut self, time: Time, retry_at: Option<Time>) {
        // A pending card fails right after the rescue that has counted its last attempt.
        if self.state != CardState::Pending {
            self.failures += 1;
        }
        self.backoff = retry_at.map(|due| time..due);
        self.not_before = retry_at;
        self.state = match retry_at {
            Some(_) => CardState::Pending,
            None => CardState::Failed,
        };
    }

    /// A backoff that began in what is now the future begins again. If the clock returns to the time
    /// that it left, so does the backoff.
    fn correct_clock(&mut self, from: Time, now: Time) {
        let (Some(due), Some(backoff)) = (&mut self.not_before, &self.backoff) else {
            return;
        };
        let began_in_the_future = backoff.start.since(now) > CLOCK_TOLERANCE;
        if began_in_the_future && from > now {
            *due = (now + backoff.end.since(backoff.start)).min(*due);
        } else if !began_in_the_future && from < now {
            *due = backoff.end;
        }
    }

    fn dependencies(&self) -> impl Iterator<Item = CardId> {
        self.fields.after.iter().filter_map(|other| match other {
            CardRef::Id(id) => Some(*id),
            _ => None,
        })
    }
}

/// Taking in events.
impl Model {
    pub fn apply(&mut self, event: Event) {
        match event.card {
            Some(id) => self.apply_to_card(id, &event),
            None => self.apply_to_board(&event),
        }
        self.events.push(event);
    }

    fn apply_to_board(&mut self, event: &Event) {
        match &event.change {
            Change::Paused { .. } => self.is_paused = true,
            Change::Resumed { .. } => self.is_paused = false,
            Change::ScheduleFired { planned, .. } | Change::ScheduleSkipped { planned, .. } => {
                self.is_retimed = false;
                self.firings.push(*planned);
            }
            Change::FileSeen {
                path, run: Some(_), ..
            } => {
                self.files_with_a_run.insert(path.clone());
            }
            Change::ClockCorrected { from } => {
                self.is_retimed = true;
                for card in self.cards.values_mut() {
                    card.correct_clock(*from, event.time);
                }
            }
            _ => {}
        }
    }

    fn apply_to_card(&mut self, id: CardId, event: &Event) {
        let card = self.cards.entry(id).or_default();
        let was_done = card.state == CardState::Done;
        card.apply(event);
        if matches!(
            event.change,
            Change::Blocked { .. }
                | Change::Failed {
                    retry_at: Some(_),
                    ..
                }
        ) {
            // A watch's run gives up its turn, so that it holds up no other file.
            let run = card.parent.unwrap_or(id);
            let run = self.cards.get_mut(&run).unwrap();
            run.holds_locks &= !run
                .fields
                .locks
                .iter()
                .any(|lock| lock.starts_with("watch:"));
        }

        for (child_id, child) in &mut self.cards {
            if child.parent != Some(id) {
                continue;
            }
            match &event.change {
                Change::Waiting { .. } => child.is_staged = false,
                Change::Woken { children, .. } if children.contains(child_id) => {
                    child.is_news = false;
                }
                // A done card that runs again starts with no children.
                Change::Retried { waits: false } if was_done => child.parent = None,
                _ => {}
            }
        }
        // A card that can never start again would otherwise keep its locks for ever.
        for holder in self.ids_where(|card| card.holds_locks && card.keeper.is_none()) {
            if self.is_stuck(holder) {
                self.cards.get_mut(&holder).unwrap().holds_locks = false;
            }
        }
    }
}

/// Questions.
impl Model {
    pub fn ids_where(&self, is_wanted: impl Fn(&Card) -> bool) -> Vec<CardId> {
        let wanted = self.cards.iter().filter(|(_, card)| is_wanted(card));
        wanted.map(|(id, _)| *id).collect()
    }

    pub fn children_of(&self, id: CardId) -> Vec<CardId> {
        self.ids_where(|card| card.parent == Some(id))
    }

    /// Whether this is the attempt that its card is running now.
    pub fn is_current(&self, attempt: Attempt) -> bool {
        self.cards
            .get(&attempt.card)
            .is_some_and(|card| card.state == CardState::Running && card.attempts == attempt.number)
    }

    /// Whether it waits for a card that will never be done.
    pub fn is_stuck(&self, id: CardId) -> bool {
        let card = &self.cards[&id];
        card.state == CardState::Pending
            && !card.fields.always
            && card.dependencies().any(|other| self.is_hopeless(other))
    }

    /// Whether nothing keeps it from starting, but perhaps a delay.
    pub fn may_start(&self, id: CardId) -> bool {
        let card = &self.cards[&id];
        let is_met = |other: CardId| {
            self.cards[&other].state == CardState::Done
                || (card.fields.always && self.is_hopeless(other))
        };
        card.state == CardState::Pending
            && !self.is_paused
            && !card.is_staged
            && card.keeper.is_none()
            && !self.is_locked_out(id)
            && !self.is_under_a_hold(card)
            && card.dependencies().all(is_met)
    }

    /// Whether it may start, and has no delay left.
    pub fn is_due(&self, id: CardId, now: Time) -> bool {
        self.may_start(id) && self.cards[&id].not_before.is_none_or(|time| time <= now)
    }

    /// The cards that must be on offer to outside workers, best first.
    pub fn due_in_queue(&self, now: Time) -> Vec<CardId> {
        let mut ids = self.ids_where(|card| !card.runs_a_process() && card.fields.steps.is_empty());
        ids.retain(|&id| self.is_due(id, now));
        ids.sort_by_key(|&id| Reverse(self.rank(id)));
        ids
    }

    /// The greater goes first: the higher priority, and then the older card.
    pub fn rank(&self, id: CardId) -> impl Ord + use<> {
        (self.cards[&id].fields.priority, Reverse(id))
    }

    /// How many commands and agents the server has claimed, and not yet seen to their end.
    pub fn slots_in_use(&self) -> usize {
        self.ids_where(|card| card.keeper == Some(Site::Server) && card.runs_a_process())
            .len()
    }

    /// Whether every card has ended with its processes gone, or is stuck.
    pub fn has_nothing_left_to_do(&self) -> bool {
        self.cards.iter().all(|(&id, card)| {
            (card.state.has_ended() && card.keeper.is_none()) || self.is_stuck(id)
        })
    }

    fn is_hopeless(&self, id: CardId) -> bool {
        let state = self.cards[&id].state;
        matches!(state, CardState::Failed | CardState::Cancelled) || self.is_stuck(id)
    }

    fn is_locked_out(&self, id: CardId) -> bool {
        let wanted = &self.cards[&id].fields.locks;
        self.cards.iter().any(|(&other, holder)| {
            other != id
                && holder.holds_locks
                && holder.fields.locks.iter().any(|lock| wanted.contains(lock))
        })
    }

    fn is_under_a_hold(&self, card: &Card) -> bool {
        let parent = card.parent.map(|id| &self.cards[&id]);
        card.is_held || parent.is_some_and(|parent| self.is_under_a_hold(parent))
    }
}
