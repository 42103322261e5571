//! The arguments of `relevo run`, and starting a flow if they name one.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use relevo_core::{Card, Result, Time};
use relevo_definitions::fields::assignment;
use relevo_definitions::times::{Toward, parse_time};
use relevo_protocol::client::{Client, route};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::backfill::backfill;
use super::session::{Limits, work_on};
use crate::commands::context::{Context, require_good_settings};
use crate::commands::signals::stop_requests;
use crate::output::{plan_table, print, say};
use relevo_protocol::flows::NewBackfill;

/// The arguments of `relevo run`.
#[derive(clap::Args, Default)]
pub struct Args {
    /// The flow to start
    flow: Option<String>,
    /// A param of the flow; `item` stands for a watched file (repeatable)
    #[arg(short, long = "param", value_name = "NAME=VALUE", requires = "flow")]
    params: Vec<String>,
    /// The date of the run [default: today]
    #[arg(long = "for", value_name = "DATE", requires = "flow")]
    date: Option<String>,
    /// Run it for each day from this one on that its schedule names, and that has no good run
    #[arg(long, value_name = "DATE", requires = "flow", conflicts_with = "date")]
    from: Option<String>,
    /// The last of those days [default: today]
    #[arg(long, value_name = "DATE", requires = "from")]
    to: Option<String>,
    /// Only start the run, and print its id
    #[arg(long, requires = "flow")]
    detach: bool,
    /// Only check the flow, and show what would run
    #[arg(long, requires = "flow")]
    dry_run: bool,
    /// Processes at once [default: `concurrency` in the settings, or 8]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    slots: Option<NonZeroUsize>,
    /// Also wait for cards that are due before this time, and stop then at the latest
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
}

impl Args {
    fn params(&self) -> Result<BTreeMap<String, String>> {
        self.params
            .iter()
            .map(|pair| assignment(pair).map_err(|error| error.at("-p")))
            .collect()
    }

    fn until(&self) -> Result<Option<Time>> {
        let Some(text) = &self.until else {
            return Ok(None);
        };
        let time = parse_time(text, Toward::Future).map_err(|error| error.at("--until"))?;
        Ok(Some(time))
    }
}

/// Exits 1 if the work has not all gone well.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let mut limits = Limits {
        slots: args.slots.map(NonZeroUsize::get),
        until: args.until()?,
        within: None,
    };
    let client = if args.detach || args.dry_run {
        context.client()?
    } else {
        context.waiting_client()?
    };
    require_good_settings(&client.workspace)?;
    if let (Some(flow), Some(from)) = (&args.flow, &args.from) {
        let request = NewBackfill {
            from: from.clone(),
            to: args.to.clone(),
            params: args.params()?,
            dry_run: args.dry_run,
        };
        let limits = (!args.detach && !args.dry_run).then_some(limits);
        return backfill(context, &client, flow, request, limits);
    }
    if let Some(flow) = &args.flow {
        if args.dry_run {
            let plan = post_run(&client, flow, "/plan", args)?;
            context.show(plan, |plan| plan_table(&plan).print());
            return Ok(ExitCode::SUCCESS);
        }
        let run: Card = post_run(&client, flow, "/runs", args)?;
        if args.detach {
            context.show(run, |run| print(run.id.to_string()));
            return Ok(ExitCode::SUCCESS);
        }
        limits.within = Some(run.id);
    }
    work_on(context, &client, limits, &stop_requests()?)
}

/// Posts the params and the date to a route under the flow.
fn post_run<T: DeserializeOwned>(
    client: &Client,
    flow: &str,
    rest: &str,
    args: &Args,
) -> Result<T> {
    warn_of_doubts(client, flow);
    let request = json!({ "params": args.params()?, "date": args.date });
    client.post(&route("flows", flow, rest), request)
}

fn warn_of_doubts(client: &Client, flow: &str) {
    // If the flow does not load, the request says why. On a server's board it need not be here.
    let Ok(flow) = client.workspace.flows.get(flow) else {
        return;
    };
    for doubt in &flow.doubts {
        let hint = doubt.hint().unwrap_or_default();
        say(format!("warning: {doubt}; {hint}"));
    }
}
