//! Ready cards, in lanes.
//!
//! The cards of a lane have the same executor, flow and needs, so they are allowed or held back
//! together, and dispatch can skip a lane without looking in it. A card's record names its lane by
//! number. Lanes are never removed, so the numbers stay valid.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use bincode::{Decode, Encode};

use super::ids::IdSet;
use crate::model::{CardId, Executor, Time};

/// How many of a lane's latest completions say whether it is flaky.
pub const FLAKY_WINDOW: u32 = 10;
const FLAKY_MASK: u16 = (1 << FLAKY_WINDOW) - 1;

/// What the cards of one lane have in common. The executor comes first, so that the lanes of one
/// executor sort together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct LaneKey {
    pub executor: Executor,
    pub flow: Option<String>,
    /// The tags that whoever takes a card must have.
    pub needs: Vec<String>,
    /// Those of its cards' labels that have a limit.
    pub limited_labels: Vec<String>,
}

impl LaneKey {
    /// The lane's name in alerts.
    pub fn label(&self) -> String {
        match &self.flow {
            Some(flow) => format!("{flow}/{}", self.executor),
            None => self.executor.to_string(),
        }
    }
}

/// Sorts ready cards in the order in which they start: highest priority first, then oldest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Rank {
    /// Its bits are flipped, so that a higher one sorts first.
    flipped_priority: i32,
    pub id: CardId,
}

impl Rank {
    pub fn new(id: CardId, priority: i32) -> Self {
        Self {
            flipped_priority: !priority,
            id,
        }
    }

    pub fn priority(self) -> i32 {
        !self.flipped_priority
    }
}

/// The ready cards of one kind, and how that kind has fared lately.
#[derive(Encode, Decode)]
pub struct Lane {
    pub key: LaneKey,
    /// The ready cards, by priority. No set here is empty.
    ready: BTreeMap<i32, IdSet>,
    /// How many of its cards are running.
    pub running: u32,
    /// When one last started.
    pub last_started: Time,
    /// How many started at that very time.
    pub started_then: u32,
    /// Since when it has had ready cards and no claim.
    pub idle_since: Time,
    /// A bit for each recent completion, newest lowest, that is set if it needed a retry or rescue.
    pub retried: u16,
    /// The last card that needed one.
    pub last_retried: CardId,
    /// When that card completed.
    pub last_retried_at: Time,
}

impl Lane {
    fn new(key: LaneKey) -> Self {
        Self {
            key,
            ready: BTreeMap::new(),
            running: 0,
            last_started: Time::default(),
            started_then: 0,
            idle_since: Time::default(),
            retried: 0,
            last_retried: 0,
            last_retried_at: Time::default(),
        }
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn ready_count(&self) -> u64 {
        self.ready.values().map(|ids| ids.len()).sum()
    }

    /// The ready cards, in the order in which they start.
    pub fn in_order(&self) -> impl Iterator<Item = Rank> {
        let highest_first = self.ready.iter().rev();
        highest_first.flat_map(|(&priority, ids)| ids.iter().map(move |id| Rank::new(id, priority)))
    }

    /// The ready card that starts first.
    pub fn next_card(&self) -> Option<CardId> {
        self.in_order().next().map(|rank| rank.id)
    }

    pub fn contains(&self, id: CardId, priority: i32) -> bool {
        self.ready
            .get(&priority)
            .is_some_and(|ids| ids.contains(id))
    }

    #[inline]
    pub fn insert(&mut self, id: CardId, priority: i32) {
        self.ready.entry(priority).or_default().insert(id);
    }

    #[inline]
    pub fn remove(&mut self, id: CardId, priority: i32) {
        let Some(ids) = self.ready.get_mut(&priority) else {
            return;
        };
        ids.remove(id);
        if ids.is_empty() {
            self.ready.remove(&priority);
        }
    }

    #[inline]
    pub fn note_start(&mut self, time: Time) {
        self.running += 1;
        self.started_then = if time == self.last_started {
            self.started_then + 1
        } else {
            1
        };
        self.last_started = time;
    }

    /// Notes that a card has completed after this many failures.
    #[inline]
    pub fn note_completion(&mut self, id: CardId, failures: u16, time: Time) {
        self.retried = (self.retried << 1) & FLAKY_MASK;
        if failures > 0 {
            self.retried |= 1;
            self.last_retried = id;
            self.last_retried_at = time;
        }
    }
}

/// Every lane that any card has been in, indexed by number.
#[derive(Default, Encode, Decode)]
pub struct Lanes {
    lanes: Vec<Lane>,
    numbers: BTreeMap<LaneKey, u32>,
}

impl Lanes {
    /// The number of the lane with this key, which is added if it is new.
    pub fn number(&mut self, key: LaneKey) -> u32 {
        *self.numbers.entry(key).or_insert_with_key(|key| {
            let number = self.lanes.len() as u32;
            self.lanes.push(Lane::new(key.clone()));
            number
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.lanes.iter_mut()
    }

    /// The lanes of one executor.
    pub fn of<'a>(&'a self, executor: &'a Executor) -> impl Iterator<Item = &'a Lane> {
        let lowest_key = LaneKey {
            executor: executor.clone(),
            flow: None,
            needs: Vec::new(),
            limited_labels: Vec::new(),
        };
        self.numbers
            .range(lowest_key..)
            .take_while(move |(key, _)| key.executor == *executor)
            .map(|(_, &number)| &self[number])
    }
}

impl Index<u32> for Lanes {
    type Output = Lane;

    fn index(&self, number: u32) -> &Lane {
        &self.lanes[number as usize]
    }
}

impl IndexMut<u32> for Lanes {
    fn index_mut(&mut self, number: u32) -> &mut Lane {
        &mut self.lanes[number as usize]
    }
}
