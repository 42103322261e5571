//! Keeps each flow's [`FlowMark`] up to date as its triggers fire and its runs start and end.

use std::collections::BTreeMap;

use super::parts::flow_mark::FlowMark;
use super::root::State;
use crate::model::{CardId, CardState, Change, Event, Time};

impl State {
    /// What the log knows of each flow, by name.
    pub fn flow_marks(&self) -> &BTreeMap<String, FlowMark> {
        &self.root.flows
    }

    /// Whether the card is part of a run of this flow, be that a run of its own or a step of
    /// another flow's run.
    pub fn is_in_flow(&self, id: CardId, flow: &str) -> bool {
        let runs_it_as_a_step = |card| self.cards[card].extra().subflow.as_deref() == Some(flow);
        self.flow_of(id) == Some(flow) || self.lineage(id).any(runs_it_as_a_step)
    }

    /// Call for each event of a flow's triggers.
    pub(crate) fn mark_trigger(&mut self, flow: &str, event: &Event) {
        let mark = self.root.flows.entry(flow.to_owned()).or_default();
        mark.note_trigger(&event.change, event.time);
    }

    /// Call when a card without a parent is created.
    pub(crate) fn mark_new_run(&mut self, id: CardId, time: Time) {
        let Some(flow) = self.lane_of(id).flow.clone() else {
            return;
        };
        let mark = self.root.flows.entry(flow).or_default();
        mark.open_runs.insert(id);
        mark.last_run = Some((id, time));
    }

    /// Call after each later event of a card.
    pub(crate) fn mark_run(&mut self, id: CardId, event: &Event) {
        let is_completion = matches!(event.change, Change::Completed { .. });
        if is_completion && let Some(subflow) = self.cards[id].extra().subflow.clone() {
            self.root.flows.entry(subflow).or_default().last_success = Some(event.time);
        }
        let Some(flow) = self.lane_of(id).flow.clone() else {
            return;
        };
        let mark = self.root.flows.entry(flow).or_default();
        if let Change::Completed { outputs, .. } | Change::Submitted { outputs, .. } = &event.change
        {
            mark.note_own_writes(outputs);
        }

        let record = &self.cards[id];
        // A card that was disowned has no parent either, but it was never a run.
        let is_run = record.parent().is_none()
            && (matches!(event.change, Change::Retried { .. }) || mark.open_runs.contains(id));
        if !is_run {
            return;
        }
        if record.state.has_ended() {
            mark.open_runs.remove(id);
        } else {
            mark.open_runs.insert(id);
        }
        if is_completion && record.state == CardState::Done {
            mark.last_success = Some(event.time);
        }
    }
}
