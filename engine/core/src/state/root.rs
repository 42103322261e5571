//! The [`State`] itself: what it is made of, and the board-wide facts that need no computing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;

use super::index::Index;
use super::pages::Pages;
use super::parts::causes::Causes;
use super::parts::clock::Clock;
use super::parts::context::Context;
use super::parts::delivery::Delivery;
use super::parts::flow_mark::FlowMark;
use super::parts::harness_uses::HarnessUses;
use super::parts::ids::IdSet;
use super::parts::lanes::Lanes;
use super::parts::leases::Leases;
use super::parts::locks::Locks;
use super::parts::spend::Ledger;
use super::parts::timers::Timers;
use super::parts::trail::Trail;
use super::parts::workers::Workers;
use crate::model::{CardId, CardState, Code, Condition, Outage, Seq, Throttle, Time};
use crate::system::Now;

/// The part of the state that is always in memory, and that a snapshot saves in one piece.
#[derive(Default, Encode, Decode)]
pub(crate) struct Root {
    /// The last event that was applied.
    pub seq: Seq,
    pub by_state: [IdSet; CardState::ALL.len()],
    /// Pending cards that cannot start, because a dependency will never be done.
    pub stuck: IdSet,
    /// Cards whose processes a local keeper may still hold: running ones, and cancelled ones that
    /// have not stopped yet.
    pub kept: IdSet,
    /// Cards that are blocked on something that may turn up by itself, such as a file.
    pub missing: IdSet,
    pub lanes: Lanes,
    pub timers: Timers,
    /// The open cards that have a deadline which has not been recorded as passed.
    pub deadlines: BTreeSet<(Time, CardId)>,
    pub clock: Clock,
    /// The last event, such as a pause, that may have changed why ready cards do not start.
    pub gates_changed: Seq,
    /// Whether any card has a git branch. Most boards have none, and are spared looking for one.
    pub has_branches: bool,
    pub leases: Leases,
    pub locks: Locks,
    /// When each pause began, by flow. The key `None` stands for the whole board.
    pub paused: BTreeMap<Option<String>, Time>,
    /// The open alerts, by key.
    pub conditions: BTreeMap<String, Condition>,
    pub harness_uses: HarnessUses,
    /// The harnesses and models that are down, by `outage_key`.
    pub outages: BTreeMap<String, Outage>,
    pub flows: BTreeMap<String, FlowMark>,
    pub context: Context,
    pub ledger: Ledger,
    pub workers: Workers,
    pub trail: Trail,
    /// The messages that await delivery, by the event that called for each and its channel.
    pub outbox: BTreeMap<(Seq, String), Delivery>,
    /// Cards that failed for good and that nobody has acknowledged, by the key of their alert.
    pub unseen_failures: BTreeMap<String, Causes>,
    /// Blocked cards, by why they are blocked. Those that are only on hold are left out.
    pub blockages: BTreeMap<Code, Causes>,
}

/// The board as it stands after some number of events.
#[derive(Default)]
pub struct State {
    pub(crate) root: Root,
    pub(crate) cards: Pages,
    pub(crate) index: Index,
    /// The latest reading of the clocks. The state never reads them itself.
    pub(crate) now: Now,
    /// The limits that are in force, which the writer passes on from the settings.
    pub(crate) throttles: Arc<Vec<Throttle>>,
    /// A card may depend on a later card of the same import. Until that one is created, its
    /// dependents are listed here under its id.
    pub(crate) early_dependents: FxHashMap<CardId, Vec<CardId>>,
    /// Cards for which the last events may call for more events. `rules::settle` empties the list.
    pub(crate) unsettled: Vec<CardId>,
}

impl State {
    /// The number of the last event.
    pub fn seq(&self) -> Seq {
        self.root.seq
    }

    /// The number of cards, which is also the highest id.
    pub fn card_count(&self) -> CardId {
        self.cards.len()
    }

    /// The cards that are in this state.
    pub fn in_state(&self, state: CardState) -> &IdSet {
        &self.root.by_state[state as usize]
    }

    /// Pending cards that cannot start, because a dependency will never be done.
    pub fn stuck(&self) -> &IdSet {
        &self.root.stuck
    }

    /// Cards whose processes a keeper on this machine may still hold.
    pub fn kept(&self) -> &IdSet {
        &self.root.kept
    }

    /// Cards that are blocked on something that may turn up by itself.
    pub fn missing(&self) -> &IdSet {
        &self.root.missing
    }

    /// Each paused flow, with when its pause began. `None` stands for the whole board.
    pub fn pauses(&self) -> impl Iterator<Item = (Option<&str>, Time)> {
        let pauses = self.root.paused.iter();
        pauses.map(|(flow, since)| (flow.as_deref(), *since))
    }

    /// The last recorded hash of each file of definitions, once an engine has looked at them.
    pub fn definitions(&self) -> Option<&BTreeMap<String, String>> {
        self.root.context.definitions.as_ref()
    }

    /// When the next lease runs out, in awake time.
    pub fn next_lease_deadline(&self) -> Option<u64> {
        self.root.leases.next_deadline()
    }
}
