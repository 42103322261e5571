//! `relevo why`: why a card is not done, down to the root cause.

use relevo_core::{Result, Why};
use relevo_protocol::client::card_route;

use super::context::Context;
use crate::output::{explanation, print};

/// Explains the card with this id or key.
pub fn run(context: &Context, card: &str) -> Result<()> {
    let why: Why = context.client()?.get(&card_route(card, "/why"), ())?;
    context.show(why, |why| print(explanation(&why)));
    Ok(())
}
