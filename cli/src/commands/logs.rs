//! `relevo logs`: an attempt's output, fetched a piece at a time.

use relevo_core::internal::Attempt;
use relevo_core::{Card, Error, Result};
use relevo_protocol::cards::LogPiece;
use relevo_protocol::client::{Client, card_route};
use serde_json::json;

use super::context::{Context, POLL};
use crate::output::{count, print_json, say, write_content};

/// The arguments of `relevo logs`.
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

/// Prints the log. With `--follow`, it first waits for the card to start.
pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = context.client()?;
    let route = card_route(&args.card, "");
    let mut card: Card = client.get(&route, ())?;
    while args.follow && card.attempts == 0 && !card.state.has_ended() {
        std::thread::sleep(POLL);
        card = client.get(&route, ())?;
    }
    if let Some(number) = args.attempt
        && !(1..=card.attempts).contains(&number)
    {
        let attempts = count(card.attempts, "attempt");
        let message = format!("card {} has had {attempts}", card.id);
        return Err(Error::invalid(message).at("--attempt"));
    }
    if card.attempts == 0 {
        say(format!("card {} has not run yet", card.id));
        return Ok(());
    }
    let attempt = Attempt {
        card: card.id,
        number: args.attempt.unwrap_or(card.attempts),
    };
    print_log(context, &client, attempt, args)
}

fn print_log(context: &Context, client: &Client, attempt: Attempt, args: &Args) -> Result<()> {
    let route = card_route(&attempt.card.to_string(), "/log");
    let mut offset = 0;
    loop {
        let query = json!({ "attempt": attempt.number, "offset": offset, "raw": args.raw });
        let piece: LogPiece = client.get(&route, query)?;
        print_piece(context, attempt, &piece);
        let has_caught_up = piece.next == offset;
        offset = piece.next;
        if !piece.more || (has_caught_up && !args.follow) {
            if !piece.found {
                say(format!(
                    "attempt {} of card {} has no log: no process ran for it, it is past its \
                     retention, or another server has it",
                    attempt.number, attempt.card
                ));
            }
            return Ok(());
        }
        if has_caught_up {
            std::thread::sleep(POLL);
        }
    }
}

fn print_piece(context: &Context, attempt: Attempt, piece: &LogPiece) {
    if context.wants_json() {
        let as_json =
            |line: &str| json!({ "card": attempt.card, "attempt": attempt.number, "text": line });
        print_json(piece.text.split_inclusive('\n').map(as_json));
    } else {
        write_content(&piece.bytes());
    }
}
