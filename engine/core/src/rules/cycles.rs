//! Refuses dependencies that would make cards wait for each other for ever.
//!
//! A cycle can lie among the new cards of one batch, which [`find_cycle`] looks for. It can also
//! pass through cards that exist, when an edit or a new child gives one of them more to wait for.

use super::decision::Decision;
use crate::error::{Error, Result};
use crate::model::CardId;
use crate::state::Waits;

/// How many keys an error shows at each end of a long cycle.
const KEYS_SHOWN: usize = 20;

impl Decision<'_> {
    /// `waiter` and its ancestors are about to wait for the `awaited` cards, so none of those may
    /// be waiting for them.
    pub(super) fn refuse_endless_wait(
        &self,
        waiter: CardId,
        awaited: impl Iterator<Item = CardId>,
    ) -> Result<()> {
        let waiters: Vec<_> = self.state.lineage(waiter).collect();
        for id in awaited {
            if let Some(chain) = self.state.waits_for(id, &waiters, Waits::Declared) {
                let chain = describe_chain(&chain);
                let message =
                    format!("`after` would make a cycle: this card -> {chain} -> this card");
                let hint =
                    "each of those cards waits for the next, so none could end; remove one link";
                return Err(Error::invalid(message).with_hint(hint));
            }
        }
        Ok(())
    }
}

/// The ids with arrows between them.
pub(super) fn describe_chain(chain: &[CardId]) -> String {
    let ids: Vec<_> = chain.iter().map(CardId::to_string).collect();
    ids.join(" -> ")
}

/// How far the search has got with a card.
#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    /// The search is among its dependencies, so to meet it again is to have found a cycle.
    OnPath,
    /// No cycle can be reached from it.
    Clear,
}

/// A card on the path of the search.
struct Visit {
    position: usize,
    /// How many of its dependencies have been looked at.
    followed: usize,
}

/// Looks for a cycle among `count` new cards, whose ids start at `first_id`. `after` gives the
/// dependencies of the card at a position. The cycle is a list of positions that ends as it begins.
///
/// This is a depth-first search without recursion, because an import may be one chain of a million
/// cards.
pub(super) fn find_cycle<'a>(
    first_id: CardId,
    count: usize,
    after: impl Fn(usize) -> &'a [CardId],
) -> Option<Vec<usize>> {
    let mut marks = vec![Mark::Unseen; count];
    let mut path = Vec::new();
    for start in 0..count {
        if marks[start] == Mark::Clear || after(start).is_empty() {
            continue;
        }
        marks[start] = Mark::OnPath;
        path.push(Visit {
            position: start,
            followed: 0,
        });
        while let Some(visit) = path.last_mut() {
            let Some(&dependency) = after(visit.position).get(visit.followed) else {
                marks[visit.position] = Mark::Clear;
                path.pop();
                continue;
            };
            visit.followed += 1;
            // A card that exists already cannot come after a new one.
            if dependency < first_id {
                continue;
            }
            let next = (dependency - first_id) as usize;
            match marks[next] {
                Mark::Unseen => {
                    marks[next] = Mark::OnPath;
                    path.push(Visit {
                        position: next,
                        followed: 0,
                    });
                }
                Mark::OnPath => {
                    let positions = path.iter().map(|visit| visit.position);
                    let cycle = positions.skip_while(|&position| position != next);
                    return Some(cycle.chain([next]).collect());
                }
                Mark::Clear => {}
            }
        }
    }
    None
}

/// The refusal of a batch in which the cards with these keys make a cycle.
pub(super) fn cycle_error(keys: &[&str]) -> Error {
    let hidden = keys.len().saturating_sub(2 * KEYS_SHOWN);
    let path = if hidden == 0 {
        keys.join(" -> ")
    } else {
        let start = keys[..KEYS_SHOWN].join(" -> ");
        let end = keys[KEYS_SHOWN + hidden..].join(" -> ");
        format!("{start} -> ({hidden} more) -> {end}")
    };
    Error::invalid(format!("`after` makes a cycle: {path}"))
        .with_hint("each card there waits for the next; remove one link")
}
