//! Ready cards, in lanes of cards that are allowed or held back together. Dispatch skips a lane without looking in it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use bincode::{Decode, Encode};

use super::{Flag, IdSet, State};
use crate::model::{CardId, CardState, Executor, Taker, Time};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct LaneKey {
    pub executor: Executor,
    pub flow: Option<String>,
    pub needs: Vec<String>,
}

#[derive(Encode, Decode)]
pub struct Lane {
    pub key: LaneKey,
    /// By priority. No set here is empty.
    ready: BTreeMap<i32, IdSet>,
    /// Since when it has had ready cards and no claim.
    pub idle_since: Time,
    /// A bit for each recent completion, newest lowest: whether it needed a retry or a rescue.
    pub retried: u16,
    pub last_retried: (CardId, Time),
}

#[derive(Default, Encode, Decode)]
pub struct Lanes {
    lanes: Vec<Lane>,
    numbers: BTreeMap<LaneKey, u32>,
}

impl Lane {
    pub fn ready_count(&self) -> u64 {
        self.ready.values().map(|ids| ids.len()).sum()
    }

    /// Highest priority first, then oldest.
    pub fn in_order(&self) -> impl Iterator<Item = (Reverse<i32>, CardId)> {
        self.ready
            .iter()
            .rev()
            .flat_map(|(&priority, ids)| ids.iter().map(move |id| (Reverse(priority), id)))
    }
}

impl Lanes {
    pub fn number(&mut self, key: LaneKey) -> u32 {
        *self.numbers.entry(key).or_insert_with_key(|key| {
            let (ready, idle_since, retried, last_retried) = Default::default();
            self.lanes.push(Lane {
                key: key.clone(),
                ready,
                idle_since,
                retried,
                last_retried,
            });
            self.lanes.len() as u32 - 1
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Lane> {
        self.lanes.iter_mut()
    }

    fn of<'a>(&'a self, executor: &'a Executor) -> impl Iterator<Item = &'a Lane> {
        let first = LaneKey {
            executor: executor.clone(),
            flow: None,
            needs: Vec::new(),
        };
        self.numbers
            .range(first..)
            .take_while(move |(key, _)| key.executor == *executor)
            .map(|(_, &at)| &self[at])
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

impl State {
    pub(crate) fn lane_of(&self, id: CardId) -> &LaneKey {
        &self.root.lanes[self.cards[id].lane].key
    }

    /// Puts a card in its ready set, or takes it out. It must be out while its lane or priority changes.
    pub(crate) fn file(&mut self, id: CardId, ready: bool) {
        if self.cards[id].has(Flag::Ready) == ready {
            return;
        }
        let record = &mut self.cards[id];
        record.set(Flag::Ready, ready);
        let lane = &mut self.root.lanes[record.lane];
        if lane.ready.is_empty() || record.state == CardState::Running {
            lane.idle_since = self.now.wall;
        }
        let ids = lane.ready.entry(record.priority).or_default();
        if ready {
            ids.insert(id);
        } else if ids.remove(id) && ids.is_empty() {
            lane.ready.remove(&record.priority);
        }
    }

    /// The best `count` ready cards of these executors' open lanes.
    pub(crate) fn best_ready(
        &self,
        executors: &[Executor],
        taker: &Taker,
        count: usize,
    ) -> Vec<CardId> {
        let lanes = executors
            .iter()
            .flat_map(|executor| self.root.lanes.of(executor));
        let open = lanes.filter(|lane| self.is_open_to(&lane.key, taker));
        let mut best: Vec<_> = open.flat_map(|lane| lane.in_order().take(count)).collect();
        best.sort_unstable();
        best.into_iter().take(count).map(|(_, id)| id).collect()
    }

    pub(crate) fn is_open_to(&self, lane: &LaneKey, taker: &Taker) -> bool {
        taker.takes(&lane.needs) && self.lane_obstacle(lane, taker.is_server()).is_none()
    }

    /// The agents that have cards to start, whether or not something holds them back.
    pub fn wanted_agents(&self) -> std::collections::BTreeSet<String> {
        let lanes = self.root.lanes.iter().filter(|lane| !lane.ready.is_empty());
        lanes
            .filter_map(|lane| {
                if let Executor::Agent(name) = &lane.key.executor {
                    Some(name.clone())
                } else {
                    None
                }
            })
            .collect()
    }

    /// Who has cards that could start now.
    pub fn ready_executors(&self, taker: &Taker) -> Vec<Executor> {
        let lanes = self
            .root
            .lanes
            .iter()
            .filter(|lane| !lane.ready.is_empty() && self.is_open_to(&lane.key, taker));
        let mut executors: Vec<_> = lanes.map(|lane| lane.key.executor.clone()).collect();
        executors.sort();
        executors.dedup();
        executors
    }
}
