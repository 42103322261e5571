//! The command line: a file for each command, or for a family that differs only in its verb.

mod add;
mod agents;
mod alerts;
mod board;
mod claim;
mod context;
mod current;
mod demo;
mod doctor;
mod events;
mod export;
mod fields;
mod flows;
mod generate;
mod health;
mod help;
mod import;
mod init;
mod lineage;
mod list;
mod logs;
mod memory;
mod moving;
mod replay;
mod report;
mod retry;
mod run;
mod schedules;
mod serve;
mod service;
mod show;
mod signals;
mod skills;
mod stats;
mod steer;
mod store;
mod tokens;
mod wait;
mod why;
mod worker;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{FromArgMatches, Parser, Subcommand};
use context::Context;
use relevo_core::Result;

use tracing::level_filters::LevelFilter;

use relevo_protocol::client::Addresses;
use relevo_protocol::past::{LineageQuery, StatsRequest};

const EXIT_STATUS: &str = "New here? `relevo demo` runs an example, and `relevo init` starts in this folder.\n\n\
 Exit status: 0 fine; 1 the work or the check failed; 2 bad usage or input, nothing changed; \
                           3 refused; 4 nothing to claim; 5 store unavailable or damaged.";

/// Runs commands and agents unattended, and records every step as a durable event
#[derive(Parser)]
#[command(name = "relevo", version, after_help = EXIT_STATUS)]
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
    pub json: bool,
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

#[derive(Subcommand)]
enum Command {
    /// Write an example workspace and run it; needs no model, key or network
    Demo(demo::Args),
    /// Make this folder a workspace
    Init(init::Args),
    /// Add a card and print its id; with a token, add a child
    Add(add::Add),
    /// Add cards from JSON Lines: all of them, or none
    Import(import::Args),
    /// Work the board until nothing more can run; or start one run of a flow, and work that
    Run(run::Args),
    /// Stay resident, and work the board as cards arrive
    Serve(serve::Args),
    /// Run the commands and agents of a server's board on this machine
    Worker(worker::Args),
    /// Show the board at a glance
    Board(board::Args),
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
    /// Run a past attempt again in a scratch copy, with the inputs that it had
    Replay(replay::Args),
    /// Show what made a file, back to its sources, and every recorded change to it
    Lineage(LineageQuery),
    /// Print a recorded version of a file
    Cat(lineage::Cat),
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
    /// Serve MCP tools on stdio: a worker's verbs with an attempt's token, and otherwise the board for your own assistant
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

#[derive(clap::Args)]
struct CardArg {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
}

impl Cli {
    /// Exits after help or a mistake.
    pub fn from_arguments() -> Self {
        let parsed = help::command_line()
            .try_get_matches()
            .and_then(|matches| Self::from_arg_matches(&matches));
        parsed.unwrap_or_else(|error| {
            if error.use_stderr() && std::env::args_os().any(|word| word == "--json") {
                let text = error.to_string();
                let first = text
                    .trim_start_matches("error: ")
                    .split("\n\n")
                    .next()
                    .unwrap_or_default();
                crate::output::report(
                    &relevo_core::Error::invalid(first).with_hint("--help shows the usage"),
                    true,
                );
                std::process::exit(error.exit_code());
            }
            error.exit()
        })
    }

    pub fn log_level(&self) -> LevelFilter {
        match self.command {
            _ if self.verbose => LevelFilter::DEBUG,
            Command::Serve(_) | Command::Worker(_) => LevelFilter::INFO,
            _ => LevelFilter::WARN,
        }
    }

    pub fn run(self) -> Result<ExitCode> {
        let context = &Context {
            folder: self.workspace,
            json: self.json,
            token: self.token,
            servers: Addresses {
                urls: self.server,
                ca: self.ca,
            },
        };
        let done = match self.command {
            Command::Demo(args) => return demo::run(context, args),
            Command::Run(args) => return run::run(context, &args),
            Command::Wait(args) => return wait::run(context, &args),
            Command::Claim(args) => return claim::run(context, &args),
            Command::Health(args) => return health::run(context, &args),
            Command::Doctor(args) => return doctor::run(context, &args),
            Command::Service(args) => return service::run(context, &args),
            Command::Replay(args) => return replay::run(context, &args),
            Command::Retry(args) => return retry::run(context, args),
            Command::Lineage(query) => lineage::run(context, query),
            Command::Cat(args) => lineage::cat(context, args),
            Command::Stats(request) => stats::run(context, request),
            Command::Export(args) => export::run(context, args),
            Command::Memory(args) => return memory::run(context, args),
            Command::Skills(args) => skills::run(context, args),
            Command::Open(args) => tokens::open(context, &args),
            Command::Tokens(args) => tokens::run(context, args),
            Command::Mcp => serve_mcp(context),
            Command::Agents(args) => agents::run(context, args),
            Command::Flows(args) => return flows::run(context, &args),
            Command::Schedules(args) => return schedules::run(context, &args),
            Command::Alerts => alerts::list(context),
            Command::Ack(args) => alerts::acknowledge(context, &args),
            Command::Init(args) => init::run(context, &args),
            Command::Add(args) => add::add(context, args),
            Command::Edit(args) => add::edit(context, args),
            Command::Import(args) => import::run(context, &args),
            Command::Serve(args) => serve::run(context, &args),
            Command::Board(args) => board::run(context, args),
            Command::List(args) => list::run(context, args),
            Command::Show(args) => show::run(context, &args.card),
            Command::Why(args) => why::run(context, &args.card),
            Command::Logs(args) => logs::run(context, &args),
            Command::Events(args) => events::run(context, args),
            Command::Steer(verb) => steer::run(context, verb),
            Command::Report(verb) => report::run(context, verb),
            Command::Care(verb) => store::run(context, verb),
            Command::Store(verb) => moving::run(context, verb),
            Command::Generate { folder } => generate::run(&folder),
            Command::Worker(args) => worker::run(context, args),
        };
        done.map(|()| ExitCode::SUCCESS)
    }
}

fn serve_mcp(context: &Context) -> Result<()> {
    crate::mcp::serve(&context.client()?, context.is_probe())
}

pub fn exit_status(fine: bool) -> ExitCode {
    if fine {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
