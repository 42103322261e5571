use std::collections::BTreeMap;
use std::process::ExitCode;

use relevo_core::{Result, Time};
use relevo_definitions::times::{Toward, parse_time};
use serde_json::json;

use super::{Context, exit_status};
use crate::output::{Table, local_time, print_json, report};
use relevo_protocol::flows::FlowView;

#[derive(clap::Args)]
pub struct Args {
    /// How many firings to show of each
    #[arg(long, value_name = "N", default_value = "1")]
    next: u16,
    /// Count them from this time [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let mut all_load = true;
    let from = args.from.as_deref().map_or(Ok(Time::now()), |text| {
        parse_time(text, Toward::Future).map_err(|error| error.at("--from"))
    })?;
    let client = context.client()?;
    let mut records: BTreeMap<_, _> = client
        .get::<Vec<FlowView>>("/v1/flows", ())?
        .into_iter()
        .map(|view| (view.name.clone(), view))
        .collect();
    let mut table = Table::new(&["FLOW", "SCHEDULE", "NEXT", "LAST RUN", "LAST SUCCESS"], 2);
    for entry in client.workspace.flows.entries() {
        let Ok(flow) = entry
            .parsed
            .as_ref()
            .inspect_err(|error| report(error, context.json))
        else {
            all_load = false;
            continue;
        };
        let Some(cron) = &flow.schedule else { continue };
        let next: Vec<_> = cron
            .after(from, flow.zone())
            .take(if flow.disabled { 0 } else { args.next.into() })
            .collect();
        let FlowView {
            last_run,
            last_card,
            last_state,
            last_success,
            paused,
            ..
        } = records.remove(&flow.name).unwrap_or_default();
        if context.json {
            print_json([
                json!({ "flow": flow.name, "name": flow.name, "file": flow.file, "schedule": cron.text, "timezone": flow.zone().name(), "next": next,
                "last_run": last_run, "last_card": last_card, "last_state": last_state, "last_success": last_success, "paused": paused }),
            ]);
        } else {
            let next = next
                .into_iter()
                .map(local_time)
                .chain(paused.then(|| "(paused)".to_owned()))
                .collect::<Vec<_>>()
                .join(", ");
            let last = last_run
                .zip(last_state)
                .map(|(time, state)| format!("{} {state}", local_time(time)))
                .unwrap_or_default();
            table.row([
                flow.name.clone(),
                format!("{} {}", cron.text, flow.zone()),
                next,
                last,
                last_success.map(local_time).unwrap_or_default(),
            ]);
        }
    }
    table.print();
    Ok(exit_status(all_load))
}
