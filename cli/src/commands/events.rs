use relevo_core::{Result, Seq};
use relevo_definitions::times::{Toward, parse_time};
use relevo_projections::AuditPage;

use super::Context;
use super::context::POLL;
use crate::output::{event_table, print_json};

#[derive(clap::Args, Default, serde::Serialize)]
pub struct Args {
    /// Only this card's
    #[arg(long, value_name = "ID")]
    card: Option<String>,
    /// Only this actor's, like user:ana; or a whole sort's, like worker
    #[arg(long)]
    actor: Option<String>,
    /// Only this kind, like failed
    #[arg(long)]
    kind: Option<String>,
    /// From this time on; a duration means that long ago
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Before this time
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Keep printing new events
    #[arg(short, long)]
    #[serde(skip)]
    follow: bool,
    /// At most this many, oldest first
    #[arg(long, value_name = "N")]
    #[serde(skip)]
    limit: Option<usize>,
    #[arg(skip)]
    after: Seq,
}

pub fn run(context: &Context, mut args: Args) -> Result<()> {
    // Fixed here, in the caller's zone, so that `--since 1h` does not move between pages.
    for (flag, text) in [("--since", &mut args.since), ("--until", &mut args.until)] {
        *text = text
            .as_deref()
            .map(|text| parse_time(text, Toward::Past).map_err(|error| error.at(flag)))
            .transpose()?
            .map(|time| time.to_string());
    }
    let (client, limit, mut shown) = (context.client()?, args.limit.unwrap_or(usize::MAX), 0);
    loop {
        let AuditPage { mut events, next, more, .. } = client.get("/v1/events", &args)?;
        events.truncate(limit - shown);
        if context.json {
            print_json(&events)
        } else {
            event_table(&events, shown == 0).print()
        }
        (shown, args.after) = (shown + events.len(), next);
        if shown == limit || !(more || args.follow) {
            return Ok(());
        }
        if !more {
            std::thread::sleep(POLL);
        }
    }
}
