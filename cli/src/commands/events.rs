//! `relevo events`: the audit trail, printed a page at a time so that a long one takes no memory.

use relevo_core::{Result, Seq};
use relevo_projections::AuditPage;
use relevo_protocol::client::Client;
use relevo_protocol::past::{EventFilter, EventQuery};

use super::arguments::pin_period;
use super::context::{Context, POLL};
use crate::output::{event_table, print_json, say};

/// The arguments of `relevo events`.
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

/// Prints the events that pass the filter.
pub fn run(context: &Context, args: Args) -> Result<()> {
    let client = context.client()?;
    let limit = args.limit.unwrap_or(usize::MAX);
    let mut query = EventQuery {
        filter: pinned(context, &client, args.filter)?,
        after: args.after,
        ..EventQuery::default()
    };
    let mut shown = 0;
    loop {
        let mut page: AuditPage = client.get("/v1/events", &query)?;
        page.events.truncate(limit - shown);
        if context.wants_json() {
            print_json(&page.events);
        } else {
            event_table(&page.events).print_page(shown);
        }
        shown += page.events.len();
        query.after = page.next;
        if shown == limit {
            break;
        }
        if !page.more {
            if !args.follow {
                break;
            }
            std::thread::sleep(POLL);
        }
    }
    if shown == 0 && !context.wants_json() {
        say("no events");
    }
    Ok(())
}

/// The filter with its times and its path as they are meant here and now.
pub fn pinned(context: &Context, client: &Client, mut filter: EventFilter) -> Result<EventFilter> {
    pin_period(&mut filter.since, &mut filter.until)?;
    if let Some(path) = &mut filter.file {
        *path = context.recorded_path(&client.workspace, path);
    }
    Ok(filter)
}
