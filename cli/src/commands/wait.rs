//! `relevo wait`: asks after a card until it has ended, or cannot go on without a person.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use relevo_core::{CardState, Code, Result, Span, Why};
use relevo_protocol::client::card_route;

use super::context::{Context, POLL};
use crate::exit;
use crate::output::{explanation, say};

/// The arguments of `relevo wait`.
#[derive(clap::Args)]
pub struct Args {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// Give up, and exit 1, after this long
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

/// Exits 0 only if the card is done.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = context.waiting_client()?;
    let route = card_route(&args.card, "/why");
    let timeout = args.timeout.map_or(Duration::MAX, Duration::from);
    let start = Instant::now();
    let mut has_warned = false;
    loop {
        let why: Why = client.get(&route, ())?;
        if is_at_rest(&why) || start.elapsed() >= timeout {
            context.show(&why, |why| say(explanation(why)));
            return Ok(exit::success_if(why.state == CardState::Done));
        }
        let root_cause = why.chain.last().unwrap_or(&why);
        if has_code(root_cause, Code::NoServer) && !has_warned {
            say("waiting, but no engine is running; start `relevo run` or `relevo serve`");
            has_warned = true;
        }
        std::thread::sleep(POLL);
    }
}

/// Whether the card has ended, is blocked, or is stuck behind one that failed.
fn is_at_rest(why: &Why) -> bool {
    let is_stuck = has_code(why, Code::DependencyFailed);
    why.state.has_ended() || why.state == CardState::Blocked || is_stuck
}

fn has_code(why: &Why, code: Code) -> bool {
    let reason = why.reason.as_ref();
    reason.is_some_and(|reason| reason.code == code)
}
