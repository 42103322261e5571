//! What else was going on while an attempt ran, as the log tells it.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use relevo_core::internal::{Attempt, Dossier, FileChange, FileState, Source};
use relevo_core::{CardId, CardSpec, CardState, Change, Event, Executor, Result, Seq};
use relevo_record::Window;

use super::coverage::Coverage;
use crate::board::OpenBoard;

/// This many cards are read at a time, which bounds the memory and how long the writer waits.
const BATCH: usize = 1000;

/// Another attempt that could write files.
pub struct Neighbour {
    pub attempt: Attempt,
    began: Seq,
    /// `None` while it runs.
    ended: Option<Seq>,
    pub outputs: Coverage,
    /// Where else it could write. `None` stands for anywhere.
    reach: Option<Coverage>,
}

/// The other attempts, and the engine's own writes, since some event.
#[derive(Default)]
pub struct Company {
    pub neighbours: Vec<Neighbour>,
    /// By path.
    engines_writes: HashMap<String, Vec<EnginesWrite>>,
}

/// What an undo or a write to the shared memory left at a path.
struct EnginesWrite {
    /// The attempt that it was for, if any.
    attempt: Option<Attempt>,
    left: Remains,
}

enum Remains {
    State(Option<FileState>),
    Content(String),
}

/// Whom the engine made a change for.
#[derive(PartialEq)]
pub enum WrittenFor {
    ThisAttempt,
    SomeoneElse,
}

impl Neighbour {
    pub fn ran_in(&self, window: &Window) -> bool {
        self.began <= window.upto && self.ended.is_none_or(|ended| ended > window.after)
    }

    pub fn could_write(&self, path: &str) -> bool {
        self.outputs.covers(path) || self.reach.as_ref().is_none_or(|reach| reach.covers(path))
    }
}

impl Company {
    /// The company of `own` after the event `since`.
    pub fn of(board: &OpenBoard, own: Attempt, since: Seq) -> Result<Self> {
        // An attempt that ran at any time since then is still running, or has had an event.
        let mut cards: BTreeSet<CardId> = board.engine.look(|state| {
            let running = &**state.kept() | &**state.in_state(CardState::Running);
            running.into_iter().collect()
        })?;
        let mut writings = Vec::new();
        board.engine.log().scan(since, |event| {
            cards.extend(event.of_attempt().map(|attempt| attempt.card));
            if matches!(
                event.change,
                Change::Undone { .. } | Change::MemoryWritten { .. }
            ) {
                writings.push(event);
            }
            ControlFlow::Continue(())
        })?;
        cards.remove(&own.card);

        let mut company = Self::default();
        for event in &writings {
            company.note_writes(board, event)?;
        }
        for cards in Vec::from_iter(cards).chunks(BATCH) {
            for card in board.engine.dossiers_of(cards.to_vec())? {
                company
                    .neighbours
                    .extend(neighbours_in(board, &card, since));
            }
        }
        Ok(company)
    }

    /// `None` unless the engine itself left the path as this change found it.
    pub fn written_for(&self, own: Attempt, change: &FileChange) -> Option<WrittenFor> {
        let writes = self.engines_writes.get(&change.path)?;
        let is_what_was_found = match &writes.last()?.left {
            Remains::State(state) => FileState::are_same(state.as_ref(), change.after.as_ref()),
            Remains::Content(hash) => change.after.as_ref()?.hash.as_ref() == Some(hash),
        };
        let own_writes = writes
            .iter()
            .filter(|write| write.attempt == Some(own))
            .count();
        match own_writes {
            _ if !is_what_was_found => None,
            0 => Some(WrittenFor::SomeoneElse),
            all if all == writes.len() => Some(WrittenFor::ThisAttempt),
            _ => None,
        }
    }

    fn note_writes(&mut self, board: &OpenBoard, event: &Event) -> Result<()> {
        let attempt = event.of_attempt();
        let mut note = |path: &str, left| {
            let writes = self.engines_writes.entry(path.to_owned()).or_default();
            writes.push(EnginesWrite { attempt, left });
        };
        for file in event.change.files() {
            note(&file.path, Remains::Content(file.hash.clone()));
        }
        if let Some(list) = event.change.change_list() {
            for step in board.engine.log().listed_changes(list)?.unwrap_or_default() {
                if let Some(origin) = &step.from {
                    note(origin, Remains::State(None));
                }
                note(&step.path, Remains::State(step.after));
            }
        }
        Ok(())
    }
}

/// The card's attempts that could write files, and had not ended by the event `since`.
fn neighbours_in(board: &OpenBoard, card: &Dossier, since: Seq) -> Vec<Neighbour> {
    let mut neighbours: Vec<Neighbour> = Vec::new();
    let mut fields = &card.fields;
    let mut claim = None;
    for event in &card.history {
        let is_agents = |claim: &Event| claim.actor.agent_name().is_some();
        let starts_work = match &event.change {
            Change::Created { fields: new, .. } | Change::Edited { fields: new } => {
                fields = new;
                false
            }
            Change::Claimed { .. } => !is_agents(claim.insert(event)),
            // An agent's record is opened before this, and so is known to those of the others.
            Change::Briefed { .. } => true,
            _ => false,
        };
        if starts_work && let Some(claim) = claim {
            neighbours.extend(neighbour(board, fields, claim, event.seq));
        } else if let Some(last) = neighbours.last_mut() {
            match event.change {
                Change::Stopped {} if event.attempt == Some(last.attempt.number) => {
                    last.ended = Some(event.seq)
                }
                _ if ends_an_attempt(&event.change) => last.ended = last.ended.or(Some(event.seq)),
                _ => {}
            }
        }
    }
    neighbours.retain(|neighbour| neighbour.ended.is_none_or(|ended| ended > since));
    neighbours
}

fn ends_an_attempt(change: &Change) -> bool {
    matches!(
        change,
        Change::Completed { .. }
            | Change::Submitted { .. }
            | Change::Failed { .. }
            | Change::Rescued { .. }
            | Change::Blocked { .. }
            | Change::Waiting { .. }
            | Change::HandedOff { .. }
            | Change::Cancelled { .. }
    )
}

/// `None` for an attempt that writes nothing in the workspace.
fn neighbour(board: &OpenBoard, fields: &CardSpec, claim: &Event, began: Seq) -> Option<Neighbour> {
    let is_agents = claim.actor.agent_name().is_some();
    let runs_here = matches!(claim.change, Change::Claimed { lease: None, .. });
    let has_process = is_agents || fields.executor() == Executor::Command;
    let writes_files = if runs_here {
        has_process
    } else {
        !fields.outputs.is_empty()
    };
    if !writes_files || fields.isolation.is_some() {
        return None;
    }
    let cover = |paths: &[String]| Coverage::of(&board.workspace, fields.dir.as_deref(), paths);
    let is_confined = fields
        .confine
        .unwrap_or(is_agents && board.settings().confine);
    let reach = if !runs_here {
        // Of work that is done elsewhere, only the outputs arrive.
        Some(Coverage::default())
    } else if is_confined {
        Some(cover(&[&fields.writes[..], &[".".to_owned()]].concat()))
    } else {
        None
    };
    Some(Neighbour {
        attempt: claim.of_attempt()?,
        began,
        ended: None,
        outputs: cover(&fields.outputs),
        reach,
    })
}
