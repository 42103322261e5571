//! Sorts the cards in trouble by cause, so that an alert can name each cause without looking at each card.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use super::IdSet;
use crate::model::{CardId, Cause, Likeness, Seq};

#[derive(Encode, Decode)]
struct Members {
    cards: IdSet,
    first: Seq,
    latest: Seq,
}

/// The cards that one alert is about.
#[derive(Default, Encode, Decode)]
pub struct Causes(BTreeMap<Likeness, Members>);

impl Causes {
    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = Cause> {
        self.0.iter().filter_map(|(&likeness, members)| {
            Some(Cause {
                likeness,
                card: members.cards.min()?,
                count: members.cards.len(),
                first: members.first,
                latest: members.latest,
            })
        })
    }

    pub(super) fn insert(&mut self, likeness: Likeness, card: CardId, seq: Seq) {
        let members = self.0.entry(likeness).or_insert_with(|| Members {
            cards: IdSet::default(),
            first: seq,
            latest: seq,
        });
        members.cards.insert(card);
        members.latest = seq;
    }

    /// Returns whether any card is left.
    pub(super) fn remove(&mut self, likeness: Likeness, card: CardId) -> bool {
        if let Some(members) = self.0.get_mut(&likeness) {
            members.cards.remove(card);
            if members.cards.is_empty() {
                self.0.remove(&likeness);
            }
        }
        !self.0.is_empty()
    }

    /// The cards of each cause, newest first.
    pub(super) fn cards(&self) -> impl Iterator<Item = impl Iterator<Item = CardId>> {
        self.0.values().map(|members| members.cards.iter().rev())
    }
}

/// Up to `count` cards, taken from each cause in turn so that a large one crowds out no other.
pub(super) fn sample<'a>(alerts: impl Iterator<Item = &'a Causes>, count: usize) -> Vec<CardId> {
    let mut ranked = Vec::new();
    for causes in alerts {
        let mut own: Vec<_> = causes
            .cards()
            .flat_map(|cards| cards.take(count).enumerate())
            .collect();
        own.sort_unstable_by_key(|&(turn, card)| (turn, std::cmp::Reverse(card)));
        ranked.extend(
            own.into_iter()
                .take(count)
                .enumerate()
                .map(|(turn, (_, card))| (turn, card)),
        );
    }
    ranked.sort_unstable();
    let mut cards: Vec<_> = ranked
        .into_iter()
        .take(count)
        .map(|(_, card)| card)
        .collect();
    cards.sort_unstable();
    cards
}
