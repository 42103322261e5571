//! Sorts the cards in trouble by cause, so that an alert can name each cause without looking at
//! each card. Two cards have the same cause if they have the same [`Likeness`].

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use super::ids::IdSet;
use crate::model::{CardId, Cause, Likeness, Seq};

/// The cards of one cause. There is always at least one.
#[derive(Encode, Decode)]
struct Members {
    cards: IdSet,
    /// The event that brought the first card here.
    first: Seq,
    /// The event that brought the latest.
    latest: Seq,
}

/// The cards that one alert is about.
#[derive(Default, Encode, Decode)]
pub struct Causes(BTreeMap<Likeness, Members>);

/// A card's place in a sample, for which several groups of cards take turns.
struct Pick {
    /// How many cards of its group come before it.
    turn: usize,
    card: CardId,
}

impl Causes {
    /// The causes, in no particular order.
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

    /// Whether the card is under any of them.
    pub fn has(&self, card: CardId) -> bool {
        self.0.values().any(|members| members.cards.contains(card))
    }

    /// Up to `count` of their cards, lowest id first.
    pub fn oldest(&self, count: usize) -> Vec<CardId> {
        let mut cards: Vec<_> = self
            .0
            .values()
            .flat_map(|members| members.cards.iter().take(count))
            .collect();
        cards.sort_unstable();
        cards.truncate(count);
        cards
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a card whose trouble came with the event `seq`.
    pub(crate) fn insert(&mut self, likeness: Likeness, card: CardId, seq: Seq) {
        let members = self.0.entry(likeness).or_insert_with(|| Members {
            cards: IdSet::default(),
            first: seq,
            latest: seq,
        });
        members.cards.insert(card);
        members.latest = seq;
    }

    pub(crate) fn remove(&mut self, likeness: Likeness, card: CardId) {
        let Some(members) = self.0.get_mut(&likeness) else {
            return;
        };
        members.cards.remove(card);
        if members.cards.is_empty() {
            self.0.remove(&likeness);
        }
    }

    /// Up to `count` cards: the newest of each cause, then the second newest of each, and so on.
    fn newest_in_turn(&self, count: usize) -> impl Iterator<Item = CardId> {
        let mut picks = Vec::new();
        for members in self.0.values() {
            picks.extend(in_turn(members.cards.iter().rev().take(count)));
        }
        picks.sort_unstable_by_key(|pick| (pick.turn, Reverse(pick.card)));
        picks.into_iter().take(count).map(|pick| pick.card)
    }
}

/// Up to `count` cards, in order of id. The alerts take turns, and so do the causes within each, so
/// that a large one crowds out no other.
pub fn sample<'a>(alerts: impl Iterator<Item = &'a Causes>, count: usize) -> Vec<CardId> {
    let mut picks = Vec::new();
    for causes in alerts {
        picks.extend(in_turn(causes.newest_in_turn(count)));
    }
    picks.sort_unstable_by_key(|pick| (pick.turn, pick.card));
    let mut cards: Vec<_> = picks.iter().take(count).map(|pick| pick.card).collect();
    cards.sort_unstable();
    cards
}

fn in_turn(cards: impl Iterator<Item = CardId>) -> impl Iterator<Item = Pick> {
    cards.enumerate().map(|(turn, card)| Pick { turn, card })
}
