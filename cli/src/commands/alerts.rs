use relevo_core::Result;
use relevo_core::internal::Condition;
use serde_json::json;

use super::Context;
use crate::output::{Table, count, local_time, print_json, say};

#[derive(clap::Args)]
pub struct Ack {
    /// Its key, from `relevo alerts` [default: every open alert]
    key: Option<String>,
}

pub fn list(context: &Context) -> Result<()> {
    let open: Vec<Condition> = context.client()?.get("/v1/alerts", ())?;
    if context.json {
        print_json(open);
    } else if open.is_empty() {
        say("no alerts");
    } else {
        let mut table = Table::new(&["SINCE", "SEEN", "KEY", "WHAT", "NEXT"], 2);
        for Condition {
            since,
            acknowledged,
            key,
            reason,
            ..
        } in open
        {
            let seen = if acknowledged { "yes" } else { "no" }.to_owned();
            table.row([
                local_time(since),
                seen,
                key,
                reason.message,
                reason.hint.unwrap_or_default(),
            ]);
        }
        table.print();
    }
    Ok(())
}

pub fn acknowledge(context: &Context, args: &Ack) -> Result<()> {
    let keys: Vec<String> = context
        .client()?
        .post("/v1/alerts/ack", json!({ "key": args.key }))?;
    context.show(json!({ "acknowledged": keys }), |_| {
        say(format!("acknowledged {}", count(keys.len(), "alert")))
    });
    Ok(())
}
