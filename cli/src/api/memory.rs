//! Shared memory, and the loop over its plan.

use relevo_core::internal::Source;
use relevo_core::{Card, Error, ErrorKind, Result, Time};
use relevo_definitions::fields::{Fields, Written, fields_of};
use relevo_definitions::flows::{Flow, Values};
use relevo_definitions::memory::{MEMORY, Recall, TASKS};
use relevo_service::runs::run_card;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::operation::Nothing;
use super::views::card_now;
use crate::host::NoteKind;

pub const LOOP: &str = "memory-loop";

#[derive(clap::Args, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecallQuery {
    /// What the notes should bear on [default: the current task]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub task: Option<String>,
    /// At most this many characters [default: `memory.budget` in the settings, or 12000]
    #[arg(long, value_name = "CHARS")]
    pub budget: Option<usize>,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewNote {
    /// decision, learning, research or question
    #[arg(value_parser = crate::commands::named::<NoteKind>)]
    pub kind: NoteKind,
    /// What to remember
    #[arg(allow_hyphen_values = true)]
    pub text: String,
    /// A few words, which name its file [default: the first of the text]
    #[arg(long)]
    pub topic: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MemoryFile {
    pub file: String,
}

fn require_shared(call: &Call) -> Result<()> {
    let own = call
        .token
        .as_ref()
        .map(|token| call.host.engine.dossier(token.card().into()))
        .transpose()?;
    if own.is_some_and(|card| card.claimed_fields().shared_memory == Some(false)) {
        return Err(Error::refused("this card has `shared_memory: false`"));
    }
    Ok(())
}

pub fn load(call: &Call, RecallQuery { task, budget }: RecallQuery) -> Result<Recall> {
    let workspace = &call.host.workspace;
    require_shared(call)?;
    if !workspace.root.join(MEMORY).is_dir() {
        return Err(
            Error::new(ErrorKind::NotFound, "this workspace has no memory")
                .with_hint("relevo memory init"),
        );
    }
    let recall = Recall::of(
        &workspace.root,
        task.as_deref(),
        budget.unwrap_or(workspace.settings.current().memory.budget),
    );
    Ok(Recall {
        text: call.redact(&recall.text),
        ..recall
    })
}

pub fn save(call: &Call, NewNote { kind, text, topic }: NewNote) -> Result<MemoryFile> {
    call.require_live_token()?;
    require_shared(call)?;
    let topic = topic
        .filter(|topic| !topic.trim().is_empty())
        .map(|topic| call.redact(&topic));
    call.host
        .save_note(
            &call.asker(),
            kind,
            &call.redact(&text),
            topic.as_deref(),
            Time::now(),
        )
        .map(|file| MemoryFile { file })
}

pub fn init(call: &Call, _: Nothing) -> Result<Vec<MemoryFile>> {
    call.require_not_agent()?;
    Ok(call
        .host
        .start_memory(&call.asker())?
        .into_iter()
        .map(|file| MemoryFile { file })
        .collect())
}

/// Returns the loop that is under way, or else starts one.
pub fn start_loop(call: &Call, Written(given): Written) -> Result<Card> {
    call.require_not_agent()?;
    let (host, flow) = (&call.host, Flow::over_tasks(LOOP, TASKS, given.clone())?);
    let values = Values {
        date: flow.date_at(Time::now()),
        ..Values::default()
    };
    let run = run_card(&host.workspace, &flow, values, Fields::new(), &|_| true)
        .map_err(Error::without_place)?;
    let Some(open) = host.engine.look(|state| {
        state
            .flow_marks()
            .get(LOOP)
            .and_then(|mark| mark.open_runs.min())
    })?
    else {
        return card_now(
            call,
            host.add_admitted(&call.asker(), vec![run])?.ids[0].into(),
        );
    };
    let open = card_now(call, open.into())?;
    let [before, now] =
        [&open.fields, &run].map(|run| run.steps.first().map(fields_of).unwrap_or_default());
    match given
        .keys()
        .find(|name| !["env", "at"].contains(&name.as_str()) && before.get(*name) != now.get(*name))
    {
        Some(name) => Err(Error::refused(format!(
            "a loop with another `{name}` is under way, as card {}",
            open.id
        ))
        .with_hint(format!(
            "go on with the same options, or `relevo cancel {}` first",
            open.id
        ))),
        None => Ok(open),
    }
}
