//! The cards that leave no note: those of a scheduled or watching flow's run that went well.

use std::collections::BTreeSet;

use relevo_core::internal::State;
use relevo_core::{CardId, CardState};
use relevo_definitions::workspace::Workspace;

/// The names of the flows that start by themselves.
#[derive(Clone)]
pub(super) struct Routine(BTreeSet<String>);

impl Routine {
    pub fn of(workspace: &Workspace) -> Self {
        let entries = workspace.flows.entries();
        let flows = entries.iter().flat_map(|entry| &entry.parsed);
        let triggered = flows.filter(|flow| flow.schedule.is_some() || flow.watch.is_some());
        Self(triggered.map(|flow| flow.name.clone()).collect())
    }

    /// The log's word counts too, so that a flow which is broken or gone gets no notes for its past.
    pub fn includes(&self, state: &State, card: CardId) -> bool {
        let was_triggered = |flow| {
            state
                .flow_marks()
                .get(flow)
                .is_some_and(|mark| mark.schedule.is_some() || mark.watch.is_some())
        };
        state
            .flow_of(card)
            .is_some_and(|flow| self.0.contains(flow) || was_triggered(flow))
            && state.state_of(card) == CardState::Done
            && state.state_of(state.top(card)) == CardState::Done
    }
}
