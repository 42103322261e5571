//! What a run's cards would be if their flow's file were read again today.
//!
//! A run keeps the fields that it started with, so a fix to the flow does not reach it by itself.
//! Three versions of a card are merged here: as it was created, as it has been edited since, and as
//! the flow defines it now. An edit stays unless the flow has changed that same field.

use std::sync::Arc;

use relevo_core::internal::RUN_PLACEHOLDER;
use relevo_core::{Card, CardId, CardSpec, CardState, Change, Error, Result};
use relevo_definitions::fields::{Fields, edit_card, fields_of};
use relevo_definitions::flows::{for_item, for_task};
use relevo_protocol::cards::CardPage;
use relevo_protocol::client::{Client, Method, card_route};
use relevo_protocol::memory::LOOP;
use serde_json::{Value, json};

use crate::runs::run_card;

/// These fields place a card in its run, and are not taken from the flow again.
const FIXED_FOR_LIFE: [&str; 5] = ["key", "flow", "after", "hold", "at"];

/// An unfinished step that its flow now defines differently.
pub struct ChangedStep {
    /// The step as it is.
    pub card: Card,
    /// The edit that would give it what the flow says today.
    pub changes: Fields,
}

impl ChangedStep {
    /// Makes the edit.
    pub fn apply(&self, client: &Client) -> Result<Card> {
        let route = card_route(&self.card.id.to_string(), "");
        let body = json!(self.changes).to_string();
        client.send(Method::PATCH, &route, (), body.into())
    }
}

/// Compares a card, or the unfinished steps under it, with their flow. It looks at no more than
/// `most` steps, since each takes several requests.
pub fn changed_steps(client: &Client, id_or_key: &str, most: usize) -> Result<Vec<ChangedStep>> {
    let top = client.get(&card_route(id_or_key, ""), ())?;
    let mut changed = Vec::new();
    for card in unfinished_steps(client, top)?.into_iter().take(most) {
        let changes = flow_changes(client, &card)?;
        if !changes.is_empty() {
            changed.push(ChangedStep { card, changes });
        }
    }
    Ok(changed)
}

/// The card's fields as its flow would give them today, merged with the card's own edits.
pub(crate) fn current_fields(client: &Client, card: &Card) -> Result<CardSpec> {
    merge(client, card, &Versions::of(client, card.id)?)
}

/// The card itself if it has no steps; otherwise those under it that still have work to do.
fn unfinished_steps(client: &Client, top: Card) -> Result<Vec<Card>> {
    let mut steps = Vec::new();
    let mut to_visit = vec![top];
    while let Some(card) = to_visit.pop() {
        if card.fields.steps.is_empty() {
            steps.push(card);
            continue;
        }
        for child in children_of(client, card.id)? {
            if child.state != CardState::Done && !child.fields.reviews {
                to_visit.push(child);
            }
        }
    }
    Ok(steps)
}

fn children_of(client: &Client, parent: CardId) -> Result<Vec<Card>> {
    let mut children = Vec::new();
    let mut next = Some(0);
    while let Some(after) = next {
        let page: CardPage = client.get("/v1/cards", [("parent", parent), ("after", after)])?;
        children.extend(page.cards);
        next = page.next;
    }
    Ok(children)
}

fn flow_changes(client: &Client, card: &Card) -> Result<Fields> {
    let versions = Versions::of(client, card.id)?;
    let latest = fields_of(&versions.latest);
    let today = fields_of(&merge(client, card, &versions)?);
    let mut changes = if card.parent.is_some() {
        edit_between(&latest, today)
    } else {
        // A run's own card also has what its trigger or its starter gave it, so nothing is cleared.
        only_changed(&latest, today)
    };
    changes.retain(|name, _| !FIXED_FOR_LIFE.contains(&name.as_str()));
    Ok(changes)
}

/// The edit that turns one set of fields into another. In it, `null` clears a field.
fn edit_between(before: &Fields, after: Fields) -> Fields {
    let mut edit = Fields::new();
    for name in before.keys() {
        edit.insert(name.clone(), Value::Null);
    }
    edit.extend(after);
    only_changed(before, edit)
}

fn only_changed(before: &Fields, mut after: Fields) -> Fields {
    after.retain(|name, value| before.get(name) != Some(value));
    after
}

/// A card's fields as it was created, and after its last edit.
struct Versions {
    first: Arc<CardSpec>,
    latest: Arc<CardSpec>,
}

impl Versions {
    fn of(client: &Client, card: CardId) -> Result<Self> {
        let history = client.history(card)?.into_iter();
        let mut versions = history.filter_map(|event| match event.change {
            Change::Created { fields, .. } | Change::Edited { fields } => Some(fields),
            _ => None,
        });
        let first = versions.next().expect("a card's first event creates it");
        let latest = versions.next_back().unwrap_or_else(|| first.clone());
        Ok(Self { first, latest })
    }
}

fn merge(client: &Client, card: &Card, versions: &Versions) -> Result<CardSpec> {
    let Some(defined) = as_defined(client, card)? else {
        return Ok(CardSpec::clone(&versions.latest));
    };
    let first = fields_of(&versions.first);
    let today = fields_of(&defined);
    let mut edits = edit_between(&first, fields_of(&versions.latest));
    edits.retain(|name, _| first.get(name) == today.get(name) || name == "after");
    edit_card(&defined, edits)
}

/// The card as its flow defines it today. `None` if no flow's file defines it.
fn as_defined(client: &Client, card: &Card) -> Result<Option<CardSpec>> {
    let mut run = card.clone();
    let mut steps_upward = Vec::new();
    while let Some(parent) = run.parent {
        steps_upward.push(run);
        run = client.get(&card_route(&parent.to_string(), ""), ())?;
    }
    // The memory's loop is a flow with no file.
    let Some(name) = run.fields.flow.as_ref().filter(|name| *name != LOOP) else {
        return Ok(None);
    };
    let flow = client.workspace.flows.get(name)?;
    let values = flow.values_in(&run.fields);
    // The run has started, so it no longer matters whether its inputs are there.
    let exists = |_: &str| true;
    let mut definition = run_card(&client.workspace, &flow, values, Fields::new(), &exists)?;
    for step in steps_upward.iter().rev() {
        if definition.steps.is_empty() {
            // A worker added this card, so the flow knows nothing of it.
            return Ok(None);
        }
        definition = step_of(&definition, &step.fields).ok_or_else(|| {
            let key = step.fields.key.as_deref().unwrap_or_default();
            Error::invalid(format!("the flow no longer has a step `{key}`")).at(&flow.file)
        })?;
    }
    with_run_id(&definition, run.id).map(Some)
}

/// Finds a step's definition in that of its parent, which has at least one.
fn step_of(parent: &CardSpec, step: &CardSpec) -> Option<CardSpec> {
    let template = &parent.steps[0];
    if parent.tasks.is_some() {
        let task = step.env.get("RELEVO_TASK")?;
        let details = step.env.get("RELEVO_TASK_DETAILS");
        return Some(for_task(template, task, details.map_or("", String::as_str)));
    }
    if parent.each.is_some()
        && let Some(item) = step.env.get("RELEVO_ITEM")
    {
        return Some(for_item(template, item));
    }
    let same_key = parent.steps.iter().find(|other| other.key == step.key);
    same_key.cloned()
}

/// The placeholder may stand in any text of any field, so it is replaced in the card's JSON.
fn with_run_id(card: &CardSpec, run: CardId) -> Result<CardSpec> {
    let json = json!(card).to_string();
    let json = json.replace(RUN_PLACEHOLDER, &run.to_string());
    serde_json::from_str(&json).map_err(|error| Error::invalid(error.to_string()))
}
