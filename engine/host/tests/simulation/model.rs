//! The board in the plainest terms, from the stored events alone. It shares no code with the rules, and scans everything.

use std::collections::BTreeMap;

use relevo_core::internal::*;

#[derive(Default)]
pub struct Entry {
    pub fields: CardSpec,
    pub parent: Option<CardId>,
    pub state: CardState,
    pub attempts: u32,
    pub failures: u16,
    pub held: bool,
    /// Its parent's attempt has yet to end well.
    pub staged: bool,
    pub not_before: Option<Time>,
    /// When it last failed, and when that put its next try.
    pub backoff: Option<std::ops::Range<Time>>,
    pub holds_lock: bool,
    /// Under a keeper, from its claim until its processes are known to be gone.
    pub kept: bool,
    pub results: u32,
    /// It has ended, and its parent has not been woken for that.
    pub is_news: bool,
}

#[derive(Default)]
pub struct Model {
    pub events: Vec<Event>,
    pub cards: BTreeMap<CardId, Entry>,
    pub paused: bool,
    pub firings: Vec<Time>,
    /// The clock was corrected since the last firing, so the next need not follow it.
    pub is_retimed: bool,
}

impl Model {
    /// A backoff that began in what is now the future begins again.
    fn correct_clock(&mut self, from: Time, now: Time) {
        self.is_retimed = true;
        for card in self.cards.values_mut() {
            let (Some(due), Some(backoff)) = (&mut card.not_before, &card.backoff) else {
                continue;
            };
            let is_false = backoff.start.since(now) > Span::from_secs(5);
            if is_false && from > now {
                *due = (now + backoff.end.since(backoff.start)).min(*due);
            } else if !is_false && from < now {
                *due = backoff.end;
            }
        }
    }

    pub fn apply(&mut self, event: &Event) {
        self.events.push(event.clone());
        let Some(id) = event.card else {
            return match event.change {
                Change::Paused { .. } | Change::Resumed { .. } => {
                    self.paused = matches!(event.change, Change::Paused { .. })
                }
                Change::ScheduleFired { planned, .. } | Change::ScheduleSkipped { planned, .. } => {
                    self.is_retimed = false;
                    self.firings.push(planned)
                }
                Change::ClockCorrected { from } => self.correct_clock(from, event.time),
                _ => {}
            };
        };
        let card = self.cards.entry(id).or_default();
        let before = card.state;
        match &event.change {
            Change::Created { fields, parent } => {
                *card = Entry {
                    fields: CardSpec::clone(fields),
                    parent: *parent,
                    staged: parent.is_some(),
                    ..Entry::default()
                }
            }
            Change::Claimed { lease, worker, .. } => {
                (card.state, card.attempts, card.kept, card.not_before) = (
                    CardState::Running,
                    card.attempts + 1,
                    lease.is_none() || worker.is_some(),
                    None,
                );
                card.holds_lock = !card.fields.locks.is_empty();
            }
            Change::Completed { .. } => {
                (card.state, card.results) = (CardState::Done, card.results + 1)
            }
            Change::Rescued { free, .. } => {
                (card.state, card.failures) = (CardState::Pending, card.failures + u16::from(!free))
            }
            Change::Failed { retry_at, .. } => {
                card.failures += u16::from(before != CardState::Pending);
                card.backoff = retry_at.map(|due| event.time..due);
                (card.state, card.not_before) = (
                    if retry_at.is_some() {
                        CardState::Pending
                    } else {
                        CardState::Failed
                    },
                    *retry_at,
                );
            }
            Change::Blocked { .. } => card.state = CardState::Blocked,
            Change::Unblocked {} | Change::Woken { .. } => card.state = CardState::Pending,
            Change::Waiting { .. } | Change::Submitted { .. } => card.state = CardState::Waiting,
            Change::Cancelled { key_freed, .. } => {
                (card.state, card.parent, card.staged) = (
                    CardState::Cancelled,
                    card.parent.filter(|_| !key_freed),
                    false,
                )
            }
            Change::Stopped {} => card.kept = false,
            Change::Retried { waits } => {
                (card.state, card.failures, card.results) = (
                    if *waits {
                        CardState::Waiting
                    } else {
                        CardState::Pending
                    },
                    0,
                    0,
                );
                (card.not_before, card.is_news) = (None, false);
            }
            Change::Held {} | Change::Released {} => {
                card.held = matches!(event.change, Change::Held {})
            }
            _ => {}
        }
        card.kept &= before != CardState::Running
            || matches!(card.state, CardState::Running | CardState::Cancelled);
        card.holds_lock &=
            !(matches!(event.change, Change::Stopped {}) || (card.state.has_ended() && !card.kept));
        card.is_news |= card.state.has_ended() && !before.has_ended();
        for (child_id, child) in self
            .cards
            .iter_mut()
            .filter(|(_, child)| child.parent == Some(id))
        {
            match &event.change {
                Change::Waiting { .. } => child.staged = false,
                Change::Woken { children, .. } => child.is_news &= !children.contains(child_id),
                Change::Retried { waits: false } if before == CardState::Done => {
                    child.parent = None
                }
                _ => {}
            }
        }
        for stuck in self
            .cards
            .keys()
            .copied()
            .filter(|&id| self.cards[&id].holds_lock && !self.cards[&id].kept && self.is_stuck(id))
            .collect::<Vec<_>>()
        {
            self.cards.entry(stuck).or_default().holds_lock = false;
        }
    }

    fn after(&self, id: CardId) -> impl Iterator<Item = CardId> {
        self.cards[&id].fields.after.iter().filter_map(|other| {
            if let CardRef::Id(other) = other {
                Some(*other)
            } else {
                None
            }
        })
    }

    fn is_dead(&self, id: CardId) -> bool {
        matches!(
            self.cards[&id].state,
            CardState::Failed | CardState::Cancelled
        ) || self.is_stuck(id)
    }

    pub fn is_stuck(&self, id: CardId) -> bool {
        self.cards[&id].state == CardState::Pending
            && !self.cards[&id].fields.always
            && self.after(id).any(|other| self.is_dead(other))
    }

    pub fn is_current(&self, attempt: Attempt) -> bool {
        self.cards
            .get(&attempt.card)
            .is_some_and(|card| (card.state, card.attempts) == (CardState::Running, attempt.number))
    }

    /// But for a delay, which the caller judges.
    pub fn may_start(&self, id: CardId) -> bool {
        let card = &self.cards[&id];
        let mut line = std::iter::successors(Some(card), |card| self.cards.get(&card.parent?));
        let is_locked_out = self.cards.iter().any(|(other, holder)| {
            *other != id
                && holder.holds_lock
                && holder
                    .fields
                    .locks
                    .iter()
                    .any(|lock| card.fields.locks.contains(lock))
        });
        card.state == CardState::Pending
            && !(self.paused
                || card.staged
                || card.kept
                || is_locked_out
                || line.any(|card| card.held))
            && self.after(id).all(|other| {
                self.cards[&other].state == CardState::Done
                    || (card.fields.always && self.is_dead(other))
            })
    }

    /// The cards of the default queue that must be on offer at this time, best first.
    pub fn due(&self, now: Time) -> Vec<CardId> {
        let is_queued = |card: &Entry| {
            card.fields.run.is_none() && card.fields.agent.is_none() && card.fields.steps.is_empty()
        };
        let due = self.cards.iter().filter(|(id, card)| {
            is_queued(card)
                && card.not_before.is_none_or(|time| time <= now)
                && self.may_start(**id)
        });
        let mut ids: Vec<_> = due.map(|(id, _)| *id).collect();
        ids.sort_by_key(|id| (-self.cards[id].fields.priority, *id));
        ids
    }
}
