use std::num::NonZeroUsize;

use relevo_core::internal::{SERVER_TAG, Worker};
use relevo_core::{Error, Result, Span};
use relevo_harness::{Style, anchored};

use super::Context;
use super::signals::stop_requests;
use relevo_host::worker::{self, Site};

/// Its keeper needs a few seconds of it to end an attempt.
const SHORTEST_LEASE: Span = Span::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// A tag that it has; it gets only cards whose `needs` are among them (repeatable)
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Leave the cards that need no tag to others
    #[arg(long, requires = "tags")]
    only_tagged: bool,
    /// A harness that it runs agents on (repeatable) [default: those of `harness` in its settings that are installed]
    #[arg(long = "harness", value_name = "NAME")]
    harnesses: Vec<String>,
    /// Attempts at once [default: `concurrency` in its settings, or 8]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    slots: Option<NonZeroUsize>,
    /// Tells it from other workers with the same token
    #[arg(long)]
    name: Option<String>,
    /// It ends an attempt, and the server gives that to another, if the two are out of touch for this long
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    lease: Span,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    if context.servers.urls.is_empty() {
        return Err(Error::invalid("a worker needs a server")
            .with_hint("relevo worker --server https://HOST:PORT"));
    }
    if args.lease < SHORTEST_LEASE {
        return Err(
            Error::invalid(format!("a worker's lease is at least {SHORTEST_LEASE}")).at("--lease"),
        );
    }
    if args.tags.iter().any(|tag| tag == SERVER_TAG) {
        return Err(Error::invalid("only the server has the tag `server`").at("--tag"));
    }
    let client = context.waiting_client()?;
    let (root, settings) = (&client.workspace.root, client.workspace.settings.current());
    let is_installed = |name: &&String| {
        settings.harness_named(name).is_ok_and(|harness| {
            harness.kind().style() == Style::BareModel
                || which::which(&anchored(root, &harness.command)[0]).is_ok()
        })
    };
    let installed = settings
        .harness
        .iter()
        .filter(is_installed)
        .filter(|_| args.harnesses.is_empty());
    let harnesses: Vec<_> = installed
        .chain(&args.harnesses)
        .map(|name| settings.harness_spelled_right(name))
        .collect();
    harnesses.iter().try_for_each(|name| {
        settings
            .harness_named(name)
            .map(drop)
            .map_err(|error| error.at("--harness"))
    })?;
    let slots = args
        .slots
        .unwrap_or(settings.concurrency)
        .get()
        .try_into()
        .unwrap_or(u32::MAX);
    let offer = Worker {
        tags: args.tags,
        only_tagged: args.only_tagged,
        harnesses,
        slots,
        ..Worker::default()
    };
    let site = Site::open(client, args.name)?;
    worker::work(&site, &offer, args.lease, &stop_requests()?)
}
