//! What each event does to the state.
//!
//! Applying cannot fail or refuse, because the event has already happened. The same code runs when
//! an event is decided and when the log is replayed, so both arrive at the same state.
//!
//! `fields` applies a card's creation and its edits, `life` its other events, and `board` the
//! events that concern no single card.

mod board;
mod fields;
mod life;

use crate::model::{CardId, CardSpec, Change, Code, Event, Executor, Header};
use crate::state::{Spent, State};
use crate::system::Now;

impl State {
    /// Applies a stored event. The events that followed from it are in the log already, so nothing
    /// is left to settle.
    pub(crate) fn replay(&mut self, event: &Event) {
        self.advance(Now {
            wall: event.time,
            ..self.now
        });
        self.apply(event);
        self.unsettled.clear();
    }

    /// Applies the next event.
    pub(crate) fn apply(&mut self, event: &Event) {
        if let Change::Created { fields, parent } = &event.change
            && let Some(id) = event.card
        {
            self.apply_creation(event.header(), id, fields, *parent);
            return;
        }
        self.count_event(event.header());
        self.root.context.apply(&event.change);
        if let Some(id) = event.card {
            self.count_spending(id, event);
            self.apply_to_card(id, event);
            self.cards[id].last = event.seq;
            self.refresh(id);
            self.mark_run(id, event);
        } else if let Some(flow) = event.change.triggered_flow() {
            self.mark_trigger(flow, event);
        } else {
            self.apply_to_board(event);
        }
    }

    /// Applies the next event, which creates a card. It borrows the fields, so that a large import
    /// does not have to copy them into an [`Event`].
    pub(crate) fn apply_creation(
        &mut self,
        event: Header,
        id: CardId,
        fields: &CardSpec,
        parent: Option<CardId>,
    ) {
        self.count_event(event);
        self.create(id, event.seq, fields, parent);
        self.refresh(id);
        if parent.is_none() {
            self.mark_new_run(id, event.time);
        }
    }

    fn count_event(&mut self, event: Header) {
        assert_eq!(event.seq, self.root.seq + 1);
        self.root.seq = event.seq;
        self.root.trail.apply(event);
        self.root.clock.note(event.time);
    }

    fn count_spending(&mut self, id: CardId, event: &Event) {
        if let Some(spent) = spending_of(&event.change)
            && let Executor::Agent(agent) = self.lane_of(id).executor.clone()
        {
            self.root.ledger.book(event.time, &agent, spent);
        }
    }
}

/// What this change adds to the spending of its card's agent, if the card has one.
fn spending_of(change: &Change) -> Option<Spent> {
    match change {
        // These are the claims of this machine and of remote workers. An outside worker's has a
        // lease and names no worker.
        Change::Claimed { lease: None, .. }
        | Change::Claimed {
            worker: Some(_), ..
        } => Some(Spent {
            usd: 0.0,
            attempts: 1,
        }),
        // An attempt that met an outage does not count.
        Change::Rescued { reason, .. } if reason.code == Code::HarnessDown => Some(Spent {
            usd: 0.0,
            attempts: -1,
        }),
        Change::Measured {
            usage: Some(usage), ..
        } => Some(Spent {
            usd: usage.usd.unwrap_or(0.0),
            attempts: 0,
        }),
        _ => None,
    }
}
