//! Reopening an ended card, with what must reopen around it.

use std::collections::BTreeSet;

use super::Decision;
use crate::error::{Error, Result};
use crate::model::{CardId, CardState, Change, Code, Wake};
use crate::state::Flag;

impl Decision<'_> {
    pub(super) fn retry(&mut self, id: CardId) -> Result<()> {
        let state = &*self.state;
        let unfinished = |card| {
            matches!(
                state.state_of(card),
                CardState::Failed | CardState::Cancelled
            )
        };
        let below = if state.state_of(id) == CardState::Done {
            Vec::new()
        } else {
            self.unfinished_below(id, unfinished)
        };
        if let Some(above) = state
            .ancestors(id)
            .find(|&above| state.cards[above].extra().submitted.is_some())
        {
            return Err(Error::refused(format!(
                "card {above}, above it, has submitted its result for review"
            ))
            .with_hint("reject that result first, or wait for the verdict"));
        }
        if state.cards[id].has(Flag::Reviews) {
            return Err(Error::refused(format!("card {id} is a review"))
                .with_hint("approve, reject or retry the card above it"));
        }
        if !state.state_of(id).has_ended() && below.is_empty() {
            return Err(self.wrong_state(id, "retried"));
        }
        let ended = |card: &CardId| state.state_of(*card).has_ended();
        let above: Vec<_> = state.ancestors(id).filter(ended).collect();
        let reopened: Vec<_> = below
            .into_iter()
            .rev()
            .chain([id].into_iter().filter(ended))
            .chain(above.clone())
            .collect();
        let outdated = self.outdated_by(&reopened)?;
        for card in reopened {
            let record = &self.state.cards[card];
            let own_fault = record.state == CardState::Failed
                && record
                    .extra()
                    .reason
                    .as_ref()
                    .is_some_and(|r| r.code != Code::ChildFailed);
            let stands = record.has(Flag::Delegated)
                && !record.has(Flag::FansOut)
                && record.wake() == Wake::Never
                && record.state != CardState::Done;
            let waits = if above.contains(&card) {
                record.has(Flag::Delegated)
            } else {
                stands && (!own_fault || record.has(Flag::Closing))
            };
            self.emit(card, Change::Retried { waits });
        }
        for (card, dependency) in outdated {
            self.as_engine(|engine| engine.emit(card, Change::Outdated { dependency }));
        }
        Ok(())
    }

    /// Parents first. What is under a done card stays as it is.
    fn unfinished_below(&self, id: CardId, unfinished: impl Fn(CardId) -> bool) -> Vec<CardId> {
        let (mut found, mut open) = (Vec::new(), vec![id]);
        while let Some(parent) = open.pop() {
            for &child in self.state.children(parent).iter().filter(|&&child| {
                self.state.state_of(child) != CardState::Done
                    && !self.state.cards[child].has(Flag::Reviews)
            }) {
                found.extend(unfinished(child).then_some(child));
                open.push(child);
            }
        }
        found
    }

    /// The done cards that were built on these, each with the dependency through which it was reached.
    fn outdated_by(&self, reopened: &[CardId]) -> Result<Vec<(CardId, CardId)>> {
        let mut seen: BTreeSet<_> = reopened.iter().copied().collect();
        let mut open: Vec<_> = reopened
            .iter()
            .copied()
            .filter(|&id| self.state.state_of(id) == CardState::Done)
            .collect();
        let mut outdated = Vec::new();
        while let Some(id) = open.pop() {
            for &dependent in &self.state.cards[id].links().dependents {
                let record = &self.state.cards[dependent];
                if matches!(record.state, CardState::Running | CardState::Waiting)
                    && reopened.contains(&id)
                {
                    return Err(Error::refused(format!(
                        "card {dependent} depends on card {id} and is {}",
                        record.state
                    ))
                    .with_hint(format!(
                        "wait for it to end, or `relevo cancel {dependent}`"
                    )));
                }
                if record.state == CardState::Done
                    && !record.has(Flag::Outdated)
                    && seen.insert(dependent)
                {
                    outdated.push((dependent, id));
                    open.push(dependent);
                }
            }
        }
        Ok(outdated)
    }
}
