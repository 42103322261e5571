//! `derives_from`: whether outputs trace back, through recorded inputs, to files written in this run.

use std::collections::HashSet;

use relevo_core::internal::*;
use relevo_core::{Engine, Result};

/// What one card of the run read, and what it made of that.
struct Link<'a> {
    read: Vec<&'a FileRecord>,
    wrote: &'a [FileRecord],
}

/// The first output that does not trace back, and the source that it misses. Files link by path and hash.
pub fn underived(
    engine: &Engine,
    plan: &Plan,
    outputs: &[FileRecord],
) -> Result<Option<(String, String)>> {
    let (id, fields) = (plan.attempt.card, &plan.fields);
    let run = engine.dossiers_of(engine.look(move |state| run_of(state, id))?)?;
    let done = run
        .iter()
        .filter(|card| card.status.state == CardState::Done);
    let mut links: Vec<_> = done
        .filter_map(|card| {
            Some(Link {
                read: last_read(card),
                wrote: card.result()?.1,
            })
        })
        .collect();
    // What no other card of the run wrote, this card did itself.
    let own: Vec<_> = outputs
        .iter()
        .filter(|file| !links.iter().any(|link| link.wrote.contains(file)))
        .cloned()
        .collect();
    links.extend(
        run.iter()
            .find(|card| card.status.id == id)
            .map(|card| Link {
                read: last_read(card),
                wrote: &own,
            }),
    );
    let sources: Vec<_> = fields
        .derives_from
        .iter()
        .map(|source| join_path(fields.dir.as_deref(), source))
        .collect();
    for output in outputs {
        let ancestry = ancestry(output, &links);
        if let Some(missed) = sources
            .iter()
            .find(|source| !ancestry.iter().any(|file| covers(source, &file.path)))
        {
            return Ok(Some((output.path.clone(), missed.clone())));
        }
    }
    Ok(None)
}

/// Everything under the card's top; and for cards joined only by `after`, everything that they come after.
fn run_of(state: &State, id: CardId) -> Vec<CardId> {
    let (mut tops, mut seen, mut cards) = (vec![state.top(id)], HashSet::new(), Vec::new());
    while let Some(top) = tops.pop() {
        if seen.insert(top) {
            cards.extend(state.family(top));
            tops.extend(
                state
                    .dependencies(top)
                    .iter()
                    .map(|&other| state.top(other))
                    .filter(|_| state.flow_of(id).is_none()),
            );
        }
    }
    cards
}

fn last_read(card: &Dossier) -> Vec<&FileRecord> {
    card.changes()
        .rev()
        .find_map(|change| {
            if let Change::Started { inputs, .. } = change {
                Some(inputs.iter().collect())
            } else {
                None
            }
        })
        .unwrap_or_default()
}

/// The files written in this run that this one was made from, itself included.
fn ancestry<'a>(file: &'a FileRecord, links: &[Link<'a>]) -> Vec<&'a FileRecord> {
    let (mut open, mut written, mut used) = (vec![file], Vec::new(), vec![false; links.len()]);
    while let Some(file) = open.pop() {
        for (at, link) in links
            .iter()
            .enumerate()
            .filter(|(_, link)| link.wrote.contains(file))
        {
            written.push(file);
            if !std::mem::replace(&mut used[at], true) {
                open.extend(&link.read);
            }
        }
    }
    written
}
