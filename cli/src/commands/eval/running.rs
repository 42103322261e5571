//! The arguments of `relevo eval`, and its steps in order.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use relevo_core::{Error, ErrorKind, Result};
use relevo_host::eval::{Candidate, Comparison, Eval, Standing};
use relevo_protocol::client::{Client, card_route};
use relevo_protocol::evals::{CaseFilter, CaseQuery, EvalRecord, Keeping};
use serde_json::json;

use super::{junit, text};
use crate::commands::context::{Context, require_good_settings};
use crate::commands::signals::stop_requests;
use crate::exit;
use crate::output::say;

/// The arguments of `relevo eval`.
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    after_help = "Exits 1 if a case broke, or if none could be judged. It really calls the model."
)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// An agent; or a flow, for its commands
    #[arg(required = true)]
    name: Option<String>,
    /// Try this model; repeat it to compare several
    #[arg(long, value_name = "NAME")]
    model: Vec<String>,
    /// Try this harness; repeat it to compare several
    #[arg(long, value_name = "NAME")]
    harness: Vec<String>,
    /// Try each case this often
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Replays at once [default: `agent_concurrency` in the settings]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The most dollars to spend in all
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<f64>,
    /// Take this input as it is today, such as a script that you have fixed (repeatable)
    #[arg(long, value_name = "PATH")]
    fresh: Vec<String>,
    /// Only list the cases, and what they would cost
    #[arg(long)]
    dry_run: bool,
    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    filter: CaseFilter,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Keep an attempt as a case: every eval takes it, and `gc` leaves its files
    Keep(Case),
    /// Stop keeping a card's attempts as cases
    Drop(Case),
}

#[derive(clap::Args)]
struct Case {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// Which attempt [default: the last that failed, or else the last]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let usd = text.trim_start_matches('$').parse().ok();
    usd.filter(|usd: &f64| *usd > 0.0 && usd.is_finite())
        .ok_or("it takes dollars above zero, like 2.50")
}

/// Exits 1 if a case broke.
pub fn run(context: &Context, args: Args) -> Result<ExitCode> {
    match &args.verb {
        Some(Verb::Keep(case)) => keep(context, case, false),
        Some(Verb::Drop(case)) => keep(context, case, true),
        None => evaluate(context, &args),
    }
}

fn keep(context: &Context, case: &Case, drop: bool) -> Result<ExitCode> {
    let keeping = Keeping {
        attempt: case.attempt,
        drop,
    };
    let kept: Vec<u32> = context
        .client()?
        .post(&card_route(&case.card, "/keep"), json!(keeping))?;
    context.show(json!({ "kept": kept }), |_| {
        say(format!("the kept attempts of card {}: {kept:?}", case.card))
    });
    Ok(ExitCode::SUCCESS)
}

fn evaluate(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = context.waiting_client()?;
    require_good_settings(&*client.own_workspace()?)?;
    let (mut record, query) = subject_of(&client, args)?;
    let eval = prepare(context, &client, args, &query)?;
    if eval.cases.is_empty() {
        let error = Error::new(
            ErrorKind::Failed,
            format!("`{}` has no recorded attempts that match", record.subject),
        );
        return Err(error.with_hint("cases come from real runs; --since looks further back"));
    }
    text::announce(&record.subject, &eval);
    if args.dry_run {
        context.show(
            json!({ "cases": eval.cases, "trials": eval.size(), "usd": eval.estimate() }),
            |_| text::list_cases(&eval),
        );
        return Ok(ExitCode::SUCCESS);
    }

    // A path that cannot be written is found before anything is spent.
    if let Some(file) = &args.junit {
        write_junit(file, "")?;
    }

    let mut ended = 0;
    let trials = eval.run(&stop_requests()?, |trial| {
        ended += 1;
        text::show_progress(&eval, trial, ended);
    });
    let standings = Standing::of_each(&eval, &trials);
    let comparisons: Vec<_> = standings[1..]
        .iter()
        .map(|other| Comparison::of(other, &standings[0]))
        .collect();
    let answer = json!({ "subject": record.subject, "profile": record.profile, "version": record.version, "candidates": standings, "comparisons": comparisons });
    context.show(answer, |_| {
        text::print_results(&eval, &standings, &comparisons)
    });

    record.tallies = standings
        .iter()
        .map(|standing| standing.tally.clone())
        .collect();
    client.post::<()>("/v1/evals", json!(record))?;
    if let Some(file) = &args.junit {
        write_junit(file, &junit::document(&record.subject, &standings))?;
    }
    let is_fine = record
        .tallies
        .iter()
        .all(|tally| tally.broke == 0 && tally.not_judged < eval.cases.len());
    Ok(exit::success_if(is_fine))
}

/// What the name stands for. An agent wins over a flow of the same name.
fn subject_of(client: &Client, args: &Args) -> Result<(EvalRecord, CaseQuery)> {
    let name = args.name.as_deref().unwrap_or_default();
    let workspace = &client.workspace;
    let mut record = EvalRecord {
        subject: name.to_owned(),
        profile: None,
        version: None,
        tallies: Vec::new(),
    };
    let mut query = CaseQuery {
        agent: None,
        filter: args.filter.clone(),
    };
    let is_agent = workspace
        .agents
        .entries()
        .iter()
        .any(|entry| entry.name == name);
    if !is_agent
        && workspace
            .flows
            .entries()
            .iter()
            .any(|entry| entry.name == name)
    {
        if !args.model.is_empty() || !args.harness.is_empty() {
            return Err(Error::invalid("--harness and --model are for an agent")
                .with_hint(format!("name the agent, with --flow {name}")));
        }
        query.filter.flow = Some(workspace.flows.get(name)?.name.clone());
        return Ok((record, query));
    }
    let agent = workspace.agents.get(name)?;
    record.subject = agent.name.clone();
    record.profile = Some(blake3::hash(agent.text.as_bytes()).to_string());
    record.version = agent.version.clone();
    query.agent = Some(agent.name.clone());
    Ok((record, query))
}

fn prepare(context: &Context, client: &Client, args: &Args, query: &CaseQuery) -> Result<Eval> {
    let workspace = &client.workspace;
    let settings = workspace.settings.current();
    for harness in &args.harness {
        settings
            .harness_named(harness)
            .map_err(|error| error.at("--harness"))?;
    }
    let or_as_profile = |names: &[String]| {
        if names.is_empty() {
            vec![None]
        } else {
            names.iter().cloned().map(Some).collect()
        }
    };
    let mut candidates = Vec::new();
    for harness in or_as_profile(&args.harness) {
        candidates.extend(
            or_as_profile(&args.model)
                .into_iter()
                .map(|model| Candidate {
                    harness: harness.clone(),
                    model,
                }),
        );
    }
    let eval = Eval {
        program: std::env::current_exe()
            .map_err(|error| Error::unavailable(format!("cannot find this program: {error}")))?,
        root: workspace.root.clone(),
        cases: client.post("/v1/cases", json!(query))?,
        candidates,
        repeats: args.repeat.get(),
        jobs: args.jobs.unwrap_or(settings.agent_concurrency).get(),
        budget: args.budget,
        fresh: args
            .fresh
            .iter()
            .map(|path| context.recorded_path(workspace, path))
            .collect(),
    };
    let is_input = |path: &&String| {
        eval.cases
            .iter()
            .flat_map(|case| &case.inputs)
            .any(|input| input.path == **path)
    };
    match eval.fresh.iter().find(|path| !is_input(path)) {
        Some(path) => Err(Error::invalid(format!("no case has the input {path}")).at("--fresh")),
        None => Ok(eval),
    }
}

fn write_junit(file: &Path, document: &str) -> Result<()> {
    fs::write(file, document).map_err(|error| {
        Error::invalid(format!("cannot write {}: {error}", file.display())).at("--junit")
    })
}
