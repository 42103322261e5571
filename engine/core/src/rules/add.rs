//! Adding cards: all of a batch, or none.
//!
//! Every card first gets its id. A card whose key exists already gets the existing card's id and is
//! not added again, so a batch can safely be repeated. Then the dependencies are resolved, which
//! may name later cards of the batch, and the batch is checked as a whole. Only then are the events
//! written.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use super::cycles::{cycle_error, find_cycle};
use super::decision::Decision;
use crate::codec;
use crate::error::{Error, Result};
use crate::model::{
    Attempt, CardId, CardRef, CardSpec, Executor, RUN_PLACEHOLDER, ValidCards, composed,
};

/// The cards of one request, while they are checked.
struct Batch {
    /// The id of each card that was given, be it new or not.
    ids: Vec<CardId>,
    /// The id of the first new card. The others follow without gaps.
    first_new_id: CardId,
    /// Where each new card is among those that were given.
    positions: Vec<u32>,
    /// The dependencies of each new card, once they are resolved. It is empty if none has any.
    dependencies: Vec<Box<[CardId]>>,
    has_dependencies: bool,
    /// The ids of the new cards that have keys.
    new_keys: HashMap<Box<str>, CardId>,
}

impl Batch {
    /// The positions of the new cards.
    fn positions(&self) -> impl Iterator<Item = usize> {
        self.positions.iter().map(|position| *position as usize)
    }
}

impl Decision<'_> {
    /// Adds the cards, under the card of the attempt `parent` if there is one. Returns their ids.
    pub(super) fn add(
        &mut self,
        cards: &ValidCards,
        parent: Option<Attempt>,
    ) -> Result<Vec<CardId>> {
        if let Some(attempt) = parent {
            self.require_current(attempt)?;
        }
        let parent = parent.map(|attempt| attempt.card);
        let mut batch = self.assign_ids(cards, parent)?;
        if batch.has_dependencies {
            let resolve = |(position, card): (usize, Cow<CardSpec>)| {
                let ids = self.resolve_dependencies(&card.after, parent, &batch.new_keys);
                ids.map(Vec::into_boxed_slice)
                    .map_err(|error| error.at_index(position))
            };
            let new_cards = batch.positions().zip(cards.at(batch.positions()));
            batch.dependencies = new_cards.map(resolve).collect::<Result<_>>()?;
            refuse_cycle(&batch, cards)?;
        }
        if let Some(parent) = parent {
            self.require_room(parent, batch.positions.len())?;
            self.refuse_wait_for_parent(parent, &batch)?;
        }
        // The state is about to grow by as much as these take.
        batch.new_keys = HashMap::new();
        let mut dependencies = std::mem::take(&mut batch.dependencies).into_iter();
        for (id, card) in (batch.first_new_id..).zip(cards.at(batch.positions())) {
            let fields = fields_to_store(&card, id, &dependencies.next().unwrap_or_default());
            self.emit_created(id, &fields, parent);
        }
        Ok(batch.ids)
    }

    fn assign_ids(&self, cards: &ValidCards, parent: Option<CardId>) -> Result<Batch> {
        let free_ids = CardId::MAX - self.state.card_count();
        if cards.count() > free_ids as usize {
            let message = format!("a board holds at most {} cards", CardId::MAX);
            return Err(Error::refused(message));
        }
        let mut batch = Batch {
            ids: Vec::with_capacity(cards.count()),
            first_new_id: self.state.card_count() + 1,
            positions: Vec::new(),
            dependencies: Vec::new(),
            has_dependencies: false,
            new_keys: HashMap::new(),
        };
        let mut repeats = Vec::new();
        for (position, card) in cards.iter().enumerate() {
            let next_id = batch.first_new_id + batch.positions.len() as CardId;
            if let Some(key) = &card.key {
                if let Some(existing) = self.state.index.card(parent, key) {
                    batch.ids.push(existing);
                    continue;
                }
                let id = *batch
                    .new_keys
                    .entry(composed(key).into())
                    .or_insert(next_id);
                if id != next_id {
                    let first = batch.positions[(id - batch.first_new_id) as usize] as usize;
                    repeats.push(Repeat {
                        first,
                        position,
                        content: content_of(&card),
                    });
                    batch.ids.push(id);
                    continue;
                }
            }
            batch.ids.push(next_id);
            batch.positions.push(position as u32);
            batch.has_dependencies |= !card.after.is_empty();
        }
        refuse_differing_repeats(cards, &repeats)?;
        Ok(batch)
    }

    /// The ids of the cards that `after` names, in order and each once. A key is looked for in the
    /// batch, then among the children of `parent`, and then at the top of the board.
    pub(super) fn resolve_dependencies(
        &self,
        after: &[CardRef],
        parent: Option<CardId>,
        new_keys: &HashMap<Box<str>, CardId>,
    ) -> Result<Vec<CardId>> {
        let mut ids = Vec::with_capacity(after.len());
        for name in after {
            let in_batch = match name {
                CardRef::Key(key) => new_keys.get(composed(key).as_str()).copied(),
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
        for (position, after) in batch.positions().zip(&batch.dependencies) {
            let existing = after.iter().copied().filter(|&id| id < batch.first_new_id);
            self.refuse_endless_wait(parent, existing)
                .map_err(|error| error.at_index(position))?;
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

/// A card whose key an earlier card of the batch has.
struct Repeat {
    /// The position of that earlier card.
    first: usize,
    position: usize,
    content: blake3::Hash,
}

fn content_of(card: &CardSpec) -> blake3::Hash {
    blake3::hash(&codec::to_bytes(card))
}

/// Only the very same card may repeat a key.
fn refuse_differing_repeats(cards: &ValidCards, repeats: &[Repeat]) -> Result<()> {
    let firsts: BTreeSet<_> = repeats.iter().map(|repeat| repeat.first).collect();
    let contents = cards
        .at(firsts.iter().copied())
        .map(|card| content_of(&card));
    let contents: HashMap<_, _> = firsts.iter().zip(contents).collect();
    let Some(repeat) = repeats
        .iter()
        .find(|repeat| contents[&repeat.first] != repeat.content)
    else {
        return Ok(());
    };
    let key: String = cards
        .at([repeat.first])
        .filter_map(|card| card.key.clone())
        .collect();
    let message = format!("the key `{key}` is given to two different cards");
    Err(Error::invalid(message).at_index(repeat.position))
}

fn refuse_cycle(batch: &Batch, cards: &ValidCards) -> Result<()> {
    let after = |index: usize| &*batch.dependencies[index];
    let Some(cycle) = find_cycle(batch.first_new_id, batch.positions.len(), after) else {
        return Ok(());
    };
    let positions: Vec<_> = cycle
        .iter()
        .map(|&index| batch.positions[index] as usize)
        .collect();
    let in_order: BTreeSet<_> = positions.iter().copied().collect();
    // Only a key can name a new card, so every card of a cycle has one.
    let keys = cards
        .at(in_order.iter().copied())
        .map(|card| card.key.clone().unwrap_or_default());
    let key_at: HashMap<_, _> = in_order.iter().zip(keys).collect();
    let keys: Vec<_> = positions
        .iter()
        .map(|position| key_at[position].as_str())
        .collect();
    Err(cycle_error(&keys).at_index(positions[0]))
}

/// The fields with what is known only now: the ids of the dependencies, and a run's own id. Most
/// cards need neither, and are not copied.
fn fields_to_store<'a>(given: &'a CardSpec, id: CardId, after: &[CardId]) -> Cow<'a, CardSpec> {
    let mut fields = Cow::Borrowed(given);
    if !after.is_empty() {
        fields.to_mut().after = after.iter().copied().map(CardRef::Id).collect();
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
        &mut card.merge,
        &mut card.base,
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
