//! Which cards a list shows.
//!
//! A filter works in two stages. The state knows a card's column, parent and flow, and gives a
//! shortlist cheaply. Labels, agents and texts are only in the log, so they are tested after the
//! cards of the shortlist have been read.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::card::Card;
use crate::error::Result;
use crate::model::{CardId, CardRef, CardState, composed};
use crate::state::{State, Status};

/// Which cards to list. A card must meet every condition that is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    /// Only cards in this state.
    pub state: Option<CardState>,
    /// Only cards that are stuck.
    pub stuck: bool,
    /// Only the children of this card.
    pub parent: Option<CardRef>,
    /// Only cards of this flow.
    pub flow: Option<String>,
    /// Only cards with this label.
    pub label: Option<String>,
    /// Only cards of this agent.
    pub agent: Option<String>,
    /// A card's id, or a text in its title, key, agent, summary or reason, in any letter case.
    pub text: Option<String>,
    /// Lists from the highest id down. A page's `after` then counts downwards too.
    pub newest_first: bool,
}

/// The cards of one page that pass the first stage.
pub(super) struct Shortlist {
    pub statuses: Vec<Status>,
    /// The `after` of the next page, if there may be one.
    pub next: Option<CardId>,
}

impl Filter {
    /// The first stage, which examines up to `count` cards after id `after`.
    pub(super) fn shortlist(
        &self,
        state: &State,
        after: CardId,
        count: usize,
    ) -> Result<Shortlist> {
        let candidates = self.candidates(state, self.ids_after(state, after))?;
        // One more than is needed shows whether there is another page.
        let enough = count.saturating_add(1);
        let mut ids: Vec<_> = if self.newest_first {
            candidates.rev().take(enough).collect()
        } else {
            candidates.take(enough).collect()
        };
        let mut next = None;
        if ids.len() > count {
            ids.truncate(count);
            next = ids.last().copied();
        }
        let statuses = ids
            .into_iter()
            .filter(|&id| self.accepts_standing(state, id))
            .map(|id| state.status(id))
            .collect();
        Ok(Shortlist { statuses, next })
    }

    /// The second stage.
    pub(super) fn accepts_card(&self, card: &Card) -> bool {
        let has_label = |label| card.labels.contains(label);
        self.label.as_ref().is_none_or(has_label)
            && (self.agent.is_none() || self.agent == card.fields.agent)
            && self.text.as_deref().is_none_or(|text| mentions(card, text))
    }

    /// The ids that come after `after` in the order of the list. 0 is before the first in either.
    fn ids_after(&self, state: &State, after: CardId) -> RangeInclusive<CardId> {
        let last = state.card_count();
        if !self.newest_first {
            after.saturating_add(1)..=last
        } else if after == 0 {
            1..=last
        } else {
            1..=last.min(after - 1)
        }
    }

    /// The ids in `range` that could match, from the narrowest index that the filter allows.
    fn candidates<'a>(
        &self,
        state: &'a State,
        range: RangeInclusive<CardId>,
    ) -> Result<Box<dyn DoubleEndedIterator<Item = CardId> + 'a>> {
        if let Some(parent) = &self.parent {
            let children = state.children(state.resolve(parent)?).iter().copied();
            return Ok(Box::new(children.filter(move |id| range.contains(id))));
        }
        Ok(match self.state {
            // An index cannot be asked for a range that runs backwards.
            _ if range.is_empty() => Box::new(range),
            _ if self.stuck => Box::new(state.stuck().range(range)),
            Some(wanted) => Box::new(state.in_state(wanted).range(range)),
            None => Box::new(range),
        })
    }

    fn accepts_standing(&self, state: &State, id: CardId) -> bool {
        let is_in_flow = |flow: &String| state.is_in_flow(id, flow);
        self.state.is_none_or(|wanted| state.state_of(id) == wanted)
            && (!self.stuck || state.stuck().contains(id))
            && self.flow.as_ref().is_none_or(is_in_flow)
    }
}

fn mentions(card: &Card, wanted: &str) -> bool {
    if wanted.trim_start_matches('#').parse() == Ok(card.id) {
        return true;
    }
    let texts = [
        Some(&card.fields.title),
        card.fields.key.as_ref(),
        card.fields.agent.as_ref(),
        card.summary.as_ref(),
        card.reason.as_ref().map(|reason| &reason.message),
    ];
    let lowered = composed(wanted).to_lowercase();
    let holds_it = |text: &String| composed(text).to_lowercase().contains(&lowered);
    texts.into_iter().flatten().any(holds_it)
}
