//! What a run's cards would be if their flow were read again today.

use std::sync::Arc;

use relevo_core::internal::RUN_PLACEHOLDER;
use relevo_core::{Card, CardSpec, CardState, Change, Error, Event, Result};
use relevo_definitions::fields::{Fields, edit_card, fields_of};
use relevo_definitions::flows::{for_item, for_task};
use relevo_host::runs::run_card;
use serde_json::{Value, json};

use relevo_protocol::cards::CardPage;
use relevo_protocol::client::{Client, card_route};
use relevo_protocol::memory::LOOP;

/// These place a card in its run, and are not taken from the flow again.
const FOR_LIFE: [&str; 5] = ["key", "flow", "after", "hold", "at"];

/// The card itself, or the steps under it, if they are still to do their work.
pub fn unfinished_steps(client: &Client, top: Card) -> Result<Vec<Card>> {
    let (mut steps, mut open) = (Vec::new(), vec![top]);
    while let Some(card) = open.pop() {
        if card.fields.steps.is_empty() {
            steps.push(card);
            continue;
        }
        let mut after = Some(0);
        while let Some(from) = after {
            let CardPage { cards, next } =
                client.get("/v1/cards", [("parent", card.id), ("after", from)])?;
            open.extend(
                cards
                    .into_iter()
                    .filter(|step| step.state != CardState::Done && !step.fields.reviews),
            );
            after = next;
        }
    }
    Ok(steps)
}

/// The edit that would give the card what its flow says today.
pub fn flow_changes(client: &Client, card: &Card) -> Result<Fields> {
    let versions = versions(client, card)?;
    let (now, today) = (
        fields_of(&versions[versions.len() - 1]),
        fields_of(&merged(client, card, &versions)?),
    );
    // A run's own card also has what its trigger or its starter gave it.
    let removed = now
        .keys()
        .filter(|_| card.parent.is_some())
        .map(|name| (name.clone(), Value::Null));
    let mut changes: Fields = removed.chain(today).collect();
    changes
        .retain(|name, value| now.get(name) != Some(value) && !FOR_LIFE.contains(&name.as_str()));
    Ok(changes)
}

/// The card's fields as its flow would give them today, with the card's own edits where the flow has not changed.
pub fn current_fields(client: &Client, card: &Card) -> Result<CardSpec> {
    merged(client, card, &versions(client, card)?)
}

fn versions(client: &Client, card: &Card) -> Result<Vec<Arc<CardSpec>>> {
    let fields = |event: Event| match event.change {
        Change::Created { fields, .. } | Change::Edited { fields } => Some(fields),
        _ => None,
    };
    Ok(client
        .history(card.id)?
        .into_iter()
        .filter_map(fields)
        .collect())
}

fn merged(client: &Client, card: &Card, versions: &[Arc<CardSpec>]) -> Result<CardSpec> {
    let (first, latest) = (fields_of(&versions[0]), &versions[versions.len() - 1]);
    let Some(defined) = as_defined(client, card)? else {
        return Ok(CardSpec::clone(latest));
    };
    let mut edits: Fields = first
        .keys()
        .map(|name| (name.clone(), Value::Null))
        .chain(fields_of(latest))
        .collect();
    let today = fields_of(&defined);
    edits.retain(|name, value| {
        first.get(name) != Some(value) && (first.get(name) == today.get(name) || name == "after")
    });
    edit_card(&defined, edits)
}

fn as_defined(client: &Client, card: &Card) -> Result<Option<CardSpec>> {
    let mut line = vec![card.clone()];
    while let Some(parent) = line[line.len() - 1].parent {
        line.push(client.get(&card_route(&parent.to_string(), ""), ())?);
    }
    let run = line.pop().expect("it starts with the card");
    let Some(name) = run.fields.flow.as_ref().filter(|name| *name != LOOP) else {
        return Ok(None);
    };
    let flow = client.workspace.flows.get(name)?;
    let mut spec = run_card(
        &client.workspace,
        &flow,
        flow.values_in(&run.fields),
        Fields::new(),
        &|_| true,
    )?;
    for step in line.iter().rev() {
        let found = match (&spec.each, step.fields.env.get("RELEVO_ITEM")) {
            // A card that a worker added has no definition in the flow.
            _ if spec.steps.is_empty() => return Ok(None),
            _ if spec.tasks.is_some() => step.fields.env.get("RELEVO_TASK").map(|task| {
                for_task(
                    &spec.steps[0],
                    task,
                    step.fields
                        .env
                        .get("RELEVO_TASK_DETAILS")
                        .map_or("", String::as_str),
                )
            }),
            (Some(_), Some(item)) => Some(for_item(&spec.steps[0], item)),
            _ => spec
                .steps
                .iter()
                .find(|other| other.key == step.fields.key)
                .cloned(),
        };
        spec = found.ok_or_else(|| {
            Error::invalid(format!(
                "the flow no longer has a step `{}`",
                step.fields.key.as_deref().unwrap_or_default()
            ))
            .at(&flow.file)
        })?;
    }
    serde_json::from_str(
        &json!(spec)
            .to_string()
            .replace(RUN_PLACEHOLDER, &run.id.to_string()),
    )
    .map_err(|error| Error::invalid(error.to_string()))
}
