use std::io;
use std::io::IsTerminal;
use std::process::ExitCode;

use crossbeam_channel::Receiver;
use relevo_core::{Card, Code, Result, Why};
use relevo_definitions::memory::Recall;
use serde_json::json;

use super::context::Context;
use super::fields::FieldOptions;
use super::run;
use super::signals::stop_requests;
use crate::output::{print, print_json, say};
use relevo_protocol::client::card_route;
use relevo_protocol::memory::{MemoryFile, NewNote, RecallQuery};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Make .memory/, two skills, and a section in CLAUDE.md or AGENTS.md; it overwrites nothing
    Init,
    /// Print the goals, the current task, the blockers, and the notes that bear on a task
    Load(RecallQuery),
    /// Save a decision, a learning, research or a question
    Save(NewNote),
    /// Work through the plan, a card for each task; it goes on with a loop that is under way
    #[command(after_help = "Example: relevo memory loop --agent build --check 'cargo test'")]
    Loop(FieldOptions),
}

pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let client = context.client()?;
    match args.verb {
        Verb::Init => {
            let written: Vec<MemoryFile> = client.post("/v1/memory/init", json!({}))?;
            if context.json {
                print_json(&written)
            } else {
                written.iter().for_each(|MemoryFile { file }| print(file))
            }
            say(if written.is_empty() {
                "the memory was set up already"
            } else {
                "now write .memory/goals.md and .memory/plan/tasks.md"
            });
        }
        Verb::Load(query) => context.show(client.get("/v1/memory", query)?, print_recall),
        Verb::Save(note) => context.show(
            client.post("/v1/memory/notes", json!(note))?,
            |MemoryFile { file }| print(file),
        ),
        Verb::Loop(fields) => return work_plan(context, fields),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_recall(recall: Recall) {
    const NAMED: usize = 20;
    if recall.text.is_empty() && recall.left_out.is_empty() {
        say("the memory is empty")
    } else {
        print(&recall.text)
    }
    let unnamed: Vec<_> = recall
        .left_out
        .iter()
        .filter(|left| !recall.text.contains(&left.file))
        .collect();
    unnamed
        .iter()
        .take(NAMED)
        .for_each(|left| say(format!("left out: {} ({})", left.file, left.why)));
    if unnamed.len() > NAMED {
        say(format!(
            "and {} more; --json lists them all",
            unnamed.len() - NAMED
        ));
    }
}

fn work_plan(context: &Context, fields: FieldOptions) -> Result<ExitCode> {
    let client = context.waiting_client()?;
    client.workspace.settings.problem().map_or(Ok(()), Err)?;
    let card: Card = client.post("/v1/memory/loop", fields.parse()?.into())?;
    let stops = stop_requests()?;
    loop {
        let status = run::work_on(
            context,
            &client,
            &run::Args::default(),
            Some(card.id),
            &stops,
        )?;
        let why: Why = client.get(&card_route(&card.id.to_string(), "/why"), ())?;
        let cause = why.chain.last().unwrap_or(&why);
        let question = cause
            .reason
            .as_ref()
            .filter(|reason| reason.code == Code::Question && io::stdin().is_terminal());
        let Some(answer) = question.and_then(|question| ask(&question.message, &stops)) else {
            return Ok(status);
        };
        client.post::<Card>(
            &card_route(&cause.id.to_string(), "/answer"),
            json!({ "text": answer }),
        )?;
    }
}

/// `None` for an empty line or Ctrl-C.
fn ask(question: &str, stops: &Receiver<i32>) -> Option<String> {
    say(format!(
        "\n{question}\nYour answer, or an empty line to stop here:"
    ));
    let (typed, answer) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || typed.send(io::stdin().lines().next().and_then(Result::ok)));
    crossbeam_channel::select! {
        recv(answer) -> line => line.ok().flatten().filter(|line| !line.trim().is_empty()),
        recv(stops) -> _ => None,
    }
}
