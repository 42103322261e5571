//! What a live board and a replayed one have in common for a reader.

use std::ops::RangeInclusive;

use super::card::Card;
use super::dossier::Dossier;
use super::filter::Filter;
use crate::error::Result;
use crate::model::{CardId, CardRef, Seq};
use crate::state::{State, Status};
use crate::store::Log;

/// The most cards that a search examines in one look at the state.
const LARGEST_STEP: usize = 1000;

/// A board to read: the live one, or one replayed to some point.
pub trait Source {
    /// Calls `look` with the state. Keep it short: on a live board it holds up the writer.
    fn look<T: Send + 'static>(&self, look: impl Fn(&State) -> T + Send + 'static) -> Result<T>;

    /// The log, which can be read without holding up anyone.
    fn events(&self) -> &Log;

    /// The parts of the log that may name any of these files, folders or globs, oldest first.
    fn stretches_naming(&self, _paths: &[&str]) -> Vec<RangeInclusive<Seq>> {
        vec![1..=Seq::MAX]
    }

    /// Everything known about one card.
    fn dossier(&self, card: CardRef) -> Result<Dossier> {
        let status = self.look(move |state| state.resolve(&card).map(|id| state.status(id)))??;
        Dossier::read(self.events(), status)
    }

    /// Reads the history of each card, as far as it went when its status was taken.
    fn dossiers(&self, statuses: Vec<Status>) -> Result<Vec<Dossier>> {
        statuses
            .into_iter()
            .map(|status| Dossier::read(self.events(), status))
            .collect()
    }

    /// Everything known about these cards, which must exist.
    fn dossiers_of(&self, ids: Vec<CardId>) -> Result<Vec<Dossier>> {
        let statuses = self.look(move |state| ids.iter().map(|&id| state.status(id)).collect())?;
        self.dossiers(statuses)
    }

    /// Examines up to `count` cards after id `after`. Returns those that match, and the `after` of
    /// the next page if there may be more.
    fn page(
        &self,
        filter: &Filter,
        after: CardId,
        count: usize,
    ) -> Result<(Vec<Card>, Option<CardId>)> {
        let wanted = filter.clone();
        let shortlist = self.look(move |state| wanted.shortlist(state, after, count))??;
        let dossiers = self.dossiers(shortlist.statuses)?;
        let mut cards: Vec<_> = dossiers.into_iter().map(Dossier::card).collect();
        cards.retain(|card| filter.accepts_card(card));
        Ok((cards, shortlist.next))
    }

    /// Reads pages until it has `count` cards that match, or has examined about `effort` cards.
    fn search(
        &self,
        filter: &Filter,
        after: CardId,
        count: usize,
        effort: usize,
    ) -> Result<(Vec<Card>, Option<CardId>)> {
        let mut found = Vec::new();
        let mut next = Some(after);
        let mut examined = 0;
        while let Some(after) = next
            && found.len() < count
            && examined < effort
        {
            // The steps double while few cards match.
            let step = (count - found.len()).max(examined).min(LARGEST_STEP);
            let (cards, after_page) = self.page(filter, after, step)?;
            found.extend(cards);
            next = after_page;
            examined += step;
        }
        if found.len() > count {
            found.truncate(count);
            next = found.last().map(|card| card.id);
        }
        Ok((found, next))
    }
}
