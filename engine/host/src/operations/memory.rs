//! Loading and saving the shared memory, and starting the loop over its plan.

use relevo_core::internal::Source;
use relevo_core::{Card, CardSpec, Error, ErrorKind, Result, Time, Token};
use relevo_definitions::fields::{Fields, fields_of};
use relevo_definitions::flows::{Flow, Values};
use relevo_definitions::memory::{MEMORY, Recall, TASKS};
use relevo_protocol::memory::{LOOP, MemoryFile, NewNote, RecallQuery};

use crate::adding::add_admitted;
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::confinement::guard_for;
use crate::memory::{MemoryWriter, save_note, write_starter};
use crate::runs::run_card;

/// What the memory holds about a task.
pub fn load(board: &OpenBoard, caller: &Caller, query: RecallQuery) -> Result<Recall> {
    require_shared(board, caller)?;
    let root = &board.workspace.root;
    if !root.join(MEMORY).is_dir() {
        return Err(
            Error::new(ErrorKind::NotFound, "this workspace has no memory")
                .with_hint("relevo memory init"),
        );
    }
    let budget = query.budget.unwrap_or(board.settings().memory.budget);
    let guard = guard_for(board, caller.token.as_ref().map(Token::attempt))?;
    let mut recall = Recall::of(
        &|path| guard.open(path),
        root,
        query.task.as_deref(),
        budget,
    );
    recall.text = caller.redact(board, &recall.text);
    Ok(recall)
}

/// Saves a note or a question.
pub fn save(memory: &MemoryWriter, caller: &Caller, note: NewNote) -> Result<MemoryFile> {
    let board = &memory.board;
    caller.require_live_token(board)?;
    require_shared(board, caller)?;
    let topic = note.topic.filter(|topic| !topic.trim().is_empty());
    let masked = NewNote {
        kind: note.kind,
        text: caller.redact(board, &note.text),
        topic: topic.map(|topic| caller.redact(board, &topic)),
    };
    let file = save_note(memory, caller.into(), &masked, Time::now())?;
    Ok(MemoryFile { file })
}

/// Makes the memory's folder and first files. Returns those that it wrote.
pub fn init(memory: &MemoryWriter, caller: &Caller) -> Result<Vec<MemoryFile>> {
    caller.require_not_agent(&memory.board)?;
    let files = write_starter(memory, caller.into())?;
    Ok(files.into_iter().map(|file| MemoryFile { file }).collect())
}

/// Returns the loop that is under way, or else starts one whose tasks have these fields.
pub fn start_loop(board: &OpenBoard, caller: &Caller, given: Fields) -> Result<Card> {
    caller.require_not_agent(board)?;
    let flow = Flow::over_tasks(LOOP, TASKS, given.clone())?;
    let values = Values {
        date: flow.date_at(Time::now()),
        ..Values::default()
    };
    // The flow has no file, so a place in it would mean nothing to the caller.
    let run = run_card(&board.workspace, &flow, values, Fields::new(), &|_| true)
        .map_err(Error::without_place)?;
    let under_way = board
        .engine
        .look(|state| state.flow_marks().get(LOOP)?.open_runs.min())?;
    let Some(under_way) = under_way else {
        let added = add_admitted(board, caller.into(), vec![run])?;
        return board.card(added.ids[0].into());
    };
    let under_way = board.card(under_way.into())?;
    if let Some(name) = differing_field(&given, &under_way.fields, &run) {
        let id = under_way.id;
        return Err(Error::refused(format!(
            "a loop with another `{name}` is under way, as card {id}"
        ))
        .with_hint(format!(
            "go on with the same options, or `relevo cancel {id}` first"
        )));
    }
    Ok(under_way)
}

/// One of the given fields in which the tasks of two loops differ.
fn differing_field<'a>(given: &'a Fields, old: &CardSpec, new: &CardSpec) -> Option<&'a String> {
    // These hold the day on which the loop began, so they differ although the options do not.
    const DATED: [&str; 2] = ["env", "at"];
    let task_fields = |run: &CardSpec| run.steps.first().map(fields_of).unwrap_or_default();
    let old = task_fields(old);
    let new = task_fields(new);
    given
        .keys()
        .find(|name| !DATED.contains(&name.as_str()) && old.get(*name) != new.get(*name))
}

fn require_shared(board: &OpenBoard, caller: &Caller) -> Result<()> {
    if let Some(token) = &caller.token
        && board.dossier(token.card())?.claimed_fields().shared_memory == Some(false)
    {
        return Err(Error::refused("this card has `shared_memory: false`"));
    }
    Ok(())
}
