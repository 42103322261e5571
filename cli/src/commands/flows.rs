use std::process::ExitCode;

use relevo_core::{CardSpec, Result};
use relevo_host::runs::sample;
use relevo_runner::exists;
use serde_json::json;

use super::{Context, exit_status};
use crate::output::{Table, print, print_json, report, say};
use relevo_protocol::flows::FlowView;

#[derive(clap::Args)]
pub struct Args {
    /// Only this flow
    flow: Option<String>,
    /// Print the steps as a Mermaid flowchart
    #[arg(long)]
    graph: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let mut all_load = true;
    let client = context.client()?;
    let workspace = &client.workspace;
    args.flow
        .as_ref()
        .map(|name| workspace.flows.get(name))
        .transpose()?;
    let (mut table, mut chart) = (
        Table::new(&["NAME", "STEPS", "TRIGGER", "FILE", "DESCRIPTION"], 2),
        vec!["flowchart TD".to_owned()],
    );
    let flows: Vec<FlowView> = client.get("/v1/flows", ())?;
    for (at, flow) in flows
        .iter()
        .enumerate()
        .filter(|(_, flow)| args.flow.iter().all(|name| *name == flow.name))
    {
        if let Some(error) = &flow.error {
            report(error, context.json);
            all_load = false;
        } else if args.graph {
            let card = sample(workspace, &*workspace.flows.get(&flow.name)?, &|path| {
                exists(&workspace.root, path)
            })?;
            draw(&card, &format!("f{at}"), &mut chart);
        } else if context.json {
            print_json([flow]);
        } else {
            let triggers = [&flow.schedule, &flow.watch, &flow.tasks]
                .into_iter()
                .flatten()
                .map(String::as_str);
            let trigger = triggers
                .chain((!flow.enabled).then_some("(off)"))
                .collect::<Vec<_>>()
                .join(" ");
            let steps = flow.steps.len().to_string();
            table.row([
                flow.name.clone(),
                steps,
                trigger,
                flow.file.clone(),
                flow.description.clone(),
            ]);
        }
    }
    if args.graph {
        context.show(json!({ "mermaid": chart.join("\n") }), |_| {
            print(chart.join("\n"))
        })
    } else {
        table.print()
    }
    if flows.is_empty() {
        say("no flows; each is one Markdown file in flows/");
    }
    Ok(exit_status(all_load))
}

fn draw(card: &CardSpec, id: &str, chart: &mut Vec<String>) {
    let label = format!(
        "{} ({})",
        card.key
            .as_ref()
            .or(card.flow.as_ref())
            .unwrap_or(&card.title),
        doer(card)
    );
    let label: String = label
        .chars()
        .map(|c| {
            if c.is_alphanumeric() || " -_.:()/".contains(c) {
                c.to_string()
            } else {
                format!("#{};", c as u32)
            }
        })
        .collect();
    if card.steps.is_empty() || card.each.is_some() {
        return chart.push(format!("  {id}[\"{label}\"]"));
    }
    chart.push(format!("  subgraph {id}[\"{label}\"]"));
    card.steps
        .iter()
        .enumerate()
        .for_each(|(at, step)| draw(step, &format!("{id}s{at}"), chart));
    for (at, step) in card.steps.iter().enumerate() {
        let before = step.after.iter().filter_map(|name| {
            card.steps
                .iter()
                .position(|other| other.key == Some(name.to_string()))
        });
        chart.extend(before.map(|other| format!("  {id}s{other} --> {id}s{at}")));
    }
    chart.push("  end".to_owned());
}

fn doer(card: &CardSpec) -> String {
    match (&card.each, card.steps.first()) {
        (Some(each), Some(template)) => format!("{} for each {each}", doer(template)),
        _ => card.executor().to_string(),
    }
}

/// What a run would do, a line for each card.
pub fn print_plan(card: &CardSpec) {
    fn rows(card: &CardSpec, depth: usize, table: &mut Table) {
        let (name, worker) = (
            card.key.as_ref().unwrap_or(&card.title),
            card.steps
                .first()
                .filter(|_| card.each.is_some())
                .unwrap_or(card),
        );
        let after: Vec<_> = card.after.iter().map(ToString::to_string).collect();
        table.row([
            format!("{}{name}", "  ".repeat(depth)),
            doer(card),
            after.join(", "),
            worker.inputs.join(", "),
            worker.outputs.join(", "),
        ]);
        worker
            .steps
            .iter()
            .for_each(|step| rows(step, depth + 1, table));
    }
    let mut table = Table::new(&["STEP", "BY", "AFTER", "READS", "WRITES"], 1);
    rows(card, 0, &mut table);
    table.print();
}
