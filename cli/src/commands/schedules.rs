//! `relevo schedules`: the next firings, which are worked out here from the flows' files, beside
//! the last runs, which the board knows.

use std::collections::BTreeMap;
use std::process::ExitCode;

use relevo_core::{Result, Time};
use relevo_definitions::flows::{Cron, Flow};
use relevo_definitions::times::{Toward, parse_time};
use relevo_protocol::flows::FlowView;
use serde_json::{Value, json};

use super::context::Context;
use crate::exit;
use crate::output::{Table, local_time, report};

/// The arguments of `relevo schedules`.
#[derive(clap::Args)]
pub struct Args {
    /// How many firings to show of each
    #[arg(long, value_name = "N", default_value = "1")]
    next: u16,
    /// Count them from this time [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
}

/// Exits 1 if a flow's file does not load, since it may have had a schedule.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let from = match &args.from {
        Some(text) => parse_time(text, Toward::Future).map_err(|error| error.at("--from"))?,
        None => Time::now(),
    };
    let client = context.client()?;
    let mut views = BTreeMap::new();
    for view in client.get::<Vec<FlowView>>("/v1/flows", ())? {
        views.insert(view.name.clone(), view);
    }
    let mut table = Table::new(&["FLOW", "SCHEDULE", "NEXT", "LAST RUN", "LAST SUCCESS"], 2);
    let mut all_load = true;
    for entry in client.workspace.flows.entries() {
        let flow = match &entry.parsed {
            Ok(flow) => flow,
            Err(error) => {
                report(error, context.form);
                all_load = false;
                continue;
            }
        };
        let Some(cron) = &flow.schedule else {
            continue;
        };
        let firings = if flow.disabled { 0 } else { args.next.into() };
        let schedule = Schedule {
            flow,
            cron,
            next: cron.after(from, flow.zone()).take(firings).collect(),
            view: views.remove(&flow.name).unwrap_or_default(),
        };
        context.show(schedule.json(), |_| table.row(schedule.row()));
    }
    table.print();
    Ok(exit::success_if(all_load))
}

struct Schedule<'a> {
    flow: &'a Flow,
    cron: &'a Cron,
    next: Vec<Time>,
    /// How the flow has fared on the board.
    view: FlowView,
}

impl Schedule<'_> {
    fn json(&self) -> Value {
        json!({
            "flow": self.flow.name,
            "name": self.flow.name,
            "file": self.flow.file,
            "schedule": self.cron.text,
            "timezone": self.flow.zone().name(),
            "next": self.next,
            "last_run": self.view.last_run,
            "last_card": self.view.last_card,
            "last_state": self.view.last_state,
            "last_success": self.view.last_success,
            "paused": self.view.paused,
        })
    }

    fn row(&self) -> [String; 5] {
        let mut next: Vec<_> = self.next.iter().copied().map(local_time).collect();
        if self.view.paused {
            next.push("(paused)".to_owned());
        }
        let last_run = match (self.view.last_run, self.view.last_state) {
            (Some(time), Some(state)) => format!("{} {state}", local_time(time)),
            _ => String::new(),
        };
        [
            self.flow.name.clone(),
            format!("{} {}", self.cron.text, self.flow.zone()),
            next.join(", "),
            last_run,
            self.view.last_success.map(local_time).unwrap_or_default(),
        ]
    }
}
