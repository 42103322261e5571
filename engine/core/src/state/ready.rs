//! Which cards are ready, and which of them should start next.
//!
//! A pending card with no obstacle of its own is in the ready set of its lane. A lane is open or
//! held back as a whole, so choosing the next cards costs the same however many are held back.

use std::collections::BTreeSet;

use super::obstacle::Place;
use super::parts::lanes::{Lane, LaneKey, Rank};
use super::parts::record::Flag;
use super::root::State;
use crate::model::{CardId, CardState, Executor, Taker, Time};

impl State {
    /// Puts a card in its ready set, or takes it out. It must be out while its lane or its priority
    /// changes, because those say which set it is in.
    pub(crate) fn set_ready(&mut self, id: CardId, is_ready: bool) {
        if self.cards[id].has(Flag::Ready) == is_ready {
            return;
        }
        let record = &mut self.cards[id];
        record.set(Flag::Ready, is_ready);
        let lane = &mut self.root.lanes[record.lane];
        let is_claimed = record.state == CardState::Running;
        if is_claimed || !lane.has_ready() {
            lane.idle_since = self.now.wall;
        }
        let wants_locks = !record.extra().locks.is_empty();
        match is_ready {
            true if wants_locks => self.join_queue(id),
            false if wants_locks => self.leave_queue(id),
            true => lane.insert(id, record.priority),
            false => lane.remove(id, record.priority),
        }
    }

    /// The best `count` ready cards in those lanes of these executors that are open to the taker.
    pub(crate) fn best_ready(
        &self,
        executors: &[Executor],
        taker: &Taker,
        count: usize,
    ) -> Vec<CardId> {
        let mut best: Vec<_> = executors
            .iter()
            .flat_map(|executor| self.root.lanes.of(executor))
            .filter(|lane| self.is_open_to(&lane.key, taker))
            .flat_map(|lane| lane.in_order().take(count))
            .collect();
        best.sort_unstable();
        best.into_iter().take(count).map(|rank| rank.id).collect()
    }

    /// The same as [`State::best_ready`], among `top` and the cards under it.
    pub(crate) fn best_ready_within(
        &self,
        top: CardId,
        executors: &[Executor],
        taker: &Taker,
        count: usize,
    ) -> Vec<CardId> {
        let mut ids = self.family(top);
        ids.retain(|&id| {
            let lane = self.lane_of(id);
            let record = &self.cards[id];
            // The run itself may be queued behind runs that nobody is working.
            let is_next = self.root.lanes[record.lane].contains(id, record.priority)
                || (id == top && record.has(Flag::Ready) && self.lock_conflict(id).is_none());
            is_next && executors.contains(&lane.executor) && self.is_open_to(lane, taker)
        });
        ids.sort_unstable_by_key(|&id| Rank::new(id, self.cards[id].priority));
        ids.truncate(count);
        ids
    }

    /// Whether the taker has what the lane needs, and nothing holds the lane back.
    fn is_open_to(&self, lane: &LaneKey, taker: &Taker) -> bool {
        let place = if taker.is_server() {
            Place::Server
        } else {
            Place::Elsewhere
        };
        let is_of_its_flows = taker.flows.is_empty()
            || lane
                .flow
                .as_ref()
                .is_some_and(|flow| taker.flows.contains(flow));
        is_of_its_flows && taker.takes(&lane.needs) && self.lane_obstacle(lane, place).is_none()
    }

    /// Whether the engine has anything to start, wait for or watch over itself. A board on which only
    /// outside workers are at work has not.
    pub fn has_work_for_engine(&self) -> bool {
        let is_for_engine =
            |lane: &Lane| lane.has_ready() && !matches!(lane.key.executor, Executor::Queue(_));
        !self.kept().is_empty()
            || self.delayed().next().is_some()
            || self.root.lanes.iter().any(is_for_engine)
    }

    /// The queues that have ready cards, whether or not something holds their lanes back.
    pub fn wanted_queues(&self) -> BTreeSet<String> {
        let mut queues = BTreeSet::new();
        for lane in self.root.lanes.iter() {
            if lane.has_ready()
                && let Executor::Queue(name) = &lane.key.executor
            {
                queues.insert(name.clone());
            }
        }
        queues
    }

    /// The agents that have ready cards, whether or not something holds their lanes back.
    pub fn wanted_agents(&self) -> BTreeSet<String> {
        let mut agents = BTreeSet::new();
        for lane in self.root.lanes.iter() {
            if lane.has_ready()
                && let Executor::Agent(name) = &lane.key.executor
            {
                agents.insert(name.clone());
            }
        }
        agents
    }

    /// The executors that have cards which this taker could start now, in order and each once.
    pub fn ready_executors(&self, taker: &Taker) -> Vec<Executor> {
        let lanes = self.root.lanes.iter();
        let mut executors: Vec<_> = lanes
            .filter(|lane| lane.has_ready() && self.is_open_to(&lane.key, taker))
            .map(|lane| lane.key.executor.clone())
            .collect();
        executors.sort();
        executors.dedup();
        executors
    }

    /// A card that only a pause or a condition can be keeping from starting.
    pub fn any_ready(&self) -> Option<CardId> {
        self.root.lanes.iter().filter_map(Lane::next_card).min()
    }

    /// For each open lane with ready cards: its next card, how many are ready, and since when none
    /// has been claimed.
    pub fn ready_lanes(&self) -> impl Iterator<Item = (CardId, u64, Time)> {
        let lanes = self.root.lanes.iter();
        lanes
            .filter(|lane| self.lane_obstacle(&lane.key, Place::Server).is_none())
            .filter_map(|lane| Some((lane.next_card()?, lane.ready_count(), lane.idle_since)))
    }
}
