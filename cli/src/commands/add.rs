use axum::http::Method;
use relevo_core::{Card, Error, Result};
use serde_json::Value;

use super::Context;
use super::fields::FieldOptions;
use crate::output::{print, say};
use relevo_protocol::client::card_route;

#[derive(clap::Args)]
#[command(mut_arg("title", |title| title.long(None).required(true).value_name("TITLE").help_heading(None)))]
pub struct Add {
    #[command(flatten)]
    fields: FieldOptions,
}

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

pub fn add(context: &Context, args: Add) -> Result<()> {
    // Most likely a variable that was not set; dropping the field would make a card that quietly does something else.
    if let Some(flag) = args.fields.has_empty_value() {
        return Err(Error::invalid(format!("the card's {flag} is empty")));
    }
    let card: Card = context
        .client()?
        .post("/v1/cards", args.fields.parse()?.into())?;
    context.show(card, |card| print(card.id.to_string()));
    Ok(())
}

pub fn edit(context: &Context, args: Edit) -> Result<()> {
    let body = Value::from(args.fields.parse()?).to_string();
    let card: Card =
        context
            .client()?
            .send(Method::PATCH, &card_route(&args.card, ""), (), body.into())?;
    context.show(card, |card| {
        let next = if card.state.has_ended() {
            format!("; `relevo retry {}` runs it again", card.id)
        } else {
            String::new()
        };
        say(format!(
            "card {} is edited, from its next attempt on{next}",
            card.id
        ));
    });
    Ok(())
}
