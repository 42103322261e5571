//! What each event does to the state. This cannot fail or refuse: the event has already happened.

mod board;
mod fields;
mod life;

use crate::model::{CardId, CardSpec, Change, Code, Event, Executor, Header};
use crate::state::State;

impl State {
    pub(crate) fn apply(&mut self, event: &Event) {
        if let (Change::Created { fields, parent }, Some(id)) = (&event.change, event.card) {
            return self.apply_creation(event.header(), id, fields, *parent);
        }
        self.count(event.header());
        self.root.context.apply(&event.change);
        match event.card {
            Some(id) => {
                self.count_spending(id, event);
                self.apply_to_card(id, event);
                self.cards[id].last = event.seq;
                self.refresh(id);
                self.mark_run(id, event);
            }
            None => match event.change.triggered_flow() {
                Some(flow) => self.mark_trigger(flow, event),
                None => self.apply_to_board(event),
            },
        }
    }

    pub(crate) fn apply_creation(
        &mut self,
        event: Header,
        id: CardId,
        fields: &CardSpec,
        parent: Option<CardId>,
    ) {
        self.count(event);
        self.create(id, event.seq, fields, parent);
        self.refresh(id);
        if parent.is_none() {
            self.mark_new_run(id, event.time);
        }
    }

    fn count(&mut self, event: Header) {
        debug_assert_eq!(event.seq, self.root.seq + 1);
        self.root.seq = event.seq;
        self.root.trail.apply(event);
        self.root.clock.note(event.time);
    }

    fn count_spending(&mut self, id: CardId, event: &Event) {
        let (usd, attempts) = match &event.change {
            Change::Claimed { lease: None, .. }
            | Change::Claimed {
                worker: Some(_), ..
            } => (0.0, 1),
            Change::Rescued { reason, .. } if reason.code == Code::HarnessDown => (0.0, -1),
            Change::Measured {
                usage: Some(usage), ..
            } => (usage.usd.unwrap_or_default(), 0),
            _ => return,
        };
        if let Executor::Agent(agent) = self.lane_of(id).executor.clone() {
            let spent = self.root.ledger.entry(event.time, &agent);
            (spent.usd, spent.attempts) = (spent.usd + usd, spent.attempts + attempts);
        }
    }

    /// Applies a stored event. What followed from it is in the log already.
    pub(crate) fn replay(&mut self, event: &Event) {
        self.advance(crate::system::Now {
            wall: event.time,
            ..self.now
        });
        self.apply(event);
        self.unsettled.clear();
    }
}
