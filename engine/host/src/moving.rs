//! Moving a board from its folder to PostgreSQL, or back.
//!
//! The old copy is closed only once the new one is verified. The two never both take events: the
//! folder is marked as moving for as long as it has a log and the database may be open. A move that
//! was killed is finished by running it again, or undone by moving the other way.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use relevo_core::internal::{BlobStore, Blobs, Folder};
use relevo_core::{Error, ErrorKind, Head, Log, Result};
use relevo_definitions::workspace::Workspace;
use relevo_postgres::{Address, Database, Holding, Identity};

use crate::keys::Keys;
use crate::services::copier::note_copied;
use crate::shared::{database_address, keep_leading};

/// A board that is in the database now.
pub struct InDatabase {
    /// The end of its log.
    pub head: Head,
    /// Where the folder's log was put aside. `None` if an earlier move had done that already.
    pub old_copy: Option<PathBuf>,
}

/// Moves the board to the database that the settings name.
pub fn to_postgres(workspace: &Workspace) -> Result<InDatabase> {
    let address = required_address(workspace)?;
    let folder = lock_folder(workspace)?;
    if !Folder::holds_store(&workspace.store) {
        return Err(Error::refused("this folder holds no board to move"));
    }
    if !Folder::holds_log(&workspace.store) {
        let database = Arc::new(Database::open(&address, false)?);
        return Ok(InDatabase {
            head: folder.watch(database)?.head()?,
            old_copy: None,
        });
    }

    let log = folder.open_log_to_move()?;
    let head = log.head()?;
    let is_copied_already = folder.is_moving() && has_open_copy(&address, &log)?;
    if !is_copied_already {
        let identity = Identity {
            board: log.board_id(),
            secret: folder.secret_bytes()?,
        };
        let database = Arc::new(Database::to_move_into(&address, identity)?);
        log.copy_into(&Log::over(database.clone()))?;
        copy_files(&Blobs::in_store(&workspace.store), &*database)?;
        Keys::of(workspace, Some(database.clone())).share()?;
        note_copied(&workspace.store, head.seq())?;
        folder.begin_move()?;
        database.set_closed(false)?;
    }
    log.close();
    drop(log);
    Ok(InDatabase {
        head,
        old_copy: Some(folder.move_out()?),
    })
}

/// Moves the board from the database that the settings name to the workspace's own folder, and
/// returns the end of its log.
pub fn to_redb(workspace: &Workspace) -> Result<Head> {
    let address = required_address(workspace)?;
    let folder = lock_folder(workspace)?;
    if Folder::holds_log(&workspace.store) {
        let log = folder.open_log_to_move()?;
        match Database::holding(&address, log.board_id())? {
            // An earlier move got at least as far as closing the database.
            Holding::Closed => {
                folder.end_move()?;
                return log.head();
            }
            // The database may have gained events since the interrupted move, so it is copied again.
            Holding::Open if folder.is_moving() => {}
            Holding::Open | Holding::Absent => {
                return Err(Error::refused("this folder holds a board already")
                    .with_hint("move it into a workspace that has none"));
            }
        }
    }

    let database = Arc::new(Database::open(&address, false)?);
    if !database.take_lead_once_free()? {
        return Err(in_use());
    }
    keep_leading(&database, None)?;
    let staging = folder.stage()?;
    let head = folder.watch(database.clone())?.copy_to(&staging.path())?;
    copy_files(&*database, &Blobs::in_store(&staging.path()))?;
    Keys::of(workspace, None).take_shared(&database.standing()?.keys)?;
    folder.move_in(staging, database.identity.secret)?;
    database.set_closed(true)?;
    folder.end_move()?;
    Ok(head)
}

fn required_address(workspace: &Workspace) -> Result<Address> {
    database_address(workspace)?.ok_or_else(|| {
        Error::invalid("the settings name no database").with_hint("set `store.url` in relevo.toml")
    })
}

fn lock_folder(workspace: &Workspace) -> Result<Folder> {
    workspace.make_own_folders()?;
    match Folder::lock(&workspace.store, true) {
        Err(error) if error.kind() == ErrorKind::Busy => Err(in_use()),
        locked => locked,
    }
}

fn in_use() -> Error {
    Error::refused("a server is working this board").with_hint("stop every server first")
}

/// Whether the database is open and has all of this log. Other servers may have added to it.
fn has_open_copy(address: &Address, log: &Log) -> Result<bool> {
    if Database::holding(address, log.board_id())? != Holding::Open {
        return Ok(false);
    }
    let database = Arc::new(Database::open(address, false)?);
    Log::over(database).passed_through(log.head()?)
}

fn copy_files(from: &dyn BlobStore, to: &dyn BlobStore) -> Result<()> {
    let cannot_copy =
        |error: io::Error| Error::unavailable(format!("cannot copy the recorded files: {error}"));
    for hash in from.hashes().map_err(cannot_copy)? {
        if let Some(content) = from.get(&hash.to_string()).map_err(cannot_copy)? {
            to.put(&content).map_err(cannot_copy)?;
        }
    }
    Ok(())
}
