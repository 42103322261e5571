//! Finding cards by id or key, and the plain facts about one card and its relatives.
//!
//! Every method that takes a [`CardId`] panics if there is no such card. An id that comes from
//! outside goes through [`State::resolve`] first.

use std::iter;

use super::parts::lanes::LaneKey;
use super::parts::record::Flag;
use super::root::State;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{CardId, CardRef, CardState, Seq};

impl State {
    /// The id of the card that this names, or an error that tells the user how to find it.
    pub fn resolve(&self, card: &CardRef) -> Result<CardId> {
        self.find(None, card).ok_or_else(|| no_such_card(card))
    }

    /// Looks a key up among the children of `parent`, or at the top of the board. An id is found
    /// wherever its card is.
    pub fn find(&self, parent: Option<CardId>, card: &CardRef) -> Option<CardId> {
        match card {
            CardRef::Id(id) => self.has_card(*id).then_some(*id),
            CardRef::Key(key) => {
                let direct = self.index.card(parent, key);
                direct.or_else(|| self.find_by_path(parent, key))
            }
        }
    }

    /// Follows a path like `12/draft`. Keys may hold slashes themselves, so each slash is tried as
    /// the one between a parent and its child.
    fn find_by_path(&self, parent: Option<CardId>, path: &str) -> Option<CardId> {
        path.match_indices('/').find_map(|(slash, _)| {
            let above = self.find(parent, &path[..slash].into())?;
            self.index.card(Some(above), &path[slash + 1..])
        })
    }

    pub(crate) fn has_card(&self, id: CardId) -> bool {
        (1..=self.card_count()).contains(&id)
    }

    /// The state that the card is in.
    pub fn state_of(&self, id: CardId) -> CardState {
        self.cards[id].state
    }

    /// The flow whose run the card belongs to.
    pub fn flow_of(&self, id: CardId) -> Option<&str> {
        self.lane_of(id).flow.as_deref()
    }

    pub(crate) fn lane_of(&self, id: CardId) -> &LaneKey {
        &self.root.lanes[self.cards[id].lane].key
    }

    /// The event that added the card.
    pub fn created(&self, id: CardId) -> Seq {
        self.cards[id].created
    }

    /// Whether an attempt of the card has left a git branch.
    pub fn has_branch(&self, id: CardId) -> bool {
        self.cards[id].has(Flag::HasBranch)
    }

    /// Whether any card of the board has.
    pub fn has_branches(&self) -> bool {
        self.root.has_branches
    }

    /// Whether the card has had an answer, a rejection or a note.
    pub fn has_decisions(&self, id: CardId) -> bool {
        self.cards[id].extra().has_decisions
    }

    /// Whether an attempt of the card has handed in a result.
    pub fn has_result(&self, id: CardId) -> bool {
        self.cards[id].extra().has_result
    }

    /// The child that is reviewing or merging what the card has submitted.
    pub fn reviewer_of(&self, id: CardId) -> Option<CardId> {
        self.cards[id].extra().reviewer
    }

    /// Whether the card merges or reverts the work of another.
    pub fn is_in_merge_queue(&self, id: CardId) -> bool {
        self.cards[id].extra().is_in_merge_queue
    }

    /// The cards that come after this one.
    pub fn dependents(&self, id: CardId) -> &[CardId] {
        &self.cards[id].links().dependents
    }

    /// The cards directly under this one, oldest first.
    pub fn children(&self, id: CardId) -> &[CardId] {
        &self.cards[id].extra().children
    }

    /// The cards that this one comes after, in order of id.
    pub fn dependencies(&self, id: CardId) -> &[CardId] {
        &self.cards[id].links().after
    }

    /// Whether any card comes after this one.
    pub fn has_dependents(&self, id: CardId) -> bool {
        !self.cards[id].links().dependents.is_empty()
    }

    /// Whether another card's progress hangs on this one.
    pub fn is_awaited(&self, id: CardId) -> bool {
        self.cards[id].parent().is_some() || self.has_dependents(id)
    }

    /// The card's parent, then that card's parent, and so on.
    pub fn ancestors(&self, id: CardId) -> impl Iterator<Item = CardId> {
        iter::successors(self.cards[id].parent(), |&above| self.cards[above].parent())
    }

    /// The card itself, and then its ancestors.
    pub fn lineage(&self, id: CardId) -> impl Iterator<Item = CardId> {
        iter::once(id).chain(self.ancestors(id))
    }

    /// The card at the top of the run that this one belongs to.
    pub fn top(&self, id: CardId) -> CardId {
        self.ancestors(id).last().unwrap_or(id)
    }

    /// The card and everything under it, parents first.
    pub fn family(&self, id: CardId) -> Vec<CardId> {
        let mut family = vec![id];
        let mut next = 0;
        while let Some(&card) = family.get(next) {
            family.extend(self.children(card));
            next += 1;
        }
        family
    }
}

fn no_such_card(card: &CardRef) -> Error {
    let hint = match card {
        CardRef::Id(_) => "`relevo list` shows them all",
        CardRef::Key(_) => {
            "`relevo list` shows them all; a step is named after its run, like `12/draft`"
        }
    };
    Error::new(ErrorKind::NotFound, format!("there is no card `{card}`")).with_hint(hint)
}
