//! `relevo retry`: runs one ended card again, or all that match a filter.
//!
//! A run keeps the fields that it started with. If its flow has changed since, `--current` takes
//! the changes, and without that flag the person is told that they are not taken.

use std::process::ExitCode;

use relevo_core::{Error, Result};
use relevo_host::current_flow::{ChangedStep, changed_steps};
use relevo_protocol::cards::{Retried, RetryFilter};
use relevo_protocol::client::Client;
use serde_json::json;

use super::arguments::pin_period;
use super::context::Context;
use super::steer;
use crate::exit;
use crate::output::{count, one_line, print, print_json, say};

/// How many steps are compared with their flow when that is only for a warning.
const MOST_COMPARED: usize = 20;

/// The arguments of `relevo retry`.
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

/// Exits 3 if a card's retry is refused.
pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let Some(card) = args.card else {
        return retry_matching(context, args.filter);
    };
    if args.filter != RetryFilter::default() {
        return Err(Error::invalid("`retry` takes an ID or filters, not both")
            .with_hint("--dry-run is for filters"));
    }
    let client = context.client()?;
    if args.current {
        take_flow_changes(&client, &card)?;
    } else {
        warn_of_flow_changes(&client, &card);
    }
    steer::send(context, &card, "/retry", None)?;
    Ok(ExitCode::SUCCESS)
}

fn take_flow_changes(client: &Client, card: &str) -> Result<()> {
    for step in changed_steps(client, card, usize::MAX)? {
        step.apply(client)?;
        let names = changed_names(&step);
        say(format!("{} takes {names} from the flow", name_of(&step)));
    }
    Ok(())
}

fn warn_of_flow_changes(client: &Client, card: &str) {
    // The retry does not need the flow's file, which may be broken or gone.
    let Ok(steps) = changed_steps(client, card, MOST_COMPARED) else {
        return;
    };
    for step in steps {
        say(format!(
            "warning: {} keeps the {} that its run started with; `retry --current` takes the flow's",
            name_of(&step),
            changed_names(&step)
        ));
    }
}

fn name_of(step: &ChangedStep) -> String {
    let card = &step.card;
    one_line(&format!("card {} ({})", card.id, card.fields.title))
}

fn changed_names(step: &ChangedStep) -> String {
    let names = step.changes.keys();
    let quoted: Vec<_> = names.map(|name| format!("`{name}`")).collect();
    quoted.join(", ")
}

fn retry_matching(context: &Context, mut filter: RetryFilter) -> Result<ExitCode> {
    pin_period(&mut filter.since, &mut filter.until)?;
    let cards: Vec<Retried> = context.client()?.post("/v1/retries", json!(filter))?;
    let refusals = cards.iter().filter(|card| card.refused.is_some()).count();
    if context.wants_json() {
        print_json(&cards);
    } else {
        for card in &cards {
            print_retried(card);
        }
        let verb = if filter.dry_run {
            "would retry"
        } else {
            "retried"
        };
        say(format!("{verb} {}", count(cards.len() - refusals, "card")));
    }
    if refusals > 0 {
        return Ok(exit::REFUSED.into());
    }
    Ok(ExitCode::SUCCESS)
}

fn print_retried(card: &Retried) {
    let mut line = format!("card {} ({})", card.id, card.title);
    if let Some(why) = &card.refused {
        line += &format!(" is not retried: {why}");
    }
    print(one_line(&line));
}
