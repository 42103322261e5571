//! Reading cards: where each stands comes from the state, and the rest from its own events.

mod card;
mod dossier;
mod past;
mod why;

pub use card::{Card, Counts, Output};
pub use dossier::Dossier;
pub use past::Past;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::{CardId, CardRef, CardState, composed};
use crate::state::{State, Status};
use crate::store::Log;

pub use why::Why;

/// Which cards to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    pub state: Option<CardState>,
    pub stuck: bool,
    pub parent: Option<CardRef>,
    pub flow: Option<String>,
    pub label: Option<String>,
    pub agent: Option<String>,
    /// In its title, key, agent, summary or reason, in any letter case; or its id.
    pub text: Option<String>,
    /// Then `after` counts downwards.
    pub newest_first: bool,
}

/// A board to read: the live one, or one replayed to some point.
pub trait Source {
    /// Keep `look` short: on a live board it holds up the writer.
    fn look<T: Send + 'static>(&self, look: impl Fn(&State) -> T + Send + 'static) -> Result<T>;

    fn events(&self) -> &Log;

    fn dossier(&self, card: CardRef) -> Result<Dossier> {
        let status = self.look(move |state| state.resolve(&card).map(|id| state.status(id)))??;
        Dossier::read(self.events(), status)
    }

    fn dossiers(&self, statuses: Vec<Status>) -> Result<Vec<Dossier>> {
        statuses
            .into_iter()
            .map(|status| Dossier::read(self.events(), status))
            .collect()
    }

    fn dossiers_of(&self, ids: Vec<CardId>) -> Result<Vec<Dossier>> {
        self.dossiers(self.look(move |state| ids.iter().map(|&id| state.status(id)).collect())?)
    }

    /// Examines up to `count` cards after id `after`. Returns those that match, and where to go on if there may be more.
    fn page(
        &self,
        filter: &Filter,
        after: CardId,
        count: usize,
    ) -> Result<(Vec<Card>, Option<CardId>)> {
        let wanted = filter.clone();
        let (statuses, next) = self.look(move |state| wanted.page(state, after, count))??;
        let mut cards: Vec<_> = self
            .dossiers(statuses)?
            .into_iter()
            .map(Dossier::card)
            .collect();
        cards.retain(|card| filter.accepts(card));
        Ok((cards, next))
    }

    /// Pages on until it has `count` cards that match, or has examined about `effort`.
    fn search(
        &self,
        filter: &Filter,
        after: CardId,
        count: usize,
        effort: usize,
    ) -> Result<(Vec<Card>, Option<CardId>)> {
        let (mut found, mut next, mut examined) = (Vec::new(), Some(after), 0);
        while let Some(after) = next.filter(|_| found.len() < count && examined < effort) {
            let step = (count - found.len()).max(examined).min(1000);
            let (cards, more) = self.page(filter, after, step)?;
            found.extend(cards);
            (next, examined) = (more, examined + step);
        }
        if found.len() > count {
            found.truncate(count);
            next = found.last().map(|card| card.id);
        }
        Ok((found, next))
    }
}

impl Filter {
    fn accepts(&self, card: &Card) -> bool {
        let texts = [
            Some(&card.fields.title),
            card.fields.key.as_ref(),
            card.fields.agent.as_ref(),
            card.summary.as_ref(),
            card.reason.as_ref().map(|reason| &reason.message),
        ];
        let holds = |wanted: &str| {
            let lowered = composed(wanted).to_lowercase();
            wanted.trim_start_matches('#').parse() == Ok(card.id)
                || texts
                    .iter()
                    .flatten()
                    .any(|text| composed(text).to_lowercase().contains(&lowered))
        };
        self.label
            .as_ref()
            .is_none_or(|label| card.labels.contains(label))
            && (self.agent.is_none() || self.agent == card.fields.agent)
            && self.text.as_deref().is_none_or(holds)
    }

    fn page(
        &self,
        state: &State,
        after: CardId,
        count: usize,
    ) -> Result<(Vec<Status>, Option<CardId>)> {
        let last = state.card_count();
        let range = if self.newest_first {
            1..=after.checked_sub(1).map_or(last, |before| before.min(last))
        } else {
            after.saturating_add(1)..=last
        };
        let candidates: Box<dyn DoubleEndedIterator<Item = CardId>> =
            match (&self.parent, self.state) {
                (Some(parent), _) => Box::new(
                    state
                        .children(state.resolve(parent)?)
                        .iter()
                        .copied()
                        .filter(move |id| range.contains(id)),
                ),
                _ if range.is_empty() => Box::new(range),
                _ if self.stuck => Box::new(state.stuck().range(range)),
                (None, Some(wanted)) => Box::new(state.in_state(wanted).range(range)),
                (None, None) => Box::new(range),
            };
        let enough = count.saturating_add(1);
        let mut ids: Vec<_> = if self.newest_first {
            candidates.rev().take(enough).collect()
        } else {
            candidates.take(enough).collect()
        };
        let has_more = ids.len() > count;
        ids.truncate(count);
        let next = ids.last().copied().filter(|_| has_more);
        let matching = ids.into_iter().filter(|&id| {
            self.state.is_none_or(|wanted| state.state_of(id) == wanted)
                && (!self.stuck || state.stuck().contains(id))
                && self
                    .flow
                    .as_ref()
                    .is_none_or(|flow| state.is_in_flow(id, flow))
        });
        Ok((matching.map(|id| state.status(id)).collect(), next))
    }
}
