use relevo_core::{Result, Seq};
use relevo_projections::AuditPage;

use super::context::{Context, POLL, pin_period};
use crate::output::{event_table, print_json, say};
use relevo_protocol::client::Client;
use relevo_protocol::past::{EventFilter, EventQuery};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Keep printing new events
    #[arg(short, long)]
    follow: bool,
    /// At most this many, oldest first
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Only those after this sequence number
    #[arg(long, value_name = "SEQ", default_value = "0")]
    after: Seq,
    #[command(flatten)]
    filter: EventFilter,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let (client, limit, mut shown) = (context.client()?, args.limit.unwrap_or(usize::MAX), 0);
    let mut query = EventQuery {
        filter: pinned(context, &client, args.filter)?,
        after: args.after,
        ..EventQuery::default()
    };
    loop {
        let AuditPage {
            mut events,
            next,
            more,
            ..
        } = client.get("/v1/events", &query)?;
        events.truncate(limit - shown);
        if context.json {
            print_json(&events)
        } else {
            event_table(&events, shown == 0).print()
        }
        (shown, query.after) = (shown + events.len(), next);
        if shown == limit || !(more || args.follow) {
            break;
        }
        if !more {
            std::thread::sleep(POLL);
        }
    }
    if shown == 0 && !context.json {
        say("no events");
    }
    Ok(())
}

/// With its times and its path as they are meant here and now, so that they do not move between pages.
pub fn pinned(context: &Context, client: &Client, mut filter: EventFilter) -> Result<EventFilter> {
    pin_period(&mut filter.since, &mut filter.until)?;
    filter.file = filter
        .file
        .map(|path| context.recorded_path(&client.workspace, &path));
    Ok(filter)
}
