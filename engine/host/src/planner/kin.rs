//! The cards whose branches a card builds on.

use std::collections::BTreeSet;

use relevo_core::internal::{Dossier, Source, State};
use relevo_core::{CardId, CardState, Result};

/// The other cards that have left work on a branch for this one.
#[derive(Default)]
pub(super) struct Kin {
    /// The nearest card above it that has a branch.
    pub above: Option<Dossier>,
    /// Those that it comes after, oldest first.
    pub before: Vec<Dossier>,
    /// Those under it, oldest first.
    pub under: Vec<Dossier>,
}

impl Kin {
    pub fn of(engine: &impl Source, card: &Dossier) -> Result<Self> {
        let is_isolated = card.fields.isolation.is_some();
        if !is_isolated && card.parent.is_none() && card.fields.after.is_empty() {
            return Ok(Self::default());
        }

        let id = card.status.id;
        let [above, before, under] = engine.look(move |state| {
            if !state.has_branches() {
                return Default::default();
            }
            let above = state.ancestors(id).find(|&above| state.has_branch(above));
            let under = if is_isolated { state.children(id) } else { &[] };
            [
                Vec::from_iter(above),
                cards_before(state, id, is_isolated),
                with_finished_work(state, under),
            ]
        })?;
        let read = |ids: Vec<CardId>| {
            if ids.is_empty() {
                Ok(Vec::new())
            } else {
                engine.dossiers_of(ids)
            }
        };
        Ok(Self {
            above: read(above)?.pop(),
            before: read(before)?,
            under: read(under)?,
        })
    }

    /// Those whose work comes before its own, oldest first.
    pub fn earlier(&self) -> impl Iterator<Item = &Dossier> {
        self.above.iter().chain(&self.before)
    }
}

/// Whether the card's worktree starts from anything but the owner's checkout.
pub fn builds_on_branches(engine: &impl Source, card: &Dossier) -> Result<bool> {
    let names_a_branch = card.fields.base.is_some() || card.fields.merge.is_some();
    Ok(names_a_branch || Kin::of(engine, card)?.earlier().next().is_some())
}

/// A card also comes after all that the cards above it come after. Work on a branch passes through a
/// card that has none only on its way to another worktree.
fn cards_before(state: &State, id: CardId, is_isolated: bool) -> Vec<CardId> {
    let mut to_visit: Vec<_> = state.ancestors(id).chain([id]).collect();
    let mut dependencies = BTreeSet::new();
    while let Some(card) = to_visit.pop() {
        for &dependency in state.dependencies(card) {
            if dependencies.insert(dependency)
                && is_isolated
                && !has_finished_work(state, dependency)
            {
                to_visit.push(dependency);
            }
        }
    }
    with_finished_work(state, &Vec::from_iter(dependencies))
}

/// Of these cards and those under them. A card's branch holds the work of those under it.
fn with_finished_work(state: &State, cards: &[CardId]) -> Vec<CardId> {
    let mut to_visit = cards.to_vec();
    let mut found = BTreeSet::new();
    while let Some(card) = to_visit.pop() {
        if has_finished_work(state, card) {
            found.insert(card);
        } else {
            to_visit.extend(state.children(card));
        }
    }
    Vec::from_iter(found)
}

fn has_finished_work(state: &State, card: CardId) -> bool {
    state.has_branch(card) && state.state_of(card) == CardState::Done && !state.status(card).skipped
}
