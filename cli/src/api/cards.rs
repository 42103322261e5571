//! Adding, editing and steering cards.

use relevo_core::internal::{Attempt, Command, Source, Steer};
use relevo_core::{Card, CardId, CardSpec, Error, ErrorKind, Result, Token};
use relevo_definitions::fields::{Fields, edit_card, parse_card};
use relevo_definitions::import::parse_import;
use relevo_definitions::names::unknown;
use relevo_runner::describe_file;
use relevo_service::admission::{admit, admit_from_agent, admit_from_attempt};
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
    card_now(call, add_all(call, vec![parse_card(call.json()?)?])?[0].into())
}

pub fn import(call: &Call) -> Result<Imported> {
    #[derive(Deserialize)]
    struct Query {
        name: Option<String>,
    }
    let name = call.query::<Query>()?.name.unwrap_or_else(|| "import".to_owned());
    let (cards, lines) = parse_import(&call.body, &name)?;
    let before = call.host.engine.look(|state| state.card_count())?;
    let ids = add_all(call, cards).map_err(|error| match error.index() {
        Some(index) => error.at(format!("{name}:{}", lines[index])),
        None => error,
    })?;
    let added = ids.iter().filter(|&&id| id > before).collect::<std::collections::HashSet<_>>().len();
    Ok(Imported { ids, added })
}

fn add_all(call: &Call, mut cards: Vec<CardSpec>) -> Result<Vec<CardId>> {
    if let Some(name) = call.actor.agent_name() {
        let (agent, own) =
            (call.host.workspace.agents.get(name)?, call.host.engine.dossier(call.attempt()?.card.into())?);
        for card in &mut cards {
            admit_from_agent(card, &agent)?;
            // A child works where its director does, with the same run's variables.
            card.dir = own.fields.dir.clone();
            card.env = own
                .fields
                .env
                .clone()
                .into_iter()
                .filter(|(name, _)| name.starts_with("RELEVO_"))
                .chain(card.env.clone())
                .collect();
        }
    }
    admit_all(call, &mut cards)?;
    Ok(call.submit(Command::add(cards, call.token.as_ref().map(Token::attempt))?)?.into_cards())
}

fn admit_all(call: &Call, cards: &mut [CardSpec]) -> Result<()> {
    let (workspace, redactor) = (&call.host.workspace, call.host.redactor());
    let settings = workspace.settings.current();
    let own = call.token.as_ref().map(|token| call.host.engine.dossier(token.card().into())).transpose()?;
    cards.iter_mut().enumerate().try_for_each(|(index, card)| {
        // Masking it would change what the card does, so it is refused instead.
        if redactor.has_secrets() && redactor.finds_secret(serde_json::json!(card).to_string().as_bytes()) {
            let error =
                Error::invalid("the card holds the value of a secret, and the log keeps what it is given for ever");
            return Err(error
                .with_hint("name it in `secrets`, and read it from the variable of that name")
                .at_index(index));
        }
        admit(card, workspace, &settings)
            .and_then(|()| own.iter().try_for_each(|own| admit_from_attempt(card, own.claimed_fields())))
            .map_err(|error| error.at_index(index))
    })
}

pub fn edit(call: &Call) -> Result<Card> {
    const TRIES: usize = 5;
    let changes: Fields = call.json()?;
    if changes.is_empty() {
        return Err(Error::invalid("there is nothing to change").with_hint("give a field, like --priority 5"));
    }
    if changes.contains_key("key") || changes.contains_key("hold") {
        return Err(Error::invalid("`key` and `hold` cannot be edited")
            .with_hint("a key is for life; `hold` and `release` are commands"));
    }
    call.require_not_agent()?;
    let mut tries = 1;
    loop {
        let card = call.host.engine.dossier(call.card()?)?;
        let mut edited = [edit_card(&card.fields, changes.clone())?];
        admit_all(call, &mut edited)?;
        let [fields] = edited;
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
