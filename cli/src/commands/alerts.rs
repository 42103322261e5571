//! `relevo alerts` and `relevo ack`.

use relevo_core::Result;
use relevo_core::internal::Condition;
use serde_json::json;

use super::context::Context;
use crate::output::{Table, count, local_time, print_json, say};

/// The arguments of `relevo ack`.
#[derive(clap::Args)]
pub struct Ack {
    /// Its key, from `relevo alerts` [default: every open alert]
    key: Option<String>,
}

/// Lists the open alerts.
pub fn list(context: &Context) -> Result<()> {
    let open: Vec<Condition> = context.client()?.get("/v1/alerts", ())?;
    if context.wants_json() {
        print_json(open);
    } else if open.is_empty() {
        say("no alerts");
    } else {
        print_table(open);
    }
    Ok(())
}

fn print_table(alerts: Vec<Condition>) {
    let mut table = Table::new(&["SINCE", "SEEN", "KEY", "WHAT", "NEXT"], 2);
    for alert in alerts {
        let seen = if alert.acknowledged { "yes" } else { "no" };
        table.row([
            local_time(alert.since),
            seen.to_owned(),
            alert.key,
            alert.reason.message,
            alert.reason.hint.unwrap_or_default(),
        ]);
    }
    table.print();
}

/// Acknowledges one alert, or all that are open.
pub fn acknowledge(context: &Context, args: &Ack) -> Result<()> {
    let client = context.client()?;
    let keys: Vec<String> = client.post("/v1/alerts/ack", json!({ "key": args.key }))?;
    context.show(json!({ "acknowledged": keys }), |_| {
        say(format!("acknowledged {}", count(keys.len(), "alert")));
    });
    Ok(())
}
