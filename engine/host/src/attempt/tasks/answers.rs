//! The open questions that stop a run, and the answers that let it go on.

use relevo_core::internal::{Command, Dossier, Request, Source, Steer};
use relevo_core::{Actor, CardId, CardState, Change, Code, Event, Executor, Result};
use relevo_definitions::memory::list::{Item, Mark, items};
use relevo_definitions::memory::{QUESTIONS, open_questions};
use relevo_protocol::memory::{NewNote, NoteKind};

use super::marks::has_written;
use crate::adding::Author;
use crate::board::OpenBoard;
use crate::confinement::workspace_guard;
use crate::memory::{MemoryWriter, save_note};

/// The answer given to a question that someone has ticked off or removed by hand.
const SETTLED: &str = "(settled in the file)";
const LONGEST_TOPIC: usize = 80;

/// A run that waits for an answer.
struct Asking {
    run: CardId,
    question: String,
}

/// An item of the open questions, as a blocked run asks it.
pub(super) fn as_asked(board: &OpenBoard, question: &Item) -> String {
    board.redactor().text(&question.in_full())
}

/// Lets each run go on whose question is no longer open in the file.
pub fn release_settled_questions(board: &OpenBoard) -> Result<()> {
    let asking: Vec<_> = board.engine.look(|state| {
        let blocked = state
            .in_state(CardState::Blocked)
            .iter()
            .filter(|&id| state.flow_of(id).is_some());
        let runs = blocked
            .map(|id| state.status(id))
            .filter(|card| card.executor == Executor::Flow);
        runs.filter_map(|run| {
            let reason = run.reason.filter(|reason| reason.code == Code::Question)?;
            Some(Asking {
                run: run.id,
                question: reason.message,
            })
        })
        .collect()
    })?;
    if asking.is_empty() {
        return Ok(());
    }
    let guard = workspace_guard(&board.workspace);
    // A list that cannot be read settles nothing. Its runs stay blocked, which has its own alert.
    let Ok(open) = open_questions(&|path| guard.open(path), &board.workspace.root) else {
        return Ok(());
    };
    let open: Vec<_> = open.iter().map(|item| as_asked(board, item)).collect();
    let settled = asking
        .iter()
        .filter(|asking| !open.contains(&asking.question));
    let answers = settled.map(|asking| {
        Request::new(
            &Actor::engine(),
            Command::Steer(asking.run, Steer::Answer(SETTLED.to_owned())),
        )
    });
    // The rules refuse an answer only if a person has just given one.
    board.engine.submit_all(answers.collect())?;
    Ok(())
}

/// Saves each answer that `card` has had as a dated decision, and ticks its question off.
pub(super) fn keep_answers(
    memory: &MemoryWriter,
    author: Author,
    run: &Dossier,
    card: &Dossier,
) -> Result<()> {
    let mut question = "";
    for event in &card.history {
        match &event.change {
            Change::Blocked { reason } => question = &reason.message,
            Change::Answered { text } if text != SETTLED => {
                let answerer = Author {
                    actor: &event.actor,
                    ..author
                };
                save_decision(memory, answerer, run, question, text, event)?;
                tick_off(memory, answerer, run, question, event)?;
            }
            _ => {}
        }
    }
    Ok(())
}

fn save_decision(
    memory: &MemoryWriter,
    author: Author,
    run: &Dossier,
    question: &str,
    answer: &str,
    event: &Event,
) -> Result<()> {
    let note = NewNote {
        kind: NoteKind::Decision,
        text: format!("{question}\n\nAnswer: {}", answer.trim()),
        topic: Some(question[..question.floor_char_boundary(LONGEST_TOPIC)].to_owned()),
    };
    if !has_written(run, &note.text) {
        save_note(memory, author, &note, event.time)?;
    }
    Ok(())
}

fn tick_off(
    memory: &MemoryWriter,
    author: Author,
    run: &Dossier,
    question: &str,
    event: &Event,
) -> Result<()> {
    let board = &memory.board;
    let what = format!("answered in event {}", event.seq);
    if has_written(run, &what) || !board.workspace.root.join(QUESTIONS).exists() {
        return Ok(());
    }
    memory.write(author, QUESTIONS, &what, |list| {
        let asked = items(list)
            .into_iter()
            .find(|item| item.is_open_question() && as_asked(board, item) == question);
        asked.map_or_else(|| list.to_owned(), |item| item.marked(list, Mark::Done))
    })?;
    Ok(())
}
