//! What keeps a pending card from starting. Dispatch and `why` both ask here, so they cannot disagree.

use super::{Flag, LaneKey, State};
use crate::model::{CardId, Code, Condition, Time};

#[derive(Debug)]
pub enum Obstacle<'a> {
    Staged,
    Stopping,
    Stuck,
    Held { by: CardId },
    Dependencies,
    Delayed(Time),
    Paused { flow: Option<&'a str> },
    Condition(&'a Condition),
    Locked { lock: &'a str, holder: CardId },
}

impl State {
    /// The server's own harnesses matter only `on_server`.
    pub(crate) fn obstacle(&self, id: CardId, on_server: bool) -> Option<Obstacle<'_>> {
        self.own_obstacle(id)
            .or_else(|| self.lane_obstacle(self.lane_of(id), on_server))
            .or_else(|| {
                self.lock_conflict(id)
                    .map(|(lock, holder)| Obstacle::Locked { lock, holder })
            })
    }

    /// These keep a card out of its ready set.
    pub(super) fn own_obstacle(&self, id: CardId) -> Option<Obstacle<'_>> {
        let record = &self.cards[id];
        if record.has(Flag::Staged) {
            Some(Obstacle::Staged)
        } else if record.has(Flag::Stopping) {
            Some(Obstacle::Stopping)
        } else if record.is_stuck() {
            Some(Obstacle::Stuck)
        } else if let Some(by) = [id]
            .into_iter()
            .chain(self.ancestors(id))
            .find(|&up| self.cards[up].has(Flag::Held))
        {
            Some(Obstacle::Held { by })
        } else if record.links().dependencies.open > 0 {
            Some(Obstacle::Dependencies)
        } else {
            self.holding_delay(id)
                .map(|delay| Obstacle::Delayed(delay.due))
        }
    }

    /// These hold back a whole lane.
    pub(super) fn lane_obstacle(&self, lane: &LaneKey, on_server: bool) -> Option<Obstacle<'_>> {
        if let Some(flow) = self
            .root
            .paused
            .keys()
            .find(|flow| flow.is_none() || **flow == lane.flow)
        {
            return Some(Obstacle::Paused {
                flow: flow.as_deref(),
            });
        }
        self.root
            .conditions
            .values()
            .find(|condition| {
                condition.parks.contains(&lane.executor)
                    && (on_server || condition.reason.code != Code::HarnessDown)
            })
            .map(Obstacle::Condition)
    }
}
