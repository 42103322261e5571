//! The calls that add, steer and read cards, as offered to programs that embed the engine.

use super::Engine;
use crate::error::Result;
use crate::model::{Actor, CardId, CardRef, CardSpec, CardState, Command, Steer};
use crate::views::{Card, Counts, Filter, Source, Why};

impl Engine {
    /// Adds a card. If its key is taken, returns the card that has it and changes nothing.
    pub fn add(&self, actor: &Actor, card: CardSpec) -> Result<CardId> {
        Ok(self.add_all(actor, vec![card])?[0])
    }

    /// Adds all these cards in one commit, or none. `after` may name the key of any of them.
    pub fn add_all(&self, actor: &Actor, cards: Vec<CardSpec>) -> Result<Vec<CardId>> {
        let answer = self.command(actor, Command::add(cards, None)?)?;
        Ok(answer.into_cards())
    }

    /// Ends a card and everything under it.
    pub fn cancel(&self, actor: &Actor, card: CardId) -> Result<()> {
        self.command(actor, Command::Steer(card, Steer::Cancel))?;
        Ok(())
    }

    /// Reopens an ended card, with all its attempts again.
    pub fn retry(&self, actor: &Actor, card: CardId) -> Result<()> {
        self.command(actor, Command::Steer(card, Steer::Retry))?;
        Ok(())
    }

    /// A card as it is now, by id or key.
    pub fn card(&self, card: impl Into<CardRef>) -> Result<Card> {
        Ok(self.dossier(card.into())?.card())
    }

    /// Up to `count` cards after the id `after`, which is 0 for the first. With a `state`, only those in it.
    pub fn cards(
        &self,
        state: Option<CardState>,
        after: CardId,
        count: usize,
    ) -> Result<Vec<Card>> {
        let filter = Filter {
            state,
            ..Filter::default()
        };
        let (cards, _next) = self.search(&filter, after, count, usize::MAX)?;
        Ok(cards)
    }

    /// Why a card is not done, down to the root cause.
    pub fn why(&self, card: impl Into<CardRef>) -> Result<Why> {
        Why::of(self, card.into())
    }

    /// How many cards are in each state.
    pub fn counts(&self) -> Result<Counts> {
        self.look(Counts::of)
    }
}
