//! Adding, editing and steering cards.

use std::sync::Arc;

use relevo_core::internal::{Attempt, Command, Source, Steer};
use relevo_core::{Card, CardSpec, CardState, Error, ErrorKind, Result};
use relevo_definitions::fields::{Parsed, Written, edit_card, parse_card, spelled_right};
use relevo_definitions::import::parse_import;
use relevo_runner::describe_file;
use relevo_service::admission::{admit, admit_anyones, admit_from_attempt};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::Call;
use super::operation::Nothing;
use super::views::{card_now, show};
use super::work::review;
use crate::host::Imported;

pub fn add(call: &Call, Written(fields): Written) -> Result<Card> {
    call.require_harmless(&fields)?;
    card_now(
        call,
        call.host
            .add_cards(&call.asker(), vec![parse_card(fields)?])?
            .ids[0]
            .into(),
    )
}

#[derive(Deserialize, JsonSchema)]
pub struct ImportQuery {
    name: Option<String>,
}

pub fn import(call: &Call, query: ImportQuery) -> Result<Imported> {
    let name = query.name.unwrap_or_else(|| "import".to_owned());
    let (cards, lines) = parse_import(&call.body, &name)?;
    call.host
        .add_cards(&call.asker(), cards)
        .map_err(|error| match error.index() {
            Some(index) => error.at(format!("{name}:{}", lines[index])),
            None => error,
        })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCards {
    /// `after` may name the key of any of them
    #[schemars(with = "Vec<Written>")]
    cards: Vec<Parsed>,
}

pub async fn add_batch(call: Arc<Call>, NewCards { cards }: NewCards) -> Result<Imported> {
    let placed = |(index, Parsed(card)): (usize, _)| card.map_err(|error| error.at_index(index));
    let cards = cards
        .into_iter()
        .enumerate()
        .map(placed)
        .collect::<Result<Vec<_>>>()?;
    let reads_files = |card: &CardSpec| {
        [&card.agent, &card.flow, &card.review, &card.escalate]
            .iter()
            .any(|name| name.is_some())
    };
    let is_slow =
        cards.iter().any(reads_files) || call.host.workspace.settings.current().has_slow_secrets();
    let admit = move |call: &Arc<Call>| call.host.admit_cards(&call.asker(), cards);
    let request = if is_slow {
        call.blocking(admit).await
    } else {
        admit(&call)
    };
    let request = match request {
        Ok(request) => request,
        Err(refusal) if call.request_id.is_none() => return Err(refusal),
        Err(refusal) => {
            return call
                .blocking(|call| call.host.added_before(&call.asker(), refusal))
                .await;
        }
    };
    call.commit(vec![request])
        .await?
        .remove(0)
        .map(Imported::from)
}

pub fn edit(call: &Call, Written(changes): Written) -> Result<Card> {
    const TRIES: usize = 5;

    let changes = spelled_right(changes, &[])?;
    if changes.is_empty() {
        return Err(Error::invalid("there is nothing to change")
            .with_hint("give a field, like --priority 5"));
    }
    if ["key", "hold", "flow"]
        .iter()
        .any(|name| changes.contains_key(*name))
    {
        return Err(Error::invalid("`key`, `flow` and `hold` cannot be edited")
            .with_hint("a key and a flow are for life; `hold` and `release` are commands"));
    }
    call.require_not_agent()?;
    let mut tries = 1;
    loop {
        let card = call.host.engine.dossier(call.card()?)?;
        let mut fields = edit_card(&card.fields, changes.clone())?;
        // An agent may have given the card what a person could not.
        let admit = if ["agent", "review", "escalate", "skills"]
            .iter()
            .any(|name| changes.contains_key(*name))
        {
            admit
        } else {
            admit_anyones
        };
        admit(
            &mut fields,
            &call.host.workspace,
            &call.host.workspace.settings.current(),
        )?;
        call.host.refuse_secrets(std::slice::from_ref(&fields))?;
        if let Some(token) = &call.token {
            admit_from_attempt(
                &fields,
                call.host
                    .engine
                    .dossier(token.card().into())?
                    .claimed_fields(),
            )?;
        }
        match call.submit(Command::Steer(
            card.status.id,
            Steer::Edit {
                fields: Box::new(fields),
                seen: card.status.last,
            },
        )) {
            Err(error) if error.kind() == ErrorKind::Refused && tries < TRIES => tries += 1,
            result => return result.and_then(|_| show(call, Nothing {})),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Steering {
    text: Option<String>,
}

pub fn steer(call: &Call, body: Steering) -> Result<Card> {
    let text = body.text.map(|text| call.redact(&text)).unwrap_or_default();
    call.require_live_token()?;
    let card = call.host.engine.dossier(call.card()?)?;
    match call.verb() {
        "note" => call.require_in_own_run(card.status.id)?,
        verb @ ("approve" | "reject") if call.token.is_some() => {
            return review(call, card.status.id, verb == "approve", text);
        }
        _ => call.require_under_own_card(card.status.id)?,
    }
    let steer = match call.verb() {
        "cancel" => Steer::Cancel,
        "retry" => Steer::Retry,
        "hold" => Steer::Hold,
        "release" => Steer::Release,
        "note" => Steer::Note(text),
        "answer" => Steer::Answer(text),
        "reject" => Steer::Reject(text),
        "approve" => {
            let submitted = card.result().map(|(_, files)| files).unwrap_or_default();
            Steer::Approve(
                submitted
                    .iter()
                    .filter_map(|file| describe_file(&call.host.workspace.root, &file.path))
                    .collect(),
            )
        }
        other => unreachable!("no route ends in {other}"),
    };
    call.submit(Command::Steer(card.status.id, steer))?;
    // A repeated request finds its first answer, and the card may be running again by then.
    if call.verb() == "cancel"
        && call
            .host
            .engine
            .look(move |state| state.state_of(card.status.id))?
            == CardState::Cancelled
    {
        call.host
            .folder(Attempt {
                card: card.status.id,
                number: card.status.attempts,
            })
            .stop();
        call.host.stop_cancelled()?;
    }
    show(call, Nothing {})
}
