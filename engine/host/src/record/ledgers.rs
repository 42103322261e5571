//! The ledgers in the store, one for each root, and the turns that are taken at them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::internal::{Attempt, Source, State};
use relevo_core::{Error, Result, Time};
use relevo_record::{Ledger, Look, Progress, Root};

use super::mark::Mark;
use super::scope::ignore_rules;
use crate::alerts::free_mib;
use crate::board::OpenBoard;
use crate::heap;
use crate::locking::lock;

const FOLDER: &str = "record";

/// What is particular to one look.
pub struct Occasion<'a> {
    /// When the work of some open attempts ended, if that was a while ago.
    pub endings: &'a BTreeMap<Attempt, Time>,
    pub report: &'a dyn Fn(Progress),
}

/// Looks at a root, lets `then` use its ledger, and saves that.
pub fn look_at<T>(
    board: &OpenBoard,
    root: &Root,
    occasion: &Occasion,
    then: impl FnOnce(&mut Ledger) -> T,
) -> Result<T> {
    let store = &board.workspace.store;
    let file = file_of(store, root);
    let turn = board.record_turns.at(&file);
    let _turn = lock(&turn);
    let loaded = Ledger::load(&file).map_err(|error| Error::io("read", &file, error))?;
    let mut ledger = loaded.unwrap_or_else(|| Ledger::new(root.clone()));
    ledger.keep_open(|attempt| Mark::exists(store, attempt));

    let ignore = ignore_rules(&board.workspace)?;
    let looked = board.with_archive(|archive| {
        ledger.look(&Look {
            archive,
            ignore: &ignore,
            cap: u64::from(board.settings().record.max_mib) << 20,
            // The log and the work itself need the other half.
            room_on_disk: free_mib(store).map_or(u64::MAX, |free| (free << 20) / 2),
            last_event: &|| board.engine.look(State::seq).map_err(io::Error::other),
            endings: occasion.endings,
            report: occasion.report,
        })
    });
    looked.map_err(|error| Error::io("keep copies of files in", store, error))?;
    let answer = then(&mut ledger);
    ledger
        .save(&file)
        .map_err(|error| Error::io("write", &file, error))?;
    // A look takes memory for each file, and the next one is most likely on another thread.
    drop(ledger);
    heap::give_back();
    Ok(answer)
}

/// Removes an attempt's mark, and the ledgers that only it had a use for.
pub fn remove_record(board: &OpenBoard, mark: &Mark) -> Result<()> {
    let workspace = &board.workspace;
    mark.remove(&workspace.store)
        .map_err(|error| Error::io("clean up in", &workspace.store, error))?;
    // There is no end to worktrees and single files, and little is saved by remembering one.
    let is_passing = |root: &&Root| {
        let path = workspace.root.join(&root.path);
        path.starts_with(&workspace.store) || !path.is_dir()
    };
    mark.roots
        .iter()
        .filter(is_passing)
        .try_for_each(|root| discard(board, root))
}

/// Removes the ledger of a root that no attempt is likely to need again, unless one is using it.
fn discard(board: &OpenBoard, root: &Root) -> Result<()> {
    let file = file_of(&board.workspace.store, root);
    remove_if(board, &file, |_| true)
}

/// Removes the ledgers that have not looked since `cutoff`, so that their contents can go too.
pub fn remove_unused_ledgers(board: &OpenBoard, cutoff: Time) -> Result<()> {
    for file in ledger_files(&board.workspace.store) {
        remove_if(board, &file, |ledger| ledger.looked() < cutoff)?;
    }
    Ok(())
}

/// Shows `visit` each ledger as it was last saved.
pub fn read_ledgers(board: &OpenBoard, mut visit: impl FnMut(&Ledger)) -> Result<()> {
    for file in ledger_files(&board.workspace.store) {
        let loaded = Ledger::load(&file).map_err(|error| Error::io("read", &file, error))?;
        loaded.iter().for_each(&mut visit);
    }
    Ok(())
}

/// Lets `edit` change each ledger, and saves it.
pub fn edit_ledgers(board: &OpenBoard, mut edit: impl FnMut(&mut Ledger)) -> Result<()> {
    for file in ledger_files(&board.workspace.store) {
        let turn = board.record_turns.at(&file);
        let _turn = lock(&turn);
        let failed = |error| Error::io("rewrite", &file, error);
        if let Some(mut ledger) = Ledger::load(&file).map_err(failed)? {
            edit(&mut ledger);
            ledger.save(&file).map_err(failed)?;
        }
    }
    Ok(())
}

fn remove_if(board: &OpenBoard, file: &Path, is_unwanted: impl Fn(&Ledger) -> bool) -> Result<()> {
    let turn = board.record_turns.at(file);
    let _turn = lock(&turn);
    let failed = |error| Error::io("remove", file, error);
    let Some(mut ledger) = Ledger::load(file).map_err(failed)? else {
        return Ok(());
    };
    ledger.keep_open(|attempt| Mark::exists(&board.workspace.store, attempt));
    if !ledger.is_in_use() && is_unwanted(&ledger) {
        fs::remove_file(file).map_err(failed)?;
    }
    Ok(())
}

fn file_of(store: &Path, root: &Root) -> PathBuf {
    store.join(FOLDER).join(Ledger::file_name(root))
}

fn ledger_files(store: &Path) -> Vec<PathBuf> {
    // There is no such folder before the first record.
    let entries = store
        .join(FOLDER)
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let files = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
    files.map(|entry| entry.path()).collect()
}
