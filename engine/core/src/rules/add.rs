//! Adding cards: all of a batch, or none.
//!
//! Every card first gets its id. A card whose key exists already gets the existing card's id and is
//! not added again, so a batch can safely be repeated. Then the dependencies are resolved, which
//! may name later cards of the batch, and the batch is checked as a whole. Only then are the events
//! written.

use std::borrow::Cow;
use std::collections::HashMap;

use super::cycles::{cycle_error, find_cycle};
use super::decision::Decision;
use crate::error::{Error, Result};
use crate::model::{Attempt, CardId, CardRef, CardSpec, Executor, RUN_PLACEHOLDER, composed};

/// The cards of one request, while they are checked.
struct Batch {
    /// The id of each card that was given, be it new or not.
    ids: Vec<CardId>,
    /// The id of the first new card. The others follow without gaps.
    first_new_id: CardId,
    new_cards: Vec<NewCard>,
    /// The ids of the new cards that have keys.
    new_keys: HashMap<String, CardId>,
}

/// A card of the batch that does not exist yet.
struct NewCard {
    /// Where it is among the cards that were given.
    index: usize,
    /// Its dependencies, once they are resolved.
    after: Vec<CardId>,
}

impl Decision<'_> {
    /// Adds the cards, under the card of the attempt `parent` if there is one. Returns their ids.
    pub(super) fn add(
        &mut self,
        cards: &[CardSpec],
        parent: Option<Attempt>,
    ) -> Result<Vec<CardId>> {
        if let Some(attempt) = parent {
            self.require_current(attempt)?;
        }
        let parent = parent.map(|attempt| attempt.card);
        let mut batch = self.assign_ids(cards, parent)?;
        for card in &mut batch.new_cards {
            let names = &cards[card.index].after;
            if !names.is_empty() {
                card.after = self
                    .resolve_dependencies(names, parent, &batch.new_keys)
                    .map_err(|error| error.at_index(card.index))?;
            }
        }
        refuse_cycle(&batch, cards)?;
        if let Some(parent) = parent {
            self.require_room(parent, batch.new_cards.len())?;
            self.refuse_wait_for_parent(parent, &batch)?;
        }
        for (id, card) in (batch.first_new_id..).zip(batch.new_cards) {
            let fields = fields_to_store(&cards[card.index], id, card.after);
            self.emit_created(id, &fields, parent);
        }
        Ok(batch.ids)
    }

    fn assign_ids(&self, cards: &[CardSpec], parent: Option<CardId>) -> Result<Batch> {
        let free_ids = CardId::MAX - self.state.card_count();
        if cards.len() > free_ids as usize {
            let message = format!("a board holds at most {} cards", CardId::MAX);
            return Err(Error::refused(message));
        }
        let mut batch = Batch {
            ids: Vec::with_capacity(cards.len()),
            first_new_id: self.state.card_count() + 1,
            new_cards: Vec::new(),
            new_keys: HashMap::new(),
        };
        for (index, card) in cards.iter().enumerate() {
            let next_id = batch.first_new_id + batch.new_cards.len() as CardId;
            if let Some(key) = &card.key {
                if let Some(existing) = self.state.index.card(parent, key) {
                    batch.ids.push(existing);
                    continue;
                }
                let id = *batch.new_keys.entry(composed(key)).or_insert(next_id);
                // An earlier card of the batch has this key. Only the very same card may repeat it.
                if id != next_id {
                    let earlier = &batch.new_cards[(id - batch.first_new_id) as usize];
                    if cards[earlier.index] != *card {
                        let message = format!("the key `{key}` is given to two different cards");
                        return Err(Error::invalid(message).at_index(index));
                    }
                    batch.ids.push(id);
                    continue;
                }
            }
            batch.ids.push(next_id);
            batch.new_cards.push(NewCard {
                index,
                after: Vec::new(),
            });
        }
        Ok(batch)
    }

    /// The ids of the cards that `after` names, in order and each once. A key is looked for in the
    /// batch, then among the children of `parent`, and then at the top of the board.
    pub(super) fn resolve_dependencies(
        &self,
        after: &[CardRef],
        parent: Option<CardId>,
        new_keys: &HashMap<String, CardId>,
    ) -> Result<Vec<CardId>> {
        let mut ids = Vec::with_capacity(after.len());
        for name in after {
            let in_batch = match name {
                CardRef::Key(key) => new_keys.get(&composed(key)).copied(),
                CardRef::Id(_) => None,
            };
            let id = in_batch
                .or_else(|| self.state.find(parent, name))
                .or_else(|| self.state.find(None, name))
                .ok_or_else(|| unknown_dependency(name))?;
            ids.push(id);
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// A parent waits for its children, so no child may come after a card that waits for it.
    fn refuse_wait_for_parent(&self, parent: CardId, batch: &Batch) -> Result<()> {
        for card in &batch.new_cards {
            let after = card.after.iter().copied();
            let existing = after.filter(|&id| id < batch.first_new_id);
            self.refuse_endless_wait(parent, existing)
                .map_err(|error| error.at_index(card.index))?;
        }
        Ok(())
    }

    /// Keeps an agent from adding work without end. People and commands have no such limits.
    fn require_room(&self, parent: CardId, count: usize) -> Result<()> {
        if self.actor.agent_name().is_none() || count == 0 {
            return Ok(());
        }
        let max_children = self.policy.max_children;
        if self.state.children(parent).len() + count > max_children {
            let message = format!("card {parent} would pass the limit of {max_children} children");
            let hint = "finish with the children it has, or raise `limits.children` in relevo.toml";
            return Err(Error::refused(message).with_hint(hint));
        }
        let is_agent = |id: &CardId| matches!(self.state.lane_of(*id).executor, Executor::Agent(_));
        let agents_above = self.state.ancestors(parent).filter(is_agent).count();
        // The parent and its child are two more levels.
        let max_depth = self.policy.max_depth;
        if agents_above + 2 > max_depth {
            let message =
                format!("a child of card {parent} would pass the limit of {max_depth} levels");
            let hint = "do the work in this card, or raise `limits.depth` in relevo.toml";
            return Err(Error::refused(message).with_hint(hint));
        }
        Ok(())
    }
}

fn unknown_dependency(name: &CardRef) -> Error {
    let message = format!("`after` names `{name}`, and no card has that id or key");
    Error::invalid(message).with_hint("add that card first, or in the same import with that `key`")
}

fn refuse_cycle(batch: &Batch, cards: &[CardSpec]) -> Result<()> {
    let new_cards = &batch.new_cards;
    let after = |position: usize| new_cards[position].after.as_slice();
    let Some(cycle) = find_cycle(batch.first_new_id, new_cards.len(), after) else {
        return Ok(());
    };
    // Only a key can name a new card, so every card of a cycle has one.
    let keys: Vec<_> = cycle
        .iter()
        .map(|&position| &cards[new_cards[position].index])
        .map(|card| card.key.as_deref().unwrap_or_default())
        .collect();
    Err(cycle_error(&keys).at_index(new_cards[cycle[0]].index))
}

/// The fields with what is known only now: the ids of the dependencies, and a run's own id. Most
/// cards need neither, and are not copied.
fn fields_to_store(given: &CardSpec, id: CardId, after: Vec<CardId>) -> Cow<'_, CardSpec> {
    let mut fields = Cow::Borrowed(given);
    if !after.is_empty() {
        fields.to_mut().after = after.into_iter().map(CardRef::Id).collect();
    }
    if fields.flow.is_some() {
        fill_in_run_id(fields.to_mut(), &id.to_string());
    }
    fields
}

/// Replaces the placeholder for a run's id. Commands are left alone, because nothing is ever pasted
/// into them.
fn fill_in_run_id(card: &mut CardSpec, id: &str) {
    let optional = [
        &mut card.body,
        &mut card.body_file,
        &mut card.dir,
        &mut card.each,
    ];
    let lists = [
        &mut card.inputs,
        &mut card.outputs,
        &mut card.derives_from,
        &mut card.locks,
        &mut card.labels,
    ];
    let texts = [&mut card.title]
        .into_iter()
        .chain(optional.into_iter().flatten())
        .chain(lists.into_iter().flatten())
        .chain(card.env.values_mut());
    for text in texts {
        *text = text.replace(RUN_PLACEHOLDER, id);
    }
    for step in &mut card.steps {
        fill_in_run_id(step, id);
    }
}
