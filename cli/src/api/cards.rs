//! Adding, editing and steering cards.

use relevo_core::internal::{Attempt, Command, Source, Steer};
use relevo_core::{Card, CardId, Error, ErrorKind, Result};
use relevo_definitions::fields::{Fields, edit_card, parse_card};
use relevo_definitions::import::parse_import;
use relevo_definitions::names::unknown;
use relevo_runner::describe_file;
use relevo_service::admission::{admit, admit_anyones, admit_from_attempt};
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::views::{card_now, show};
use super::work::review;

#[derive(Serialize, Deserialize)]
pub struct Imported {
    /// Of every line, in order.
    pub ids: Vec<CardId>,
    /// The other lines had keys that were taken.
    pub added: usize,
}

pub fn add(call: &Call) -> Result<Card> {
    card_now(call, call.host.add_cards(&call.asker(), vec![parse_card(call.json()?)?])?[0].into())
}

pub fn import(call: &Call) -> Result<Imported> {
    #[derive(Deserialize)]
    struct Query {
        name: Option<String>,
    }
    let name = call.query::<Query>()?.name.unwrap_or_else(|| "import".to_owned());
    let (cards, lines) = parse_import(&call.body, &name)?;
    let before = call.host.engine.look(|state| state.card_count())?;
    let ids = call.host.add_cards(&call.asker(), cards).map_err(|error| match error.index() {
        Some(index) => error.at(format!("{name}:{}", lines[index])),
        None => error,
    })?;
    let added = ids.iter().filter(|&&id| id > before).collect::<std::collections::HashSet<_>>().len();
    Ok(Imported { ids, added })
}

pub fn edit(call: &Call) -> Result<Card> {
    const TRIES: usize = 5;
    let changes: Fields = call.json()?;
    if changes.is_empty() {
        return Err(Error::invalid("there is nothing to change").with_hint("give a field, like --priority 5"));
    }
    if ["key", "hold", "flow"].iter().any(|name| changes.contains_key(*name)) {
        return Err(Error::invalid("`key`, `flow` and `hold` cannot be edited")
            .with_hint("a key and a flow are for life; `hold` and `release` are commands"));
    }
    call.require_not_agent()?;
    let mut tries = 1;
    loop {
        let card = call.host.engine.dossier(call.card()?)?;
        let mut fields = edit_card(&card.fields, changes.clone())?;
        // An agent may have given the card what a person could not.
        let admit = if ["agent", "review", "escalate", "skills"].iter().any(|name| changes.contains_key(*name)) {
            admit
        } else {
            admit_anyones
        };
        admit(&mut fields, &call.host.workspace, &call.host.workspace.settings.current())?;
        call.host.refuse_secrets(std::slice::from_ref(&fields))?;
        if let Some(token) = &call.token {
            admit_from_attempt(&fields, call.host.engine.dossier(token.card().into())?.claimed_fields())?;
        }
        match call
            .submit(Command::Steer(card.status.id, Steer::Edit { fields: Box::new(fields), seen: card.status.last }))
        {
            Err(error) if error.kind() == ErrorKind::Refused && tries < TRIES => tries += 1,
            result => return result.and_then(|_| show(call)),
        }
    }
}

pub fn steer(call: &Call) -> Result<Card> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        text: Option<String>,
    }
    let text = call.json::<Body>()?.text.map(|text| call.redact(&text)).unwrap_or_default();
    call.require_live_token()?;
    let card = call.host.engine.dossier(call.card()?)?;
    match call.param("verb") {
        "note" => call.require_in_own_run(card.status.id)?,
        verb @ ("approve" | "reject") if call.token.is_some() => {
            return review(call, card.status.id, verb == "approve", text);
        }
        _ => call.require_under_own_card(card.status.id)?,
    }
    let steer = match call.param("verb") {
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
                submitted.iter().filter_map(|file| describe_file(&call.host.workspace.root, &file.path)).collect(),
            )
        }
        other => {
            return Err(unknown(
                "verb",
                other,
                &["cancel", "retry", "hold", "release", "note", "answer", "approve", "reject"],
            ));
        }
    };
    call.submit(Command::Steer(card.status.id, steer))?;
    if call.param("verb") == "cancel" {
        call.host.folder(Attempt { card: card.status.id, number: card.status.attempts }).stop();
        call.host.stop_cancelled()?;
    }
    show(call)
}
