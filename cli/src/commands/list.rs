use relevo_core::{CardId, Result};

use super::Context;
use super::context::pin_moment;
use crate::output::{card_table, print_json, say};
use relevo_protocol::cards::CardPage;

#[derive(clap::Args, serde::Serialize)]
pub struct Args {
    /// pending, running, waiting, blocked, done, failed, cancelled, or stuck
    #[arg(long)]
    state: Option<String>,
    /// Only the children of this card
    #[arg(long, value_name = "ID")]
    parent: Option<String>,
    /// Only the cards of this flow
    #[arg(long)]
    flow: Option<String>,
    /// Only cards with this label
    #[arg(long)]
    label: Option<String>,
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only cards with this in their title, key, summary or reason
    #[arg(long)]
    text: Option<String>,
    /// As they were at this time, or just after this event
    #[arg(long, value_name = "TIME|SEQ")]
    at: Option<String>,
    /// At most this many
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    limit: Option<usize>,
    #[arg(skip)]
    after: CardId,
}

pub fn run(context: &Context, mut args: Args) -> Result<()> {
    pin_moment(&mut args.at)?;
    let (client, limit, mut shown) = (context.client()?, args.limit.unwrap_or(usize::MAX), 0);
    loop {
        let CardPage { mut cards, next } = client.get("/v1/cards", &args)?;
        cards.truncate(limit - shown);
        if context.json {
            print_json(&cards)
        } else {
            card_table(&cards, shown == 0).print()
        }
        shown += cards.len();
        match next.filter(|_| shown < limit) {
            Some(next) => args.after = next,
            None => break,
        }
    }
    if shown == 0 && !context.json {
        say("no cards");
    }
    Ok(())
}
