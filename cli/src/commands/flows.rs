//! `relevo flows`: lists the flows, or draws a sample run of each.

use std::process::ExitCode;

use relevo_core::{CardSpec, Result};
use relevo_definitions::workspace::Workspace;
use relevo_host::runs::sample;
use relevo_protocol::flows::FlowView;
use serde_json::json;

use super::context::Context;
use crate::exit;
use crate::output::{Flowchart, Table, print, report, say};

/// The arguments of `relevo flows`.
#[derive(clap::Args)]
pub struct Args {
    /// Only this flow
    flow: Option<String>,
    /// Print the steps as a Mermaid flowchart
    #[arg(long)]
    graph: bool,
}

/// Exits 1 if one of the flows cannot run.
pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = context.client()?;
    if let Some(name) = &args.flow {
        // For its error, which suggests a name if this one is misspelt.
        client.workspace.flows.get(name)?;
    }
    let flows: Vec<FlowView> = client.get("/v1/flows", ())?;
    let mut table = Table::new(&["NAME", "STEPS", "TRIGGER", "FILE", "DESCRIPTION"], 2);
    let mut chart = Flowchart::new();
    let mut all_load = true;
    for (index, flow) in flows.iter().enumerate() {
        if args.flow.as_ref().is_some_and(|name| *name != flow.name) {
            continue;
        }
        if let Some(error) = &flow.error {
            report(error, context.form);
            all_load = false;
        } else if args.graph {
            let card = sample_run(&client.workspace, &flow.name)?;
            chart.draw(&card, &format!("f{index}"));
        } else {
            context.show(flow, |flow| table.row(row(flow)));
        }
    }
    if args.graph {
        let mermaid = chart.finish();
        context.show(json!({ "mermaid": mermaid }), |_| print(&mermaid));
    } else {
        table.print();
    }
    if flows.is_empty() {
        say("no flows; each is one Markdown file in flows/");
    }
    Ok(exit::success_if(all_load))
}

fn sample_run(workspace: &Workspace, name: &str) -> Result<CardSpec> {
    let flow = workspace.flows.get(name)?;
    let exists = |path: &str| relevo_runner::exists(&workspace.root, path);
    sample(workspace, &flow, &exists)
}

fn row(flow: &FlowView) -> [String; 5] {
    let triggers = [&flow.schedule, &flow.watch, &flow.tasks];
    let mut triggers: Vec<_> = triggers.into_iter().flatten().map(String::as_str).collect();
    if !flow.enabled {
        triggers.push("(off)");
    }
    [
        flow.name.clone(),
        flow.steps.len().to_string(),
        triggers.join(" "),
        flow.file.clone(),
        flow.description.clone(),
    ]
}
