use std::process::ExitCode;

use relevo_core::Result;
use serde_json::json;

use super::context::{Context, pin_period};
use super::steer;
use crate::api::{Retried, RetryFilter};
use crate::output::{count, one_line, print, print_json, say};

#[derive(clap::Args)]
#[command(after_help = "After an outage: relevo retry --since 2h --text 'connection refused' --dry-run")]
pub struct Args {
    /// The card's id or key
    #[arg(value_name = "ID", conflicts_with = "RetryFilter")]
    card: Option<String>,
    #[command(flatten)]
    filter: RetryFilter,
}

pub fn run(context: &Context, Args { card, mut filter }: Args) -> Result<ExitCode> {
    if let Some(card) = card {
        return steer::send(context, &card, "/retry", None).map(|()| ExitCode::SUCCESS);
    }
    pin_period(&mut filter.since, &mut filter.until)?;
    let cards: Vec<Retried> = context.client()?.post("/v1/retries", json!(filter))?;
    let refusals = cards.iter().filter(|card| card.refused.is_some()).count();
    if context.json {
        print_json(&cards);
    } else {
        for Retried { id, title, refused } in &cards {
            print(one_line(&format!(
                "card {id} ({title}){}",
                refused.as_ref().map(|why| format!(" is not retried: {why}")).unwrap_or_default()
            )));
        }
        say(format!(
            "{} {}",
            if filter.dry_run { "would retry" } else { "retried" },
            count(cards.len() - refusals, "card")
        ));
    }
    Ok(ExitCode::from(if refusals == 0 { 0 } else { 3 }))
}
