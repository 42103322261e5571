//! Reading cards: where each stands comes from the state, and the rest from its own events.

mod card;
mod dossier;
mod past;
mod why;

pub use card::{Card, Counts, Output};
pub use dossier::Dossier;
pub use past::Past;
use serde::{Deserialize, Serialize};
pub use why::Why;

use crate::error::Result;
use crate::model::{CardId, CardRef, CardState};
use crate::state::{State, Status};
use crate::store::Log;

/// Which cards to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    pub state: Option<CardState>,
    pub stuck: bool,
    pub parent: Option<CardRef>,
    pub flow: Option<String>,
    pub label: Option<String>,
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
        statuses.into_iter().map(|status| Dossier::read(self.events(), status)).collect()
    }

    fn dossiers_of(&self, ids: Vec<CardId>) -> Result<Vec<Dossier>> {
        self.dossiers(self.look(move |state| ids.iter().map(|&id| state.status(id)).collect())?)
    }

    /// Examines up to `count` cards after id `after`. Returns those that match, and where to go on if there may be more.
    fn page(&self, filter: &Filter, after: CardId, count: usize) -> Result<(Vec<Card>, Option<CardId>)> {
        let wanted = filter.clone();
        let (statuses, next) = self.look(move |state| wanted.page(state, after, count))??;
        let mut cards: Vec<_> = self.dossiers(statuses)?.into_iter().map(Dossier::card).collect();
        cards.retain(|card| filter.label.as_ref().is_none_or(|label| card.labels.contains(label)));
        Ok((cards, next))
    }
}

impl Filter {
    fn page(&self, state: &State, after: CardId, count: usize) -> Result<(Vec<Status>, Option<CardId>)> {
        let from = after.saturating_add(1);
        let ids: Vec<_> = match (&self.parent, self.state) {
            (Some(parent), _) => {
                state.children(state.resolve(parent)?).iter().copied().filter(|&id| id >= from).take(count).collect()
            }
            _ if self.stuck => state.stuck().range(from..).take(count).collect(),
            (None, Some(wanted)) => state.in_state(wanted).range(from..).take(count).collect(),
            (None, None) => (from..=state.card_count()).take(count).collect(),
        };
        let next = ids.last().copied().filter(|_| ids.len() == count);
        let matching = ids.into_iter().filter(|&id| {
            self.state.is_none_or(|wanted| state.state_of(id) == wanted)
                && (!self.stuck || state.stuck().contains(id))
                && (self.flow.is_none() || state.flow_of(id) == self.flow.as_deref())
        });
        Ok((matching.map(|id| state.status(id)).collect(), next))
    }
}
