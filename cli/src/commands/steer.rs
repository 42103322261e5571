//! The verbs with which a person steers a card, a flow or the whole board.

use relevo_core::{Card, CardState, Error, Result};
use relevo_protocol::client::card_route;
use serde_json::{Value, json};

use super::arguments::CardArg;
use super::context::Context;
use super::report::parse_json;
use crate::output::{say, standing};

/// A person's verbs, each a command of its own.
#[derive(clap::Subcommand)]
pub enum Verb {
    /// End a card, its processes and everything under it
    Cancel(CardArg),
    /// Keep a card and everything under it from starting
    Hold(CardArg),
    /// End a hold, or let a blocked card try again
    Release(CardArg),
    /// Accept a result that awaits review
    Approve(Approval),
    /// Send a result back, with what to change
    Reject(Reply),
    /// Answer a card's question, so that it goes on
    Answer(Reply),
    /// Say that you have done a task of your own
    Done {
        /// The card's id or key
        #[arg(value_name = "ID")]
        card: String,
        /// What came of it; for a card with a `result`, that as JSON
        #[arg(default_value = "done", allow_hyphen_values = true)]
        text: String,
    },
    /// Give a run the signal that a step waits for; one that comes early is kept
    Signal {
        /// The run's id or key
        run: String,
        /// What the step's `wait_for` names
        name: String,
        /// Any value, which becomes the result of a step that only waits; - reads it from stdin
        #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
        data: Option<String>,
    },
    /// Leave a note, which the card's next attempt sees
    Note(CardText),
    /// Start no more attempts; those that are running go on, and a paused flow's schedule is
    /// skipped
    Pause(Scope),
    /// End a pause
    Resume(Scope),
}

/// What is paused or resumed.
#[derive(clap::Args)]
pub struct Scope {
    /// Only this flow [default: the whole board]
    flow: Option<String>,
}

/// A card, and something to say about it.
#[derive(clap::Args)]
pub struct CardText {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// What to say
    #[arg(allow_hyphen_values = true)]
    text: String,
}

/// The version of a question or of a result that a person has seen.
#[derive(clap::Args)]
pub struct Seen {
    /// Only if this is still the card's latest attempt
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

/// The arguments of `answer` and `reject`.
#[derive(clap::Args)]
pub struct Reply {
    #[command(flatten)]
    said: CardText,
    #[command(flatten)]
    seen: Seen,
}

/// The arguments of `approve`.
#[derive(clap::Args)]
pub struct Approval {
    /// The card's id or key; a reviewing agent can leave it out
    #[arg(value_name = "ID", env = "RELEVO_CARD", hide_env = true)]
    card: String,
    #[command(flatten)]
    seen: Seen,
    /// Approve its files with the corrections that you have made to them
    #[arg(long)]
    edited: bool,
}

/// Sends the verb, and says where that leaves things.
pub fn run(context: &Context, verb: Verb) -> Result<()> {
    match verb {
        Verb::Cancel(CardArg { card }) => cancel(context, &card),
        Verb::Hold(CardArg { card }) => send(context, &card, "/hold", None),
        Verb::Release(CardArg { card }) => send(context, &card, "/release", None),
        Verb::Approve(Approval { card, seen, edited }) => send_body(
            context,
            &card,
            "/approve",
            json!({ "attempt": seen.attempt, "edited": edited }),
        ),
        Verb::Reject(reply) => send_reply(context, "/reject", reply),
        Verb::Answer(reply) => send_reply(context, "/answer", reply),
        Verb::Note(CardText { card, text }) => send(context, &card, "/note", Some(text)),
        Verb::Done { card, text } => finish_task(context, &card, text),
        Verb::Signal { run, name, data } => {
            let data = data.map(|text| parse_json(&text, "--data")).transpose()?;
            send_body(
                context,
                &run,
                "/signals",
                json!({ "name": name, "data": data }),
            )
        }
        Verb::Pause(scope) => switch(context, "/v1/pause", scope, "paused"),
        Verb::Resume(scope) => switch(context, "/v1/resume", scope, "not paused"),
    }
}

/// Posts to the route `verb` under a card, and says where the card stands then.
pub fn send(context: &Context, card: &str, verb: &str, text: Option<String>) -> Result<()> {
    send_body(context, card, verb, json!({ "text": text }))
}

fn send_reply(context: &Context, verb: &str, Reply { said, seen }: Reply) -> Result<()> {
    send_body(
        context,
        &said.card,
        verb,
        json!({ "text": said.text, "attempt": seen.attempt }),
    )
}

fn send_body(context: &Context, card: &str, verb: &str, body: Value) -> Result<()> {
    let card = post(context, card, verb, body)?;
    context.show(card, |card| say(standing(&card)));
    Ok(())
}

fn finish_task(context: &Context, name: &str, text: String) -> Result<()> {
    let card: Card = context.client()?.get(&card_route(name, ""), ())?;
    if !card.fields.person {
        return Err(
            Error::refused(format!("card {} is not a person's task", card.id))
                .with_hint(format!("`relevo why {}` says what it needs", card.id)),
        );
    }
    send_body(
        context,
        name,
        "/answer",
        json!({ "text": text, "attempt": card.attempts }),
    )
}

fn cancel(context: &Context, card: &str) -> Result<()> {
    let card = post(context, card, "/cancel", json!({}))?;
    context.show(card, |card| {
        // A card that had ended already stays as it is.
        if card.state != CardState::Cancelled {
            say(format!(
                "the open cards under card {} are cancelled",
                card.id
            ));
        }
        say(standing(&card));
    });
    Ok(())
}

fn post(context: &Context, card: &str, verb: &str, body: Value) -> Result<Card> {
    let client = context.client()?;
    client.post(&card_route(card, verb), body)
}

fn switch(context: &Context, route: &str, scope: Scope, new_state: &str) -> Result<()> {
    let client = context.client()?;
    let answer: Value = client.post(route, json!({ "flow": scope.flow }))?;
    let subject = scope.flow.as_deref().unwrap_or("the board");
    context.show(answer, |_| say(format!("{subject} is {new_state}")));
    Ok(())
}
