use relevo_core::internal::Attempt;
use relevo_core::{Card, Error, Result};
use serde_json::json;

use super::Context;
use super::context::POLL;
use crate::output::{count, print_json, say, write_content};
use relevo_protocol::cards::LogPiece;
use relevo_protocol::client::card_route;

#[derive(clap::Args)]
pub struct Args {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// Which attempt [default: the latest]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Keep printing until the attempt ends
    #[arg(short, long)]
    follow: bool,
    /// Print an agent's transcript as its client wrote it
    #[arg(long)]
    raw: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = context.client()?;
    let look = || client.get::<Card>(&card_route(&args.card, ""), ());
    let mut card = look()?;
    while args.follow && card.attempts == 0 && !card.state.has_ended() {
        std::thread::sleep(POLL);
        card = look()?;
    }
    let attempt = Attempt {
        card: card.id,
        number: args.attempt.unwrap_or(card.attempts),
    };
    if args.attempt.is_some() && !(1..=card.attempts).contains(&attempt.number) {
        return Err(Error::invalid(format!(
            "card {} has had {}",
            card.id,
            count(card.attempts, "attempt")
        ))
        .at("--attempt"));
    }
    let (route, mut offset) = (card_route(&card.id.to_string(), "/log"), 0);
    if card.attempts == 0 {
        say(format!("card {} has not run yet", card.id));
        return Ok(());
    }
    loop {
        let piece: LogPiece = client.get(
            &route,
            json!({ "attempt": attempt.number, "offset": offset, "raw": args.raw }),
        )?;
        match context.json {
            true => {
                print_json(piece.text.split_inclusive('\n').map(
                    |text| json!({ "card": card.id, "attempt": attempt.number, "text": text }),
                ))
            }
            false => write_content(&piece.bytes()),
        }
        let is_at_end = std::mem::replace(&mut offset, piece.next) == piece.next;
        if !piece.more || (is_at_end && !args.follow) {
            if !piece.found {
                say(format!(
                    "attempt {} of card {} has no log: no process ran for it, it is past its retention, or another server has it",
                    attempt.number, card.id
                ));
            }
            return Ok(());
        }
        if is_at_end {
            std::thread::sleep(POLL);
        }
    }
}
