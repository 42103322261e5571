//! What the log adds up to, arranged so that dispatch and reclaim never scan the board.
//!
//! A card is a small [`Record`] in a page that is loaded on demand; its title and body stay in the log. Everything
//! else is in the [`Root`], mostly as compressed sets of ids. `rules::apply` is the only code that feeds it events.

mod causes;
mod clock;
mod context;
mod delays;
mod flows;
mod ids;
mod index;
mod lanes;
mod leases;
mod leaves;
mod locks;
mod obstacle;
mod pages;
mod record;
mod snapshot;
mod spend;
mod standing;
mod status;
mod trail;
mod trouble;
mod workers;

use std::collections::BTreeMap;

use bincode::{Decode, Encode};
use rustc_hash::FxHashMap;

pub use causes::Causes;
pub use clock::CLOCK_TOLERANCE;
pub use delays::Delay;
pub use ids::IdSet;
pub use lanes::LaneKey;
pub use locks::lock_names;
pub use obstacle::Obstacle;
pub use pages::CacheDamaged;
pub use record::{Ending, Flag, Record, Standing};
pub use spend::Spent;
pub use status::Status;
pub use trouble::Delivery;

use crate::error::{Error, ErrorKind, Result};
use crate::model::{CardId, CardRef, CardState, Code, Condition, Outage, Seq, Time};
use crate::system::Now;

#[derive(Default, Encode, Decode)]
pub(crate) struct Root {
    pub seq: Seq,
    pub by_state: [IdSet; CardState::ALL.len()],
    pub stuck: IdSet,
    /// Cards whose processes a keeper may still hold: running ones, and cancelled ones not yet stopped.
    pub kept: IdSet,
    /// Blocked on something that may turn up by itself.
    pub missing: IdSet,
    pub lanes: lanes::Lanes,
    pub timers: delays::Timers,
    pub clock: clock::Clock,
    /// The last event that may have changed why any ready card does not start, such as a pause.
    pub gates_changed: Seq,
    pub leases: leases::Leases,
    pub locks: locks::Locks,
    /// Since when. `None` is the whole board.
    pub paused: BTreeMap<Option<String>, Time>,
    pub conditions: BTreeMap<String, Condition>,
    pub outages: BTreeMap<String, Outage>,
    pub flows: BTreeMap<String, flows::FlowMark>,
    pub context: context::Context,
    pub ledger: spend::Ledger,
    pub workers: workers::Workers,
    pub trail: trail::Trail,
    pub outbox: BTreeMap<(Seq, String), Delivery>,
    /// Cards that failed for good and that nobody has acknowledged, by cause.
    pub unseen_failures: BTreeMap<String, Causes>,
    /// Blocked cards, by why they are. Those that are only on hold are left out.
    pub blockages: BTreeMap<Code, Causes>,
}

#[derive(Default)]
pub struct State {
    pub(crate) root: Root,
    pub(crate) cards: pages::Pages,
    pub(crate) index: index::Index,
    pub(crate) now: Now,
    /// Dependents of cards that come later in the import being applied.
    pub(crate) awaited: FxHashMap<CardId, Vec<CardId>>,
    /// Cards for which the last events may call for more events.
    pub(crate) unsettled: Vec<CardId>,
}

impl State {
    pub fn seq(&self) -> Seq {
        self.root.seq
    }

    /// The number of cards, which is also the highest id.
    pub fn card_count(&self) -> CardId {
        self.cards.len()
    }

    pub fn in_state(&self, state: CardState) -> &IdSet {
        &self.root.by_state[state as usize]
    }

    pub fn stuck(&self) -> &IdSet {
        &self.root.stuck
    }

    pub fn kept(&self) -> &IdSet {
        &self.root.kept
    }

    pub fn missing(&self) -> &IdSet {
        &self.root.missing
    }

    pub fn pauses(&self) -> impl Iterator<Item = (Option<&str>, Time)> {
        self.root
            .paused
            .iter()
            .map(|(flow, since)| (flow.as_deref(), *since))
    }

    pub fn children(&self, id: CardId) -> &[CardId] {
        &self.cards[id].extra().children
    }

    pub fn dependencies(&self, id: CardId) -> &[CardId] {
        &self.cards[id].links().after
    }

    /// Whether another card's progress hangs on this one.
    pub fn is_awaited(&self, id: CardId) -> bool {
        self.cards[id].parent().is_some() || self.has_dependents(id)
    }

    pub fn has_dependents(&self, id: CardId) -> bool {
        !self.cards[id].links().dependents.is_empty()
    }

    pub fn has_branch(&self, id: CardId) -> bool {
        self.cards[id].has(Flag::HasBranch)
    }

    /// The event that added it.
    pub fn created(&self, id: CardId) -> Seq {
        self.cards[id].created
    }

    pub fn ancestors(&self, id: CardId) -> impl Iterator<Item = CardId> {
        std::iter::successors(self.cards[id].parent(), |&above| self.cards[above].parent())
    }

    /// The card at the top of the run that this one belongs to.
    pub fn top(&self, id: CardId) -> CardId {
        self.ancestors(id).last().unwrap_or(id)
    }

    /// The card and everything under it, parents first.
    pub fn family(&self, id: CardId) -> Vec<CardId> {
        let mut family = vec![id];
        let mut next = 0;
        while let Some(&card) = family.get(next) {
            family.extend(self.children(card));
            next += 1;
        }
        family
    }

    pub fn resolve(&self, card: &CardRef) -> Result<CardId> {
        self.find(None, card).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, format!("there is no card `{card}`")).with_hint(match card {
                CardRef::Id(_) => "`relevo list` shows them all",
                CardRef::Key(_) => "`relevo list` shows them all; a step is named after its run, like `12/draft`",
            })
        })
    }

    /// Looks a key up among the children of `parent`, or at the top of the board.
    pub fn find(&self, parent: Option<CardId>, card: &CardRef) -> Option<CardId> {
        match card {
            CardRef::Id(id) => (1..=self.card_count()).contains(id).then_some(*id),
            CardRef::Key(key) => self.index.card(parent, key).or_else(|| {
                // Keys may hold slashes themselves, so any slash may be the one after the parent.
                key.match_indices('/').find_map(|(at, _)| {
                    let above = self.find(parent, &key[..at].into())?;
                    self.index.card(Some(above), &key[at + 1..])
                })
            }),
        }
    }

    /// In awake time.
    pub fn next_lease_deadline(&self) -> Option<u64> {
        self.root.leases.next_deadline()
    }
}
