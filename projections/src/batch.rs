//! Walking every card a batch at a time, so that memory stays flat and the writer is never held up for long.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use relevo_core::internal::{Dossier, Source};
use relevo_core::{CardId, CardRef, Change, Result, Seq};

use crate::attempts::{AttemptRow, attempts_of};

const CARDS: usize = 1000;
const DEPENDENCIES_READ: usize = 20_000;

/// Some cards, with those that they hang on.
pub struct Batch {
    pub cards: Vec<Dossier>,
    /// The `after` of the next batch, if there may be one.
    pub next: Option<CardId>,
    related: HashMap<CardId, Dossier>,
}

impl Batch {
    /// The next cards after id `after` that may have changed after event `changed_after`, among `only` if that is given.
    pub fn read(
        source: &impl Source,
        after: CardId,
        changed_after: Seq,
        only: Option<&BTreeSet<CardId>>,
    ) -> Result<Self> {
        let from = after.saturating_add(1);
        let ids: Vec<_> = match only {
            Some(only) => only.range(from..).copied().take(CARDS).collect(),
            None => (from..=source.look(|state| state.card_count())?)
                .take(CARDS)
                .collect(),
        };
        let next = ids.last().copied().filter(|_| ids.len() == CARDS);
        let changed = source.look(move |state| {
            ids.iter()
                .map(|&id| state.status(id))
                .filter(|card| {
                    card.last > changed_after || state.is_affected_after(card.id, changed_after)
                })
                .collect()
        })?;
        Ok(Self {
            cards: source.dossiers(changed)?,
            next,
            related: HashMap::new(),
        })
    }

    /// Reads their ancestors and dependencies too, which `attempts` and `ancestors` need.
    pub fn with_related(mut self, source: &impl Source) -> Result<Self> {
        let started = || self.cards.iter().filter(|card| card.status.attempts > 0);
        let before = started().flat_map(dependencies).take(DEPENDENCIES_READ);
        let mut wanted: BTreeSet<_> = before
            .chain(
                self.cards
                    .iter()
                    .filter(|card| card.status.attempts > 0 || card.status.stuck)
                    .filter_map(|card| card.parent),
            )
            .collect();
        while !wanted.is_empty() {
            let read = source.dossiers_of(wanted.into_iter().collect())?;
            wanted = read.iter().filter_map(|card| card.parent).collect();
            self.related
                .extend(read.into_iter().map(|card| (card.status.id, card)));
            wanted.retain(|id| !self.related.contains_key(id));
        }
        Ok(self)
    }

    /// The card, then those above it.
    pub fn ancestors<'a>(&'a self, card: &'a Dossier) -> impl Iterator<Item = &'a Dossier> {
        std::iter::successors(Some(card), |card| self.related.get(&card.parent?))
    }

    pub fn attempts(&self, card: &Dossier) -> Vec<AttemptRow> {
        let events = |id| {
            self.related
                .get(&id)
                .into_iter()
                .flat_map(|other| &other.history)
        };
        let ended = dependencies(card).flat_map(events).filter(|event| {
            matches!(
                event.change,
                Change::Completed { .. } | Change::Failed { .. } | Change::Cancelled { .. }
            )
        });
        let handed_on = card.parent.into_iter().flat_map(events).find(|event| {
            event.seq > card.history[0].seq && matches!(event.change, Change::Waiting { .. })
        });
        attempts_of(
            card,
            &ended
                .chain(handed_on)
                .map(|event| event.time)
                .collect::<Vec<_>>(),
        )
    }
}

fn dependencies(card: &Dossier) -> impl Iterator<Item = CardId> + '_ {
    card.fields.after.iter().filter_map(|other| {
        if let CardRef::Id(id) = other {
            Some(*id)
        } else {
            None
        }
    })
}

/// A card and all that were ever added under it, also those that a failed attempt or a retry has since cut loose.
pub fn run_of(source: &impl Source, card: CardRef) -> Result<BTreeSet<CardId>> {
    let (top, first, last) = source.look(move |state| {
        let top = state.resolve(&card)?;
        let last = state
            .family(top)
            .into_iter()
            .map(|id| state.status(id).last)
            .max();
        Ok((top, state.created(top), last.unwrap_or_default()))
    })??;
    let mut cards = BTreeSet::from([top]);
    source.events().scan(first, |event| {
        if matches!(event.change, Change::Created { parent: Some(parent), .. } if cards.contains(&parent)) {
            cards.extend(event.card);
        }
        if event.seq < last { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    let added_since = source.look(move |state| state.family(top))?;
    Ok(cards.into_iter().chain(added_since).collect())
}
