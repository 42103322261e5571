use std::process::ExitCode;
use std::time::{Duration, Instant};

use relevo_core::{CardState, Code, Result, Span, Why};

use super::context::POLL;
use super::why::in_words;
use super::{Context, exit_status};
use crate::output::say;
use relevo_protocol::client::card_route;

#[derive(clap::Args)]
pub struct Args {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// Give up, and exit 1, after this long
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = context.waiting_client()?;
    let start = Instant::now();
    let mut warned = false;
    loop {
        let why: Why = client.get(&card_route(&args.card, "/why"), ())?;
        let stuck = why
            .reason
            .as_ref()
            .is_some_and(|reason| reason.code == Code::DependencyFailed);
        if why.state.has_ended()
            || why.state == CardState::Blocked
            || stuck
            || args
                .timeout
                .is_some_and(|limit| start.elapsed() >= Duration::from(limit))
        {
            let done = why.state == CardState::Done;
            context.show(why, |why| say(in_words(&why)));
            return Ok(exit_status(done));
        }
        let root = why.chain.last().unwrap_or(&why);
        if root
            .reason
            .as_ref()
            .is_some_and(|reason| reason.code == Code::NoServer)
            && !std::mem::replace(&mut warned, true)
        {
            say("waiting, but no engine is running; start `relevo run` or `relevo serve`");
        }
        std::thread::sleep(POLL);
    }
}
