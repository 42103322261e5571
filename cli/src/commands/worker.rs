//! `relevo worker`: offers this machine to the servers of a board, until it is stopped.

use std::num::NonZeroUsize;

use relevo_core::internal::{SERVER_TAG, Worker};
use relevo_core::{Error, Result, Span};
use relevo_host::offered_harnesses;
use relevo_host::worker::{self, Site};

use super::context::Context;
use super::signals::stop_requests;

/// A keeper needs a few seconds of the lease in which to end an attempt.
const SHORTEST_LEASE: Span = Span::from_secs(10);

/// The arguments of `relevo worker`.
#[derive(clap::Args)]
pub struct Args {
    /// A tag that it has; it gets only cards whose `needs` are among them (repeatable)
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Leave the cards that need no tag to others
    #[arg(long, requires = "tags")]
    only_tagged: bool,
    /// A harness that it runs agents on (repeatable) [default: those of `harness` in its settings
    /// that are installed]
    #[arg(long = "harness", value_name = "NAME")]
    harnesses: Vec<String>,
    /// Attempts at once [default: `concurrency` in its settings, or 8]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    slots: Option<NonZeroUsize>,
    /// Tells it from other workers with the same token
    #[arg(long)]
    name: Option<String>,
    /// It ends an attempt, and the server gives that to another, if the two are out of touch for
    /// this long
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    lease: Span,
}

/// Works until a signal comes.
pub fn run(context: &Context, args: Args) -> Result<()> {
    check_arguments(context, &args)?;
    let client = context.waiting_client()?;
    let harnesses = offered_harnesses::choose(&client.workspace, &args.harnesses)
        .map_err(|error| error.at("--harness"))?;
    let concurrency = client.workspace.settings.current().concurrency;
    let slots = args.slots.unwrap_or(concurrency);
    let offer = Worker {
        tags: args.tags,
        only_tagged: args.only_tagged,
        harnesses,
        slots: u32::try_from(slots.get()).unwrap_or(u32::MAX),
        ..Worker::default()
    };
    let site = Site::open(client, args.name)?;
    worker::work(&site, &offer, args.lease, &stop_requests()?)
}

fn check_arguments(context: &Context, args: &Args) -> Result<()> {
    if context.servers.urls.is_empty() {
        return Err(Error::invalid("a worker needs a server")
            .with_hint("relevo worker --server https://HOST:PORT"));
    }
    if args.lease < SHORTEST_LEASE {
        let message = format!("a worker's lease is at least {SHORTEST_LEASE}");
        return Err(Error::invalid(message).at("--lease"));
    }
    if args.tags.iter().any(|tag| tag == SERVER_TAG) {
        return Err(Error::invalid("only the server has the tag `server`").at("--tag"));
    }
    Ok(())
}
