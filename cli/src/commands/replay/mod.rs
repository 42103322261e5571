//! `relevo replay`: one past attempt again, on a board and in a folder of its own.

mod report;
mod scratch;
mod stage;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use self::report::{Comparison, outcome};
use self::scratch::Scratch;
use self::stage::{Stage, lost, trouble};
use crate::http::{Edge, Server};
use relevo_core::internal::{Plan, Step, join_path};
use relevo_core::{Card, CardSpec, Error, Result, Seq};
use relevo_host::rehearsal::{Recorded, rehearse};
use relevo_projections::attempts::{AttemptRow, Ending};
use relevo_protocol::holder::Role;
use relevo_protocol::past::Report;

use super::context::Context;
use super::current::current_fields;
use super::exit_status;
use super::signals::stop_requests;
use crate::output::{count, with_spinner};
use relevo_host::Host;
use relevo_host::rehearsal::Rehearsal;
use relevo_protocol::client::{Client, card_route};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if the work passes now, and 1 if it fails. It cannot undo what a command does outside the scratch copy."
)]
pub struct Args {
    /// The card's id or key
    #[arg(value_name = "ID")]
    card: String,
    /// Which attempt [default: the last that failed, or else the last]
    #[arg(long, value_name = "N")]
    attempt: Option<u32>,
    /// Use today's profile, flow or fields with the recorded inputs, to test a fix
    #[arg(long)]
    current: bool,
    /// Take this input as it is today, such as a script that you have fixed (repeatable)
    #[arg(long, value_name = "PATH")]
    fresh: Vec<String>,
    /// Run the agent on this harness
    #[arg(long, value_name = "NAME")]
    harness: Option<String>,
    /// Ask for this model
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Make the scratch copy in this new or empty folder, and keep it [default: a temporary one]
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub fn run(context: &Context, args: &Args) -> Result<ExitCode> {
    let client = &context.waiting_client()?;
    client.workspace.settings.problem().map_or(Ok(()), Err)?;
    let card: Card = client.get(&card_route(&args.card, ""), ())?;
    let then = choose_attempt(client, &card, args)?;
    let plan_at = |claimed: Seq| {
        client.get::<Plan>(
            &card_route(&card.id.to_string(), "/plan"),
            [("claimed", claimed)],
        )
    };
    let recorded = plan_at(then.first_seq)?;
    if recorded.closing {
        return Err(not_replayable(&card, "only verified its children's work"));
    }
    let mut fields = recorded.fields.clone();
    fields.agent = then.executor.strip_prefix("agent:").map(str::to_owned);
    let today = if fields.reviews {
        Ok(fields.clone())
    } else {
        current_fields(client, &card)
    };
    let today = today.map(|today| {
        if today.isolation.is_some() {
            CardSpec {
                dir: fields.dir.clone(),
                ..today
            }
        } else {
            today
        }
    });
    let mut replayed = if args.current {
        today.clone()?
    } else {
        fields.clone()
    };
    replayed.run.take_if(|_| replayed.agent.is_some());
    replayed.when.take_if(|_| {
        recorded
            .commands
            .iter()
            .all(|(step, _)| *step != Step::When)
            && fields.when.is_some()
    });

    let fresh: Vec<_> = args
        .fresh
        .iter()
        .map(|path| context.recorded_path(&client.workspace, path))
        .collect();
    if let Some(other) = fresh
        .iter()
        .find(|path| then.inputs.iter().all(|file| file.path != **path))
    {
        return Err(
            Error::invalid(format!("{other} was not an input of that attempt")).at("--fresh"),
        );
    }
    let (folder, _temporary) = scratch_folder(client, args.dir.as_deref())?;
    let scratch = with_spinner("copying the workspace", || {
        Scratch::copy_of(client.workspace.clone(), &folder)
    })
    .map_err(trouble)?;
    let as_recorded = |path: &Path| client.workspace.as_recorded(&path.to_string_lossy());
    let worktree = recorded.worktree.as_ref().map(|tree| {
        let top = tree
            .source
            .ancestors()
            .find(|folder| folder.join(".git").exists())
            .unwrap_or(&tree.source);
        (as_recorded(&tree.path), top.to_string_lossy().into_owned())
    });
    let stage = Stage {
        client,
        scratch: &scratch,
        then: &then,
        fresh,
        worktree,
    };
    let rehearsal = Rehearsal {
        card: stage.set(replayed)?,
        ..agent_as_it_was(&stage, &recorded, args)?
    };
    let stops = stop_requests()?;
    let now = with_spinner("replaying", || {
        rehearse_in(&scratch.root, &rehearsal, &stops)
    })?;
    let now = AttemptRow {
        card: card.id,
        ..now
    };

    let mut comparison = Comparison {
        stage: &stage,
        current: args.current,
        found: Vec::new(),
    };
    today
        .iter()
        .for_each(|today| comparison.fields(&fields, today));
    comparison.files_and_agent(&now);
    let (differences, passed) = (
        comparison.found,
        matches!(
            outcome(&now).0,
            Ending::Done | Ending::Skipped | Ending::Waiting | Ending::HandedOff
        ),
    );
    let dir = args.dir.as_ref().map(|_| scratch.root.clone());
    context.show(
        Report {
            same: outcome(&then) == outcome(&now),
            then,
            now,
            differences,
            dir,
        },
        |report| report::show(&report),
    );
    Ok(exit_status(passed))
}

fn choose_attempt(client: &Client, card: &Card, args: &Args) -> Result<AttemptRow> {
    let rows: Vec<AttemptRow> = client.get(&card_route(&card.id.to_string(), "/attempts"), ())?;
    let chosen = match args.attempt {
        Some(number) => rows.iter().find(|row| row.attempt == number),
        None => rows
            .iter()
            .rfind(|row| row.outcome.passed() == Some(false))
            .or(rows.last()),
    };
    let row = chosen.ok_or_else(|| {
        Error::invalid(format!(
            "card {} has had {}",
            card.id,
            count(rows.len(), "attempt")
        ))
    })?;
    match row.executor.split(':').next() {
        _ if row.outcome == Ending::Running => Err(Error::refused(format!(
            "attempt {} of card {} is still running",
            row.attempt, card.id
        ))),
        Some("flow") => Err(not_replayable(card, "only added its steps")),
        Some("notify") => Err(Error::refused(format!(
            "card {} sends a message, and a replay sends none",
            card.id
        ))),
        Some("queue") => Err(Error::refused(format!(
            "an outside worker did card {}, so there is no command to run again",
            card.id
        ))),
        Some("command") if args.harness.is_some() || args.model.is_some() => Err(Error::invalid(
            "--harness and --model are for an agent's card",
        )),
        _ => Ok(row.clone()),
    }
}

fn not_replayable(card: &Card, what: &str) -> Error {
    Error::refused(format!("that attempt of card {} {what}", card.id)).with_hint(format!(
        "replay one of the cards under it: `relevo list --parent {}`",
        card.id
    ))
}

fn scratch_folder(
    client: &Client,
    named: Option<&Path>,
) -> Result<(PathBuf, Option<tempfile::TempDir>)> {
    let Some(named) = named else {
        let folder = tempfile::Builder::new()
            .prefix("relevo-replay-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()
            .map_err(trouble)?;
        return Ok((folder.path().to_owned(), Some(folder)));
    };
    let folder = std::path::absolute(named).map_err(trouble)?;
    let existing = Path::new(&join_path(None, &folder.to_string_lossy()))
        .ancestors()
        .find_map(|above| above.canonicalize().ok());
    if existing.is_some_and(|existing| existing.starts_with(&client.workspace.root)) {
        return Err(Error::invalid("the scratch copy cannot be inside the workspace").at("--dir"));
    }
    if folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        return Err(Error::invalid(format!("{} is not empty", folder.display())).at("--dir"));
    }
    fs::create_dir_all(&folder)
        .map_err(trouble)
        .map(|()| (folder, None))
}

/// The scratch board listens on its socket, since the attempt reports like any other.
fn rehearse_in(
    root: &Path,
    rehearsal: &Rehearsal,
    stops: &crossbeam_channel::Receiver<i32>,
) -> Result<AttemptRow> {
    let workspace = std::sync::Arc::new(relevo_definitions::workspace::Workspace::at(root)?);
    assert!(
        workspace.store.starts_with(root),
        "a scratch copy has a store of its own"
    );
    let host = std::sync::Arc::new(Host::open(&workspace, Role::Command)?);
    let server = Server::start(&Edge::new(host.clone()), None)?;
    let row = rehearse(&host.attempts, rehearsal, stops);
    server.stop();
    host.close();
    row
}

/// Puts the recorded profile in the copy, unless today's is wanted.
fn agent_as_it_was(stage: &Stage, recorded: &Plan, args: &Args) -> Result<Rehearsal> {
    let Stage {
        client,
        scratch,
        then,
        ..
    } = stage;
    let card_file = serde_json::from_str(&scratch.redirect(&recorded.card_file.to_string()))
        .unwrap_or_default();
    let (harness, model) = (args.harness.clone(), args.model.clone());
    let mut rehearsal = Rehearsal {
        card_file,
        attempt: then.attempt,
        env: recorded.env.clone(),
        redirects: scratch.redirects.borrow().clone(),
        harness,
        model,
        ..Rehearsal::default()
    };
    if let Some(brief) = then.brief.as_ref().filter(|_| !args.current) {
        let file = client
            .workspace
            .agents
            .entries()
            .iter()
            .find(|entry| entry.name == brief.agent)
            .map(|entry| entry.file.clone());
        let profile = client
            .content(&brief.profile)
            .map_err(|error| lost("profile", error))?;
        scratch
            .put(
                &file.unwrap_or_else(|| format!("agents/{}.md", brief.agent)),
                &profile,
            )
            .map_err(trouble)?;
        let prompt = client
            .content(&brief.prompt)
            .map_err(|error| lost("prompt", error))?;
        rehearsal.recorded = Some(Recorded {
            brief: brief.clone(),
            prompt: String::from_utf8_lossy(&prompt).into_owned(),
        });
    }
    Ok(rehearsal)
}
