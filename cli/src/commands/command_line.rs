//! The global options, the list of commands, and the call of the one that was typed.
//!
//! clap makes the help from the doc comments on the options and the commands. `docs/commands.md`
//! is generated from that help, and a test compares the two.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use relevo_core::{Error, Result};
use relevo_protocol::changes::UndoRequest;
use relevo_protocol::client::Addresses;
use relevo_protocol::past::{DigestQuery, FailureQuery, LineageQuery, StatsRequest};
use tracing::level_filters::LevelFilter;

use super::arguments::CardArg;
use super::context::Context;
use super::{
    add, agents, alerts, board, changes, claim, crontab, demo, digest, doctor, erase, eval, events,
    export, failures, flows, generate, health, help, import, init, lineage, list, logs, mcp,
    memory, moving, replay, report, retry, run, schedules, serve, service, show, skills, stats,
    steer, store, tokens, undo, wait, why, worker,
};
use crate::output::{self, Form};

const AFTER_HELP: &str = "\
    New here? `relevo demo` runs an example, and `relevo init` starts in this folder.\n\n\
    Exit status: 0 fine; 1 the work or the check failed; 2 bad usage or input, nothing changed; \
    3 refused; 4 nothing to claim; 5 store unavailable or damaged.";

/// Runs commands and agents unattended, and records every step as a durable event
#[derive(Parser)]
#[command(name = "relevo", version, after_help = AFTER_HELP)]
pub struct Cli {
    /// Start from this folder instead of RELEVO_DIR or the current one
    #[arg(
        short = 'C',
        global = true,
        value_name = "DIR",
        help_heading = "Global options"
    )]
    workspace: Option<PathBuf>,
    /// Print one thing as a JSON object, and a list as JSON Lines
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Work on the board of these servers, instead of this folder's
    #[arg(
        long,
        global = true,
        env = "RELEVO_SERVER",
        hide_env_values = true,
        value_name = "URL,...",
        value_delimiter = ',',
        help_heading = "Global options"
    )]
    server: Vec<String>,
    /// Trust the servers by the certificates in this file, instead of the system's
    #[arg(
        long,
        global = true,
        env = "RELEVO_CA",
        hide_env_values = true,
        value_name = "FILE",
        help_heading = "Global options"
    )]
    ca: Option<PathBuf>,
    /// Act as this attempt; or, with --server, the token for its API [default: RELEVO_TOKEN]
    #[arg(long, global = true, help_heading = "Global options")]
    token: Option<String>,
    /// Log more to stderr; RELEVO_LOG sets the level by name
    #[arg(short, long, global = true, help_heading = "Global options")]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

/// The commands, in the order in which the help lists them.
#[derive(Subcommand)]
enum Command {
    /// Write an example workspace and run it; needs no model, key or network
    Demo(demo::Args),
    /// Make this folder a workspace
    Init(init::Args),
    /// Add a card and print its id; with a token, add a child
    Add(add::Add),
    /// Add cards from JSON Lines, all of them or none; or write a flow for each job of a crontab
    Import(import::Args),
    /// Work the board until nothing more can run; or start one run of a flow, and work that
    Run(run::Args),
    /// Stay resident, and work the board as cards arrive
    Serve(serve::Args),
    /// Run the commands and agents of a server's board on this machine
    Worker(worker::Args),
    /// Show the board at a glance
    Board(board::Args),
    /// Say on one screen what ran, what it made, changed and cost, and what needs you
    Digest(DigestQuery),
    /// List cards
    List(list::Args),
    /// Show one card
    Show(CardArg),
    /// Say why a card is not done, down to the root cause
    Why(CardArg),
    /// Print an attempt's output
    Logs(logs::Args),
    /// Wait for a card: exit 0 once it is done, 1 if it fails, blocks or is stuck
    Wait(wait::Args),
    /// Show who did what, when
    Events(events::Args),
    /// Group the failures of a period by what went wrong
    Failures(FailureQuery),
    /// Try an agent's profile, or a flow's commands, on its recorded attempts
    Eval(eval::Args),
    /// Run a past attempt again in a scratch copy, with the inputs that it had
    Replay(replay::Args),
    /// Show what made a file, back to its sources, and every recorded change to it
    Lineage(LineageQuery),
    /// Print a recorded version of a file
    Cat(lineage::Cat),
    /// List what a card, a run or a period added, changed, moved and deleted
    Changes(changes::Args),
    /// Take back what a card, a run or a period changed; exits 1 if later work is in the way
    Undo(UndoRequest),
    /// Remove a file's recorded versions, or a card's logs, prompts and files, for good
    Erase(erase::Args),
    /// Add up volume, success, times and cost over a period
    Stats(StatsRequest),
    /// Write events, cards or attempts as JSON Lines, CSV, Parquet or XES
    Export(export::Args),
    /// Run an ended card again, or all that match; under a parent, only what did not finish
    Retry(retry::Args),
    /// Change a card's fields, from its next attempt on
    Edit(add::Edit),
    #[command(flatten)]
    Steer(steer::Verb),
    /// Take cards from a queue as an outside worker; prints JSON
    Claim(claim::Args),
    #[command(flatten)]
    Report(report::Verb),
    /// Serve MCP tools on stdio: a worker's verbs with an attempt's token, and otherwise the board
    /// for your own assistant
    Mcp,
    /// List the agents, or add a lesson to one
    Agents(agents::Args),
    /// List the skills, or show what one agent gets of them
    Skills(skills::Args),
    /// Set up, read and add to the shared memory, or work through its plan
    Memory(memory::Args),
    /// List the flows, or draw them
    Flows(flows::Args),
    /// List the schedules, with their next firings and last runs
    Schedules(schedules::Args),
    /// Say whether all is well: exit 0 ok, 1 degraded, 2 down
    Health(health::Args),
    /// List the open alerts
    Alerts,
    /// Acknowledge alerts: reminders stop, and those about past failures end
    Ack(alerts::Ack),
    /// Check the whole set-up; exits 1 on an error
    Doctor(doctor::Args),
    /// Open the web board in a browser, signed in
    Open(tokens::Open),
    /// List, make and revoke tokens for the HTTP API
    Tokens(tokens::Args),
    /// Have the system keep a server running
    Service(service::Args),
    #[command(flatten)]
    Care(store::Verb),
    /// Move the board between redb and PostgreSQL
    #[command(subcommand)]
    Store(moving::Verb),
    #[command(hide = true)]
    Generate { folder: PathBuf },
}

impl Cli {
    /// The whole command line, with the examples in its help.
    pub(super) fn definition() -> clap::Command {
        help::with_examples(Self::command())
    }

    /// Parses this process's arguments. After help or a mistake, it exits.
    pub fn from_arguments() -> Self {
        Self::definition()
            .try_get_matches()
            .and_then(|matches| Self::from_arg_matches(&matches))
            .unwrap_or_else(|error| exit_after_usage(&error))
    }

    /// Whether the output is for people or for programs.
    pub fn form(&self) -> Form {
        if self.json { Form::Json } else { Form::Text }
    }

    /// How much to log. A process that stays has nothing but its log to say what it does.
    pub fn log_level(&self) -> LevelFilter {
        if self.verbose {
            return LevelFilter::DEBUG;
        }
        match self.command {
            Command::Serve(_) | Command::Worker(_) => LevelFilter::INFO,
            _ => LevelFilter::WARN,
        }
    }

    /// Runs the command, and returns its exit status.
    pub fn run(self) -> Result<ExitCode> {
        let context = Context {
            form: self.form(),
            folder: self.workspace,
            token: self.token,
            servers: Addresses {
                urls: self.server,
                ca: self.ca,
            },
        };
        self.command.run(&context)
    }
}

impl Command {
    fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            // These give a verdict in their exit status.
            Self::Claim(args) => return claim::run(context, &args),
            Self::Demo(args) => return demo::run(context, &args),
            Self::Doctor(args) => return doctor::run(context, &args),
            Self::Eval(args) => return eval::run(context, args),
            Self::Import(args) if args.crontab => return crontab::import(context, &args.file),
            Self::Flows(args) => return flows::run(context, &args),
            Self::Health(args) => return health::run(context, &args),
            Self::Memory(args) => return memory::run(context, args),
            Self::Replay(args) => return replay::run(context, args),
            Self::Retry(args) => return retry::run(context, args),
            Self::Run(args) => return run::run(context, &args),
            Self::Schedules(args) => return schedules::run(context, &args),
            Self::Service(args) => return service::run(context, &args),
            Self::Undo(request) => return undo::run(context, request),
            Self::Wait(args) => return wait::run(context, &args),

            // These succeed unless they meet an error.
            Self::Ack(args) => alerts::acknowledge(context, &args)?,
            Self::Add(args) => add::add(context, args)?,
            Self::Agents(args) => agents::run(context, args)?,
            Self::Alerts => alerts::list(context)?,
            Self::Board(args) => board::run(context, args)?,
            Self::Care(verb) => store::run(context, verb)?,
            Self::Cat(args) => lineage::cat(context, args)?,
            Self::Changes(args) => changes::run(context, args)?,
            Self::Edit(args) => add::edit(context, args)?,
            Self::Erase(args) => erase::run(context, args)?,
            Self::Events(args) => events::run(context, args)?,
            Self::Export(args) => export::run(context, args)?,
            Self::Failures(query) => failures::run(context, query)?,
            Self::Digest(query) => digest::run(context, query)?,
            Self::Generate { folder } => generate::run(&Cli::definition(), &folder)?,
            Self::Import(args) => import::run(context, &args)?,
            Self::Init(args) => init::run(context, &args)?,
            Self::Lineage(query) => lineage::run(context, query)?,
            Self::List(args) => list::run(context, args)?,
            Self::Logs(args) => logs::run(context, &args)?,
            Self::Mcp => mcp::run(context)?,
            Self::Open(args) => tokens::open(context, &args)?,
            Self::Report(verb) => report::run(context, verb)?,
            Self::Serve(args) => serve::run(context, &args)?,
            Self::Show(args) => show::run(context, &args.card)?,
            Self::Skills(args) => skills::run(context, args)?,
            Self::Stats(request) => stats::run(context, request)?,
            Self::Steer(verb) => steer::run(context, verb)?,
            Self::Store(verb) => moving::run(context, verb)?,
            Self::Tokens(args) => tokens::run(context, args)?,
            Self::Why(args) => why::run(context, &args.card)?,
            Self::Worker(args) => worker::run(context, args)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints the help or the mistake. A program that asked for JSON gets a mistake as JSON too.
fn exit_after_usage(error: &clap::Error) -> ! {
    let is_mistake = error.use_stderr();
    // The arguments did not parse, so the flag is looked for among the words.
    let wants_json = std::env::args_os().any(|word| word == "--json");
    if !is_mistake || !wants_json {
        error.exit()
    }
    let text = error.to_string();
    let mut paragraphs = text.trim_start_matches("error: ").split("\n\n");
    let mistake = Error::invalid(paragraphs.next().unwrap_or_default());
    output::report(&mistake.with_hint("--help shows the usage"), Form::Json);
    std::process::exit(error.exit_code())
}
