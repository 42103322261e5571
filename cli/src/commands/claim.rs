//! `relevo claim`: an outside worker takes cards from a queue. It prints JSON, for that worker.

use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use relevo_core::{Result, Span};
use serde_json::{Value, json};

use super::context::{Context, POLL};
use crate::exit;
use crate::output::{print_json, say};

/// The arguments of `relevo claim`.
#[derive(clap::Args)]
pub struct Args {
    /// The queue to take from
    #[arg(long, default_value = "default")]
    queue: String,
    /// Your name in the audit trail [default: your user name]
    #[arg(long, value_name = "NAME")]
    worker: Option<String>,
    /// A tag that you have, for cards with `needs` (repeatable)
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// The card is rescued if this long passes without a heartbeat or a milestone
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    lease: Span,
    /// Take up to this many; one line each
    #[arg(long, value_name = "N", default_value = "1")]
    count: NonZeroUsize,
    /// Wait this long for a card before exiting with status 4
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    wait: Span,
}

/// Asks until it gets a card, or until `--wait` has passed.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = context.client()?;
    let start = Instant::now();
    let request = json!({
        "queue": args.queue,
        "worker": args.worker,
        "tags": args.tags,
        "lease": args.lease,
        "count": args.count,
    });
    loop {
        let claims: Vec<Value> = client.post("/v1/claims", request.clone())?;
        if !claims.is_empty() {
            print_json(claims);
            return Ok(ExitCode::SUCCESS);
        }
        if start.elapsed() >= Duration::from(args.wait) {
            say(format!("nothing to claim in queue `{}`", args.queue));
            return Ok(exit::NOTHING_TO_CLAIM.into());
        }
        std::thread::sleep(POLL);
    }
}
