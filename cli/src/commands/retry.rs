use std::process::ExitCode;

use axum::http::Method;
use relevo_core::{Card, Error, Result};
use serde_json::json;

use super::context::{Context, pin_period};
use super::current::{flow_changes, unfinished_steps};
use super::steer;
use crate::output::{count, one_line, print, print_json, say};
use relevo_protocol::cards::{Retried, RetryFilter};
use relevo_protocol::client::card_route;

#[derive(clap::Args)]
pub struct Args {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: Option<String>,
    /// First give the unfinished steps their fields as the flow file has them now
    #[arg(long, requires = "card")]
    current: bool,
    #[command(flatten)]
    filter: RetryFilter,
}

pub fn run(
    context: &Context,
    Args {
        card,
        current,
        mut filter,
    }: Args,
) -> Result<ExitCode> {
    if let Some(card) = card {
        if filter != RetryFilter::default() {
            return Err(Error::invalid("`retry` takes an ID or filters, not both")
                .with_hint("--dry-run is for filters"));
        }
        return retry_one(context, &card, current).map(|()| ExitCode::SUCCESS);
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
                refused
                    .as_ref()
                    .map(|why| format!(" is not retried: {why}"))
                    .unwrap_or_default()
            )));
        }
        say(format!(
            "{} {}",
            if filter.dry_run {
                "would retry"
            } else {
                "retried"
            },
            count(cards.len() - refusals, "card")
        ));
    }
    Ok(ExitCode::from(if refusals == 0 { 0 } else { 3 }))
}

fn retry_one(context: &Context, card: &str, current: bool) -> Result<()> {
    const MOST_COMPARED: usize = 20;

    let client = &context.client()?;
    let changed = |most: usize| -> Result<Vec<_>> {
        let steps = unfinished_steps(client, client.get(&card_route(card, ""), ())?)?
            .into_iter()
            .take(most);
        let changes = steps.map(|step| Ok((flow_changes(client, &step)?, step)));
        changes
            .filter(|found| !found.as_ref().is_ok_and(|(changes, _)| changes.is_empty()))
            .collect()
    };
    // Without --current the flow's file is not needed, and may be broken or gone.
    for (changes, step) in if current {
        changed(usize::MAX)?
    } else {
        changed(MOST_COMPARED).unwrap_or_default()
    } {
        let names = changes
            .keys()
            .map(|name| format!("`{name}`"))
            .collect::<Vec<_>>()
            .join(", ");
        let which = one_line(&format!("card {} ({})", step.id, step.fields.title));
        if current {
            client.send::<Card>(
                Method::PATCH,
                &card_route(&step.id.to_string(), ""),
                (),
                json!(changes).to_string().into(),
            )?;
            say(format!("{which} takes {names} from the flow"));
        } else {
            say(format!(
                "warning: {which} keeps the {names} that its run started with; `retry --current` takes the flow's"
            ));
        }
    }
    steer::send(context, card, "/retry", None)
}
