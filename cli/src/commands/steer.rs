use relevo_core::{Card, CardState, Result};
use serde_json::{Value, json};

use super::{CardArg, Context};
use crate::output::{one_line, say, state_word};
use relevo_protocol::client::card_route;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// End a card, its processes and everything under it
    Cancel(CardArg),
    /// Keep a card and everything under it from starting
    Hold(CardArg),
    /// End a hold, or let a blocked card try again
    Release(CardArg),
    /// Accept a result that awaits review
    Approve(CardArg),
    /// Send a result back, with what to change
    Reject(CardText),
    /// Answer a card's question, so that it goes on
    Answer(CardText),
    /// Leave a note, which the card's next attempt sees
    Note(CardText),
    /// Start no more attempts; those that are running go on, and a paused flow's schedule is skipped
    Pause(Scope),
    /// End a pause
    Resume(Scope),
}

#[derive(clap::Args)]
pub struct Scope {
    /// Only this flow [default: the whole board]
    flow: Option<String>,
}

#[derive(clap::Args)]
pub struct CardText {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// What to say
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn run(context: &Context, verb: Verb) -> Result<()> {
    let (verb, card, text) = match verb {
        Verb::Cancel(CardArg { card }) => ("/cancel", card, None),
        Verb::Hold(CardArg { card }) => ("/hold", card, None),
        Verb::Release(CardArg { card }) => ("/release", card, None),
        Verb::Approve(CardArg { card }) => ("/approve", card, None),
        Verb::Reject(CardText { card, text }) => ("/reject", card, Some(text)),
        Verb::Answer(CardText { card, text }) => ("/answer", card, Some(text)),
        Verb::Note(CardText { card, text }) => ("/note", card, Some(text)),
        Verb::Pause(scope) => return switch(context, "/v1/pause", scope, "paused"),
        Verb::Resume(scope) => return switch(context, "/v1/resume", scope, "not paused"),
    };
    send(context, &card, verb, text)
}

pub fn send(context: &Context, card: &str, verb: &str, text: Option<String>) -> Result<()> {
    context.show(
        context
            .client()?
            .post(&card_route(card, verb), json!({ "text": text }))?,
        |card: Card| {
            if verb == "/cancel" && card.state != CardState::Cancelled {
                say(format!(
                    "the open cards under card {} are cancelled",
                    card.id
                ));
            }
            say(standing(&card))
        },
    );
    Ok(())
}

pub fn standing(card: &Card) -> String {
    let reason = card
        .reason
        .as_ref()
        .map(|reason| format!(": {}", reason.message))
        .unwrap_or_default();
    one_line(&format!("card {} is {}{reason}", card.id, state_word(card)))
}

fn switch(context: &Context, route: &str, Scope { flow }: Scope, words: &str) -> Result<()> {
    context.show(
        context.client()?.post(route, json!({ "flow": flow }))?,
        |_: Value| {
            say(format!(
                "{} is {words}",
                flow.as_deref().unwrap_or("the board")
            ))
        },
    );
    Ok(())
}
