//! Reopening an ended card, with what must reopen around it.
//!
//! A retry reopens the failed and cancelled cards under the card, the card itself, and the ended
//! cards above it, from the bottom up. Each of them either runs again or only waits for its
//! children again. Done cards that were built on a reopened one are not run again, but are marked
//! as outdated.

use std::collections::BTreeSet;

use super::decision::Decision;
use crate::error::{Error, Result};
use crate::model::{CardId, CardState, Change, Code, Wake};
use crate::state::{Flag, Record};

/// A done card that was built on one that is reopened.
struct Outdated {
    card: CardId,
    /// The dependency through which it was reached.
    dependency: CardId,
}

impl Decision<'_> {
    pub(super) fn retry(&mut self, id: CardId) -> Result<()> {
        self.refuse_retry_in_review(id)?;
        let has_ended = |card: &CardId| self.state.state_of(*card).has_ended();
        let mut reopened = self.unfinished_below(id);
        reopened.reverse();
        if has_ended(&id) {
            reopened.push(id);
        }
        if reopened.is_empty() {
            return Err(self.wrong_state(id, "retried"));
        }
        let above: Vec<_> = self.state.ancestors(id).filter(has_ended).collect();
        reopened.extend(&above);
        let outdated = self.outdated_by(&reopened)?;

        for card in reopened {
            let record = &self.state.cards[card];
            let waits = if above.contains(&card) {
                // Nobody asked for its own work to be done again.
                record.has(Flag::Delegated)
            } else {
                only_children_need_retrying(record)
            };
            self.emit(card, Change::Retried { waits });
        }
        for Outdated { card, dependency } in outdated {
            let outdated = Change::Outdated {
                dependency,
                undo: None,
            };
            self.as_engine(|engine| engine.emit(card, outdated));
        }
        Ok(())
    }

    /// A retry must not change a result that is under review, or ask again for a review alone.
    fn refuse_retry_in_review(&self, id: CardId) -> Result<()> {
        for above in self.state.ancestors(id) {
            if self.state.cards[above].extra().submitted.is_some() {
                let message =
                    format!("card {above}, above it, has submitted its result for review");
                let hint = "reject that result first, or wait for the verdict";
                return Err(Error::refused(message).with_hint(hint));
            }
        }
        if self.state.cards[id].has(Flag::Reviews) {
            let hint = "approve, reject or retry the card above it";
            return Err(Error::refused(format!("card {id} is a review or a merge")).with_hint(hint));
        }
        Ok(())
    }

    /// The failed and cancelled cards under this one, parents first. Reviews, and whatever is under
    /// a done card, stay as they are.
    fn unfinished_below(&self, id: CardId) -> Vec<CardId> {
        let mut found = Vec::new();
        let mut to_visit = vec![id];
        while let Some(parent) = to_visit.pop() {
            if self.state.state_of(parent) == CardState::Done {
                continue;
            }
            for &child in self.state.children(parent) {
                let record = &self.state.cards[child];
                if record.has(Flag::Reviews) {
                    continue;
                }
                if matches!(record.state, CardState::Failed | CardState::Cancelled) {
                    found.push(child);
                }
                to_visit.push(child);
            }
        }
        found
    }

    /// The done cards that were built on these, directly or through others. It is an error if a
    /// card is at work on the result of one of these.
    fn outdated_by(&self, reopened: &[CardId]) -> Result<Vec<Outdated>> {
        let is_done = |id: &CardId| self.state.state_of(*id) == CardState::Done;
        let mut seen: BTreeSet<_> = reopened.iter().copied().collect();
        let mut to_visit: Vec<_> = reopened.iter().copied().filter(is_done).collect();
        let mut outdated = Vec::new();
        while let Some(dependency) = to_visit.pop() {
            for &card in &self.state.cards[dependency].links().dependents {
                let record = &self.state.cards[card];
                let is_at_work = matches!(record.state, CardState::Running | CardState::Waiting);
                if is_at_work && reopened.contains(&dependency) {
                    return Err(result_in_use(dependency, card, record.state));
                }
                if is_done(&card) && !record.has(Flag::Outdated) && seen.insert(card) {
                    outdated.push(Outdated { card, dependency });
                    to_visit.push(card);
                }
            }
        }
        Ok(outdated)
    }
}

/// Whether the children that a card has left still stand for its work, so that it need not run.
fn only_children_need_retrying(record: &Record) -> bool {
    // A card that fans out matches its glob again, and one that wakes decides for itself.
    let children_stand = record.has(Flag::Delegated)
        && !record.has(Flag::FansOut)
        && record.wake() == Wake::Never
        && record.state != CardState::Done;
    // A failure while closing is in the result of the children, not in the card's own attempt.
    let own_work_failed = record.state == CardState::Failed
        && record
            .reason()
            .is_some_and(|reason| reason.code != Code::ChildFailed)
        && !record.has(Flag::Closing);
    children_stand && !own_work_failed
}

fn result_in_use(dependency: CardId, dependent: CardId, state: CardState) -> Error {
    let message = format!("card {dependent} depends on card {dependency} and is {state}");
    let hint = format!("wait for it to end, or `relevo cancel {dependent}`");
    Error::refused(message).with_hint(hint)
}
