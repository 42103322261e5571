//! Taking the steps of an undo so that a crash leaves none half done.
//!
//! All that is needed is first written to one file in the store. Whoever opens the store and finds
//! that file takes the steps again, records the event if it is not there yet, and removes the file.

use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::internal::{
    Attempt, Command, Dependence, FileChange, FolderId, Request, replace_private_file_durably,
};
use relevo_core::{Actor, CardId, Change, Error, Result};
use relevo_record::{Left, UndoPlan, apply};
use serde::{Deserialize, Serialize};

use super::aftermath::hide_from_watches;
use crate::board::OpenBoard;
use crate::locking::lock;
use crate::record::clear_alerts_about;

const FILE: &str = "undoing";

/// On whose behalf changes are taken back.
#[derive(Serialize, Deserialize)]
pub enum Purpose {
    /// A person has asked for it.
    Asked {
        actor: Actor,
        /// The cards whose changes they are.
        cards: Vec<CardId>,
        affected: Vec<Dependence>,
    },
    /// This attempt has failed, and the next is to start from the files as they were.
    PutBack(Attempt),
}

/// An undo that has begun.
#[derive(Serialize, Deserialize)]
struct Entry {
    /// Its event is recorded once under this, however often it is asked for.
    id: String,
    /// The workspace that it began in.
    folder: FolderId,
    purpose: Purpose,
    steps: Vec<FileChange>,
}

/// Whether files are being changed that the log does not know of yet.
pub fn is_under_way(board: &OpenBoard) -> bool {
    file_in(&board.workspace.store).exists()
}

/// Takes the plan's steps, and returns those that could be taken. The others join its `left`.
/// The caller holds the turn for undoing.
pub fn carry_out(
    board: &OpenBoard,
    plan: &mut UndoPlan,
    purpose: Purpose,
) -> Result<Vec<FileChange>> {
    let workspace = &board.workspace;
    let file = file_in(&workspace.store);
    let begin = || -> io::Result<Entry> {
        let mut added = Vec::new();
        for content in plan.new_contents.values() {
            added.push(board.blobs.put_unsynced(content, None)?);
        }
        board.blobs.sync(&added)?;
        let entry = Entry {
            id: uuid::Uuid::new_v4().to_string(),
            folder: FolderId::of(&workspace.root)?,
            purpose,
            steps: plan.steps.clone(),
        };
        replace_private_file_durably(&file, &serde_json::to_vec(&entry)?)?;
        Ok(entry)
    };
    let entry = begin().map_err(|error| Error::io("write in", &workspace.store, error))?;
    finish(board, entry, &mut plan.left)
}

/// Finishes the undo that was cut short, if one was.
pub fn resume(board: &OpenBoard) -> Result<()> {
    let _turn = lock(&board.record_turns.undoing);
    resume_in_turn(board)
}

/// The same for a caller that holds the turn for undoing.
pub fn resume_in_turn(board: &OpenBoard) -> Result<()> {
    let file = file_in(&board.workspace.store);
    let json = match fs::read(&file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        read => read.map_err(|error| Error::io("read", &file, error))?,
    };
    let mut entry: Entry = serde_json::from_slice(&json)
        .map_err(|error| Error::io("read", &file, io::Error::from(error)))?;
    // In a copy of the workspace, what lies outside it is the original's.
    if !entry.folder.is_at(&board.workspace.root) {
        entry
            .steps
            .retain(|step| step.paths().all(|path| !path.starts_with('/')));
    }
    let mut left = Vec::new();
    finish(board, entry, &mut left)?;
    tracing::warn!("an undo had been cut short, and is now finished");
    for Left { path, hindrance } in left {
        tracing::warn!("{path} is left as it is: {hindrance}");
    }
    Ok(())
}

fn finish(board: &OpenBoard, entry: Entry, left: &mut Vec<Left>) -> Result<Vec<FileChange>> {
    let workspace = &board.workspace;
    let taken = board.with_archive(|archive| apply(archive, &entry.steps, left));
    let taken = taken.map_err(|error| Error::io("sync", &workspace.root, error))?;
    if !taken.is_empty() {
        record(board, entry, &taken)?;
    }
    let file = file_in(&workspace.store);
    fs::remove_file(&file).map_err(|error| Error::io("remove", &file, error))?;
    Ok(taken)
}

fn record(board: &OpenBoard, entry: Entry, taken: &[FileChange]) -> Result<()> {
    let changes = board.engine.log().list_changes(taken)?;
    let mut requests = Vec::new();
    match entry.purpose {
        Purpose::PutBack(attempt) => {
            let cards = vec![attempt.card];
            let command = Command::Remember(Some(attempt), Change::Undone { changes, cards });
            requests.push(Request::new(&Actor::engine(), command));
        }
        Purpose::Asked {
            actor,
            cards,
            affected,
        } => {
            hide_from_watches(board, taken)?;
            let cleared = clear_alerts_about(board, &cards);
            requests.push(Request::new(
                &actor,
                Command::Undo(Change::Undone { changes, cards }, affected),
            ));
            requests.extend(
                cleared
                    .into_iter()
                    .map(|cleared| Request::new(&actor, Command::Announce(cleared))),
            );
        }
    }
    requests[0].id = Some(entry.id);
    // The rules refuse it only if a restore has taken its cards away, and then it has no place in the log.
    board.engine.submit_all(requests)?;
    Ok(())
}

fn file_in(store: &Path) -> PathBuf {
    store.join(FILE)
}
