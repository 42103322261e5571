//! Adding cards: all of a batch, or none.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Decision, validate};
use crate::error::{Error, Result};
use crate::model::{
    Attempt, CardId, CardRef, CardSpec, Change, Command, RUN_PLACEHOLDER, ValidCards, composed,
};

/// A card of the batch that does not exist yet.
struct NewCard {
    index: usize,
    after: Vec<CardId>,
}

impl Command {
    pub fn add(cards: Vec<CardSpec>, parent: Option<Attempt>) -> Result<Self> {
        Ok(Self::Add {
            cards: validate_all(cards)?,
            parent,
        })
    }

    pub fn trigger(change: Change, run: Option<CardSpec>) -> Result<Self> {
        Ok(Self::Trigger(
            change,
            run.map(|card| validate_all(vec![card])).transpose()?,
        ))
    }
}

fn validate_all(cards: Vec<CardSpec>) -> Result<ValidCards> {
    cards
        .iter()
        .enumerate()
        .try_for_each(|(index, card)| validate(card).map_err(|error| error.at_index(index)))?;
    Ok(ValidCards(cards))
}

/// A run's id is known only now. Commands are left alone: nothing is ever pasted into them.
fn fill_run(card: &mut CardSpec, id: &str) {
    let CardSpec {
        title,
        body,
        body_file,
        dir,
        each,
        inputs,
        outputs,
        derives_from,
        locks,
        labels,
        env,
        steps,
        ..
    } = card;
    let texts = [body, body_file, dir, each].into_iter().flatten().chain(
        [inputs, outputs, derives_from, locks, labels]
            .into_iter()
            .flatten(),
    );
    texts
        .chain(env.values_mut())
        .chain([title])
        .for_each(|text| *text = text.replace(RUN_PLACEHOLDER, id));
    steps.iter_mut().for_each(|step| fill_run(step, id));
}

impl Decision<'_> {
    pub(super) fn add(
        &mut self,
        cards: &[CardSpec],
        parent: Option<Attempt>,
    ) -> Result<Vec<CardId>> {
        parent
            .map(|attempt| self.require_current(attempt))
            .transpose()?;
        let parent = parent.map(|attempt| attempt.card);
        if cards.len() > (CardId::MAX - self.state.card_count()) as usize {
            return Err(Error::refused(format!(
                "a board holds at most {} cards",
                CardId::MAX
            )));
        }
        let first = self.state.card_count() + 1;
        let (mut ids, mut new, mut new_keys) =
            (Vec::with_capacity(cards.len()), Vec::new(), HashMap::new());
        for (index, card) in cards.iter().enumerate() {
            let next = first + new.len() as CardId;
            let id = match &card.key {
                Some(key) => self
                    .state
                    .index
                    .card(parent, key)
                    .unwrap_or_else(|| *new_keys.entry(composed(key)).or_insert(next)),
                None => next,
            };
            if id == next {
                new.push(NewCard {
                    index,
                    after: Vec::new(),
                });
            } else if id >= first && cards[new[(id - first) as usize].index] != *card {
                let key = card.key.as_deref().unwrap_or_default();
                return Err(Error::invalid(format!(
                    "the key `{key}` is given to two different cards"
                ))
                .at_index(index));
            }
            ids.push(id);
        }
        for card in new
            .iter_mut()
            .filter(|card| !cards[card.index].after.is_empty())
        {
            let found = self.resolve_dependencies(&cards[card.index].after, parent, &new_keys);
            card.after = found.map_err(|error| error.at_index(card.index))?;
        }
        refuse_cycle(&new, first, cards)?;
        if let Some(parent) = parent {
            self.require_room(parent, new.len())?;
            for card in &new {
                let existing = card.after.iter().copied().filter(|&id| id < first);
                self.refuse_endless_wait(parent, existing)
                    .map_err(|error| error.at_index(card.index))?;
            }
        }
        for (id, NewCard { index, after }) in (first..).zip(new) {
            let mut fields = Cow::Borrowed(&cards[index]);
            if !after.is_empty() {
                fields.to_mut().after = after.into_iter().map(CardRef::Id).collect();
            }
            if fields.flow.is_some() {
                fill_run(fields.to_mut(), &id.to_string());
            }
            self.emit_created(id, &fields, parent);
        }
        Ok(ids)
    }

    pub(super) fn resolve_dependencies(
        &self,
        after: &[CardRef],
        parent: Option<CardId>,
        new_keys: &HashMap<String, CardId>,
    ) -> Result<Vec<CardId>> {
        let find = |name: &CardRef| {
            let new = if let CardRef::Key(key) = name {
                new_keys.get(&composed(key)).copied()
            } else {
                None
            };
            new.or_else(|| self.state.find(parent, name))
                .or_else(|| self.state.find(None, name))
                .ok_or_else(|| {
                    Error::invalid(format!(
                        "`after` names `{name}`, and no card has that id or key"
                    ))
                    .with_hint("add that card first, or in the same import with that `key`")
                })
        };
        let mut ids = after.iter().map(find).collect::<Result<Vec<_>>>()?;
        ids.sort_unstable();
        ids.dedup();
        Ok(ids)
    }

    /// `waiter` and its ancestors would wait for these cards, so none of them may be waiting for those.
    pub(super) fn refuse_endless_wait(
        &self,
        waiter: CardId,
        mut awaited: impl Iterator<Item = CardId>,
    ) -> Result<()> {
        let waiters: Vec<_> = [waiter]
            .into_iter()
            .chain(self.state.ancestors(waiter))
            .collect();
        match awaited.find_map(|id| self.state.waits_for(id, &waiters, false)) {
            Some(path) => {
                let path: Vec<_> = path.iter().map(CardId::to_string).collect();
                Err(Error::invalid(format!(
                    "`after` would make a cycle: this card -> {} -> this card",
                    path.join(" -> ")
                ))
                .with_hint(
                    "each of those cards waits for the next, so none could end; remove one link",
                ))
            }
            None => Ok(()),
        }
    }

    fn require_room(&self, parent: CardId, count: usize) -> Result<()> {
        if self.actor.agent_name().is_none() || count == 0 {
            return Ok(());
        }
        let (children, depth) = (self.policy.max_children, self.policy.max_depth);
        if self.state.children(parent).len() + count > children {
            return Err(Error::refused(format!(
                "card {parent} would pass the limit of {children} children"
            ))
            .with_hint(
                "finish with the children it has, or raise `limits.children` in relevo.toml",
            ));
        }
        let is_agent = |id| {
            matches!(
                self.state.lane_of(id).executor,
                crate::model::Executor::Agent(_)
            )
        };
        if self
            .state
            .ancestors(parent)
            .filter(|&id| is_agent(id))
            .count()
            + 2
            > depth
        {
            return Err(Error::refused(format!(
                "a child of card {parent} would pass the limit of {depth} levels"
            ))
            .with_hint("do the work in this card, or raise `limits.depth` in relevo.toml"));
        }
        Ok(())
    }
}

/// A depth-first walk without recursion: an import may be one chain of a million cards.
fn refuse_cycle(new: &[NewCard], first: CardId, cards: &[CardSpec]) -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        Unseen,
        OnPath,
        Clear,
    }
    let mut marks = vec![Mark::Unseen; new.len()];
    for start in (0..new.len()).filter(|&at| !new[at].after.is_empty()) {
        let mut path = vec![(start, 0)];
        while let Some((at, edge)) = path.pop() {
            let Some(&dependency) = new[at].after.get(edge).filter(|_| marks[at] != Mark::Clear)
            else {
                marks[at] = Mark::Clear;
                continue;
            };
            marks[at] = Mark::OnPath;
            path.push((at, edge + 1));
            match dependency
                .checked_sub(first)
                .map(|next| (next as usize, marks[next as usize]))
            {
                Some((next, Mark::Unseen)) => path.push((next, 0)),
                Some((next, Mark::OnPath)) => {
                    let cycle = path
                        .iter()
                        .map(|&(at, _)| at)
                        .skip_while(|&at| at != next)
                        .chain([next]);
                    let keys: Vec<_> = cycle
                        .map(|at| cards[new[at].index].key.as_deref().unwrap_or_default())
                        .collect();
                    return Err(cycle_error(&keys).at_index(new[next].index));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn cycle_error(keys: &[&str]) -> Error {
    const SHOWN: usize = 20;
    let path = match keys.len().checked_sub(2 * SHOWN) {
        Some(hidden @ 1..) => {
            format!(
                "{} -> ({hidden} more) -> {}",
                keys[..SHOWN].join(" -> "),
                keys[SHOWN + hidden..].join(" -> ")
            )
        }
        _ => keys.join(" -> "),
    };
    Error::invalid(format!("`after` makes a cycle: {path}"))
        .with_hint("each card there waits for the next; remove one link")
}
