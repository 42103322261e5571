//! `relevo list`: the cards, printed a page at a time so that a large board takes no memory.

use relevo_core::{CardId, Result};
use relevo_protocol::cards::CardPage;

use super::arguments::pin_moment;
use super::context::Context;
use crate::output::{card_table, print_json, say};

/// The arguments of `relevo list`, which are also the query of its requests.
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
    /// Where the next page begins. It is no option.
    #[arg(skip)]
    after: CardId,
}

/// Prints the cards that pass the filters.
pub fn run(context: &Context, mut args: Args) -> Result<()> {
    pin_moment(&mut args.at)?;
    let client = context.client()?;
    let limit = args.limit.unwrap_or(usize::MAX);
    let mut shown = 0;
    loop {
        let mut page: CardPage = client.get("/v1/cards", &args)?;
        page.cards.truncate(limit - shown);
        if context.wants_json() {
            print_json(&page.cards);
        } else {
            card_table(&page.cards).print_page(shown);
        }
        shown += page.cards.len();
        match page.next {
            Some(next) if shown < limit => args.after = next,
            _ => break,
        }
    }
    if shown == 0 && !context.wants_json() {
        say("no cards");
    }
    Ok(())
}
