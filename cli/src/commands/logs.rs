use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use relevo_core::internal::{Attempt, HarnessKind};
use relevo_core::{Card, CardState, Error, Result};
use relevo_runner::{AttemptFolder, Said, Transcript};
use serde_json::json;

use super::Context;
use super::context::POLL;
use crate::api::card_route;
use crate::output::{count, print_json, say, write_content};

const LONGEST_LINE: u64 = 32 << 20;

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
    let attempt = Attempt { card: card.id, number: args.attempt.unwrap_or(card.attempts) };
    if args.attempt.is_some() && !(1..=card.attempts).contains(&attempt.number) {
        return Err(
            Error::invalid(format!("card {} has had {}", card.id, count(card.attempts, "attempt"))).at("--attempt")
        );
    }
    let folder = AttemptFolder::new(&client.workspace.store, attempt);
    let (path, mut log, mut transcript) = (folder.log(), None, None);
    loop {
        log = log.or_else(|| File::open(&path).ok().map(BufReader::new));
        transcript = transcript.or_else(|| {
            folder.harness_kind().filter(|&kind| kind != HarnessKind::Command && !args.raw).map(Transcript::new)
        });
        log.iter_mut()
            .try_for_each(|log| copy_lines(log, attempt, context.json, &mut transcript))
            .map_err(|error| Error::io("read", &path, error))?;
        if !(args.follow && card.state == CardState::Running && card.attempts == attempt.number) {
            break;
        }
        std::thread::sleep(POLL);
        card = look()?;
    }
    match log {
        None if card.attempts == 0 => say(format!("card {} has not run yet", card.id)),
        None => say(format!(
            "attempt {} of card {} has no log: the engine ran no process for it, or it was past its retention",
            attempt.number, card.id
        )),
        Some(_) => {}
    }
    Ok(())
}

fn copy_lines(
    log: &mut impl BufRead,
    attempt: Attempt,
    json: bool,
    transcript: &mut Option<Transcript>,
) -> std::io::Result<()> {
    let mut line = Vec::new();
    while log.take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        if let Some(transcript) = transcript {
            line = transcript
                .read(&String::from_utf8_lossy(&line))
                .iter()
                .map(Said::to_string)
                .collect::<String>()
                .into_bytes();
        }
        let text = String::from_utf8_lossy(&line);
        if json && !text.is_empty() {
            print_json([json!({ "card": attempt.card, "attempt": attempt.number, "text": text })]);
        } else {
            write_content(&line);
        }
        line.clear();
    }
    Ok(())
}
