//! The results that a card gets from the cards before it.

use std::collections::BTreeMap;

use relevo_core::internal::{Dossier, Source};
use relevo_core::{Actor, CardId, CardSpec, CardState, Change, Json, Result};
use relevo_definitions::flows::{steps_named_by, with_results};
use serde_json::{Map, Value};

/// For the card file: the results of the cards that it, or one above it, comes after. Each is under
/// its card's key, or else its id.
pub(super) fn results_before(engine: &impl Source, card: &Dossier) -> Result<Map<String, Value>> {
    let mut results = Map::new();
    if card.parent.is_none() && card.fields.after.is_empty() {
        return Ok(results);
    }

    let id = card.status.id;
    let before = engine.look(move |state| {
        let dependencies = state
            .ancestors(id)
            .chain([id])
            .flat_map(|card| state.dependencies(card));
        let has_one = |card: &CardId| {
            state.has_result(*card)
                || state
                    .children(*card)
                    .iter()
                    .any(|child| state.has_result(*child))
        };
        dependencies.copied().filter(has_one).collect::<Vec<_>>()
    })?;
    for other in before {
        let other = engine.dossier(other.into())?;
        let name = other
            .fields
            .key
            .clone()
            .unwrap_or_else(|| other.status.id.to_string());
        results.extend(result_of(engine, &other)?.map(|result| (name, result)));
    }
    Ok(results)
}

/// The card's fields with the results that its templates name, if that changes them. They are made
/// from the fields as a flow or a person last wrote them, so a step that has run again is heard.
pub fn with_earlier_results(engine: &impl Source, card: &Dossier) -> Result<Option<CardSpec>> {
    let Some(written) = as_written(card) else {
        return Ok(None);
    };
    let mut results = BTreeMap::new();
    for step in named_steps(engine, card)? {
        results.insert(step.fields.key.clone(), result_of(engine, &step)?);
    }
    let filled = with_results(written, &|step| {
        results.get(&Some(step.to_owned()))?.clone()
    })?;
    Ok(Some(filled).filter(|filled| *filled != card.fields))
}

/// The steps whose results its templates name. Each is the nearest of that name, going upward.
pub(super) fn named_steps(engine: &impl Source, card: &Dossier) -> Result<Vec<Dossier>> {
    let names = as_written(card).map(steps_named_by).unwrap_or_default();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    let id = card.status.id;
    let steps = engine.look(move |state| {
        let nearest = |name: &String| {
            state
                .ancestors(id)
                .find_map(|run| state.find(Some(run), &name.as_str().into()))
        };
        names.iter().filter_map(nearest).collect()
    })?;
    engine.dossiers_of(steps)
}

/// The fields with their templates still in them. `None` unless the engine made the card from a flow,
/// since no other has templates. The engine's own edits are those that fill them in, so they do not count.
fn as_written(card: &Dossier) -> Option<&CardSpec> {
    if card.parent.is_none() || card.status.flow.is_none() {
        return None;
    }
    card.history
        .iter()
        .rev()
        .find_map(|event| match &event.change {
            Change::Edited { fields } if event.actor != Actor::engine() => Some(&**fields),
            Change::Created { fields, .. } if event.actor == Actor::engine() => Some(&**fields),
            _ => None,
        })
}

/// That of an `each` is the list of its cards' results.
fn result_of(engine: &impl Source, card: &Dossier) -> Result<Option<Value>> {
    if card.status.state != CardState::Done {
        return Ok(None);
    }
    if card.fields.each.is_none() {
        return Ok(card.value().map(Json::value));
    }
    let id = card.status.id;
    let items = engine.dossiers_of(engine.look(move |state| state.children(id).to_vec())?)?;
    Ok(Some(
        items
            .iter()
            .filter_map(Dossier::value)
            .map(Json::value)
            .collect(),
    ))
}
