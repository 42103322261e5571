//! Walks every card a batch at a time, so that memory stays flat and the writer is never held up
//! for long.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use relevo_core::internal::{Dossier, Source};
use relevo_core::{CardId, CardRef, CardSpec, Change, Event, Result, Seq, Time};

use crate::attempts::{AttemptRow, attempts_of};

const CARDS_A_BATCH: usize = 1000;
/// Dependencies only refine the waiting times, so a batch with very many leaves some unread.
const MOST_DEPENDENCIES_READ: usize = 20_000;

/// What a card has from those above it.
#[derive(serde::Serialize)]
pub struct PlaceInRun {
    /// The card at the top, which is the card itself if it has no parent.
    pub run_id: CardId,
    /// The step of a flow that it is, or is under.
    pub step: Option<String>,
    /// Its own labels, and those of the cards above it.
    pub all_labels: Vec<String>,
}

/// Some cards, and optionally their ancestors and dependencies.
pub struct Batch {
    pub cards: Vec<Dossier>,
    /// The `after` of the next batch, if there may be one.
    pub next: Option<CardId>,
    related: HashMap<CardId, Dossier>,
}

impl Batch {
    /// The next cards after id `after` that may have changed after event `changed_after`, among
    /// `only` if that is given.
    pub fn read(
        source: &impl Source,
        after: CardId,
        changed_after: Seq,
        only: Option<&BTreeSet<CardId>>,
    ) -> Result<Self> {
        let first = after.saturating_add(1);
        let ids: Vec<_> = match only {
            Some(only) => only.range(first..).copied().take(CARDS_A_BATCH).collect(),
            None => {
                let last = source.look(|state| state.card_count())?;
                (first..=last).take(CARDS_A_BATCH).collect()
            }
        };
        // Only a full batch can have another after it.
        let next = ids.get(CARDS_A_BATCH - 1).copied();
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
        let mut wanted = self.directly_related();
        // Each round climbs one generation.
        while !wanted.is_empty() {
            let read = source.dossiers_of(wanted.into_iter().collect())?;
            wanted = read.iter().filter_map(|card| card.parent).collect();
            for card in read {
                self.related.insert(card.status.id, card);
            }
            wanted.retain(|id| !self.related.contains_key(id));
        }
        Ok(self)
    }

    /// The card, then those above it.
    pub fn ancestors<'a>(&'a self, card: &'a Dossier) -> impl Iterator<Item = &'a Dossier> {
        std::iter::successors(Some(card), |card| self.related.get(&card.parent?))
    }

    /// The card's attempts. Their waits leave out the time that other cards held it up.
    pub fn attempts(&self, card: &Dossier) -> Vec<AttemptRow> {
        let mut openings: Vec<_> = dependencies(card)
            .flat_map(|id| self.related_history(id))
            .filter(|event| is_ending(&event.change))
            .map(|event| event.time)
            .collect();
        // A child can start only once the attempt that added it has ended.
        if let Some(parent) = card.parent {
            let created = card.history[0].seq;
            let lets_it_start = |event: &&Event| {
                event.seq > created && matches!(event.change, Change::Waiting { .. })
            };
            if let Some(event) = self.related_history(parent).iter().find(lets_it_start) {
                openings.push(event.time);
            }
        }
        let mut rows = attempts_of(card, &openings);
        if !rows.is_empty() {
            let place = self.place_of(card);
            for row in &mut rows {
                row.run_id = place.run_id;
                row.step = place.step.clone();
                row.labels = place.all_labels.clone();
            }
        }
        rows
    }

    /// Where the card stands among those above it.
    pub fn place_of(&self, card: &Dossier) -> PlaceInRun {
        let line: Vec<_> = self.ancestors(card).collect();
        let has_named_steps = |fields: &CardSpec| {
            !fields.steps.is_empty() && fields.each.is_none() && fields.tasks.is_none()
        };
        let step = line
            .windows(2)
            .find(|pair| has_named_steps(&pair[1].fields));
        let labels: BTreeSet<_> = line.iter().flat_map(|card| &card.fields.labels).collect();
        PlaceInRun {
            run_id: line[line.len() - 1].status.id,
            step: step.and_then(|pair| pair[0].fields.key.clone()),
            all_labels: labels.into_iter().cloned().collect(),
        }
    }

    /// The parents of all the cards, and the dependencies of those that have started.
    fn directly_related(&self) -> BTreeSet<CardId> {
        let started = self.cards.iter().filter(|card| card.status.attempts > 0);
        let mut ids: BTreeSet<_> = started
            .flat_map(dependencies)
            .take(MOST_DEPENDENCIES_READ)
            .collect();
        ids.extend(self.cards.iter().filter_map(|card| card.parent));
        ids
    }

    fn related_history(&self, id: CardId) -> &[Event] {
        self.related.get(&id).map_or(&[], |card| &card.history)
    }
}

fn is_ending(change: &Change) -> bool {
    matches!(
        change,
        Change::Completed { .. } | Change::Failed { .. } | Change::Cancelled { .. }
    )
}

fn dependencies(card: &Dossier) -> impl Iterator<Item = CardId> + '_ {
    card.fields.after.iter().filter_map(|other| match other {
        CardRef::Id(id) => Some(*id),
        CardRef::Key(_) => None,
    })
}

/// The cards of which an attempt began from `since` on and before `until`.
pub fn started_between(
    source: &impl Source,
    since: Option<Time>,
    until: Option<Time>,
) -> Result<BTreeSet<CardId>> {
    let mut cards = BTreeSet::new();
    for stretch in source.look(move |state| state.stretches_between(since, until))? {
        source.events().scan_stretch(stretch, |event| {
            let is_in_period = since.is_none_or(|since| event.time >= since)
                && until.is_none_or(|until| event.time < until);
            if is_in_period && matches!(event.change, Change::Claimed { .. }) {
                cards.extend(event.card);
            }
        })?;
    }
    Ok(cards)
}

/// A card and all that were ever added under it.
///
/// The state forgets the children that a failed attempt or a retry cut loose, so they are looked
/// for in the log, between the card's creation and the last event of its family.
pub fn run_of(source: &impl Source, card: CardRef) -> Result<BTreeSet<CardId>> {
    let (top, lifetime) = source.look(move |state| {
        let top = state.resolve(&card)?;
        let family = state.family(top).into_iter();
        let last = family.map(|id| state.status(id).last).max();
        Ok((top, state.created(top)..=last.unwrap_or_default()))
    })??;
    let mut cards = BTreeSet::from([top]);
    source.events().scan(*lifetime.start(), |event| {
        if let Change::Created { parent, .. } = event.change
            && parent.is_some_and(|parent| cards.contains(&parent))
        {
            cards.extend(event.card);
        }
        if event.seq >= *lifetime.end() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    })?;
    // More may have been added during the scan.
    cards.extend(source.look(move |state| state.family(top))?);
    Ok(cards)
}
