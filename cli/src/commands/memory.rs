//! `relevo memory`: the shared memory, and the loop that works through its plan.
//!
//! The loop is a run like any other. When it stops at a question and a person is at the terminal,
//! the question is asked there, and the run goes on with the answer.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use crossbeam_channel::{Receiver, bounded, select};
use relevo_core::{Card, Code, Result, Why};
use relevo_definitions::memory::Recall;
use relevo_protocol::client::{Client, card_route};
use relevo_protocol::memory::{MemoryFile, NewNote, RecallQuery};
use serde_json::json;

use super::context::{Context, require_good_settings};
use super::fields::FieldOptions;
use super::run::{Limits, work_on};
use super::signals::stop_requests;
use crate::output::{print, say};

/// How many of the files that a recall left out are named.
const MOST_NAMED: usize = 20;

/// The arguments of `relevo memory`.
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

/// The loop exits as `relevo run` does.
pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    match args.verb {
        Verb::Init => set_up(context)?,
        Verb::Load(query) => {
            let recall = context.client()?.get("/v1/memory", query)?;
            context.show(recall, print_recall);
        }
        Verb::Save(note) => {
            let saved: MemoryFile = context.client()?.post("/v1/memory/notes", json!(note))?;
            context.show(saved, |saved| print(saved.file));
        }
        Verb::Loop(fields) => return work_through_plan(context, fields),
    }
    Ok(ExitCode::SUCCESS)
}

fn set_up(context: &Context) -> Result<()> {
    let written: Vec<MemoryFile> = context.client()?.post("/v1/memory/init", json!({}))?;
    for file in &written {
        context.show(file, |written| print(&written.file));
    }
    if written.is_empty() {
        say("the memory was set up already");
    } else {
        say("now write .memory/goals.md and .memory/plan/tasks.md");
    }
    Ok(())
}

fn print_recall(recall: Recall) {
    if recall.text.is_empty() && recall.left_out.is_empty() {
        say("the memory is empty");
    } else {
        print(&recall.text);
    }
    // The text itself names some of the files that it leaves out.
    let mut unnamed = recall.left_out;
    unnamed.retain(|left| !recall.text.contains(&left.file));
    for left in unnamed.iter().take(MOST_NAMED) {
        say(format!("left out: {} ({})", left.file, left.why));
    }
    if unnamed.len() > MOST_NAMED {
        let others = unnamed.len() - MOST_NAMED;
        say(format!("and {others} more; --json lists them all"));
    }
}

fn work_through_plan(context: &Context, fields: FieldOptions) -> Result<ExitCode> {
    let client = context.waiting_client()?;
    require_good_settings(&client.workspace)?;
    let run: Card = client.post("/v1/memory/loop", fields.parse()?.into())?;
    let limits = Limits {
        within: Some(run.id),
        ..Limits::default()
    };
    let stops = stop_requests()?;
    loop {
        let status = work_on(context, &client, limits, &stops)?;
        let was_answered = answer_open_question(&client, &run, &stops)?;
        if !was_answered {
            return Ok(status);
        }
    }
}

/// If the run waits on a question, puts that to the person at the terminal. Returns whether there
/// was an answer.
fn answer_open_question(client: &Client, run: &Card, stops: &Receiver<i32>) -> Result<bool> {
    let why: Why = client.get(&card_route(&run.id.to_string(), "/why"), ())?;
    let cause = why.chain.last().unwrap_or(&why);
    if let Some(reason) = &cause.reason
        && reason.code == Code::Question
        && io::stdin().is_terminal()
        && let Some(answer) = ask_person(&reason.message, stops)
    {
        let route = card_route(&cause.id.to_string(), "/answer");
        client.post::<Card>(&route, json!({ "text": answer }))?;
        return Ok(true);
    }
    Ok(false)
}

/// `None` for an empty line, for Ctrl-C, and for a terminal that can no longer be read.
fn ask_person(question: &str, stops: &Receiver<i32>) -> Option<String> {
    say(format!(
        "\n{question}\nYour answer, or an empty line to stop here:"
    ));
    // A read of stdin cannot be interrupted, so it is done on a thread that can be left behind.
    let (sender, typed) = bounded(1);
    std::thread::spawn(move || sender.send(io::stdin().lines().next()));
    select! {
        recv(typed) -> line => match line {
            Ok(Some(Ok(line))) if !line.trim().is_empty() => Some(line),
            _ => None,
        },
        recv(stops) -> _ => None,
    }
}
