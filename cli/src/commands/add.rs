//! `relevo add` and `relevo edit`, which both take a card's fields as options.

use relevo_core::{Card, Error, Result};
use relevo_protocol::client::{Method, card_route};
use serde_json::Value;

use super::context::Context;
use super::fields::FieldOptions;
use crate::output::{print, say};

/// The arguments of `relevo add`.
#[derive(clap::Args)]
#[command(mut_arg("title", as_positional_title))]
pub struct Add {
    #[command(flatten)]
    fields: FieldOptions,
}

/// A new card's title needs no flag.
fn as_positional_title(title: clap::Arg) -> clap::Arg {
    title
        .long(None)
        .required(true)
        .value_name("TITLE")
        .help_heading(None)
}

/// The arguments of `relevo edit`.
#[derive(clap::Args)]
#[command(
    after_help = "A list replaces the whole list. An empty value, like --check '', clears the field."
)]
#[command(mut_arg("key", |key| key.hide(true)), mut_arg("hold", |hold| hold.hide(true)))]
pub struct Edit {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    #[command(flatten)]
    fields: FieldOptions,
}

/// Adds a card, and prints its id.
pub fn add(context: &Context, args: Add) -> Result<()> {
    // An empty value is most likely a shell variable that was not set. Without the field, the card
    // would quietly do something else.
    if let Some(flag) = args.fields.has_empty_value() {
        return Err(Error::invalid(format!("the card's {flag} is empty")));
    }
    let client = context.client()?;
    let fields = args.fields.parse()?;
    let card: Card = client.post("/v1/cards", fields.into())?;
    context.show(card, |card| print(card.id.to_string()));
    Ok(())
}

/// Changes the fields that were given.
pub fn edit(context: &Context, args: Edit) -> Result<()> {
    let changes = Value::from(args.fields.parse()?).to_string();
    let client = context.client()?;
    let route = card_route(&args.card, "");
    let card: Card = client.send(Method::PATCH, &route, (), changes.into())?;
    context.show(card, |card| {
        let mut line = format!("card {} is edited, from its next attempt on", card.id);
        if card.state.has_ended() {
            line += &format!("; `relevo retry {}` runs it again", card.id);
        }
        say(line);
    });
    Ok(())
}
