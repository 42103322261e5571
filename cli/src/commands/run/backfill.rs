//! `relevo run FLOW --from DATE`: a run for each day that was missed.

use std::process::ExitCode;

use relevo_core::Result;
use relevo_protocol::client::{Client, route};
use relevo_protocol::flows::{BackfilledDay, NewBackfill};
use serde_json::json;

use super::session::{Limits, work_on};
use crate::commands::context::Context;
use crate::commands::signals::stop_requests;
use crate::exit;
use crate::output::{one_line, print, say};

/// Starts the runs. With `limits` it also works them, and exits 1 if any day is not done.
pub fn backfill(
    context: &Context,
    client: &Client,
    flow: &str,
    request: NewBackfill,
    limits: Option<Limits>,
) -> Result<ExitCode> {
    let days: Vec<BackfilledDay> =
        client.post(&route("flows", flow, "/backfills"), json!(request))?;
    if days.is_empty() {
        say("its schedule names no day in that range");
    }
    for day in &days {
        context.show(day, |day| print(one_line(&describe(day))));
    }

    let mut status = exit::success_if(days.iter().all(|day| day.error.is_none()));
    let Some(limits) = limits else {
        return Ok(status);
    };
    let stops = stop_requests()?;
    for day in days.iter().filter(|day| day.run.is_some()) {
        let outcome = work_on(
            context,
            client,
            Limits {
                within: day.run,
                ..limits
            },
            &stops,
        )?;
        if outcome == ExitCode::from(exit::FAILED) {
            status = outcome;
        } else if outcome != ExitCode::SUCCESS {
            // A signal has stopped it.
            return Ok(outcome);
        }
    }
    Ok(status)
}

fn describe(day: &BackfilledDay) -> String {
    let standing = match (&day.error, day.run) {
        (Some(error), _) => format!("cannot run: {error}"),
        (None, Some(run)) if day.had_run => format!("has card {run} already"),
        (None, Some(run)) => format!("card {run}"),
        (None, None) => "would run".to_owned(),
    };
    format!("{}  {standing}", day.date)
}
