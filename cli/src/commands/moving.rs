//! `relevo store move`: from redb to PostgreSQL, or back. The old copy is closed only once the new one is verified.
//!
//! The two copies never both take events: the folder is marked as moving for as long as it has a log and the database
//! may be open. A move that was killed is finished by running it again, or undone by moving the other way.

use std::io;
use std::sync::Arc;

use relevo_core::internal::{BlobStore, Blobs, Folder};
use relevo_core::{Error, ErrorKind, Head, Log, Result};
use relevo_definitions::workspace::Workspace;
use relevo_postgres::{Address, Database, Holding, Identity};
use serde_json::json;

use super::Context;
use crate::output::{count, say, with_spinner};
use relevo_host::keys::Keys;
use relevo_host::services::copier::note_copied;
use relevo_host::shared::{database_address, keep_leading};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Move the board to the database that `store.url` names, or from it to this folder; stop every server first
    Move { to: Place },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Place {
    Postgres,
    Redb,
}

pub fn run(context: &Context, Verb::Move { to }: Verb) -> Result<()> {
    let workspace = context.waiting_client()?.own_workspace()?;
    let address = database_address(&workspace)?.ok_or_else(|| {
        Error::invalid("the settings name no database").with_hint("set `store.url` in relevo.toml")
    })?;
    workspace.make_own_folders()?;
    let folder = Folder::lock(&workspace.store, true).map_err(|error| {
        if error.kind() == ErrorKind::Busy {
            in_use()
        } else {
            error
        }
    })?;
    let (head, next) = with_spinner("moving", || match to {
        Place::Postgres => to_postgres(&workspace, &folder, &address),
        Place::Redb => to_redb(&workspace, &folder, &address),
    })?;
    context.show(json!({ "events": head.seq(), "head": head.hash() }), |_| {
        say(format!(
            "moved {}, head {}; {next}",
            count(head.seq(), "event"),
            head.hash()
        ));
    });
    Ok(())
}

fn in_use() -> Error {
    Error::refused("a server is working this board").with_hint("stop every server first")
}

fn copy_files(from: &dyn BlobStore, to: &dyn BlobStore) -> Result<()> {
    let copy = |hash: blake3::Hash| {
        from.get(&hash.to_string())?
            .map_or(Ok(()), |content| to.put(&content).map(drop))
    };
    let copied: io::Result<()> = from
        .hashes()
        .and_then(|hashes| hashes.into_iter().try_for_each(copy));
    copied.map_err(|error| Error::unavailable(format!("cannot copy the recorded files: {error}")))
}

fn to_postgres(
    workspace: &Workspace,
    folder: &Folder,
    address: &Address,
) -> Result<(Head, String)> {
    let store = &workspace.store;
    if !Folder::holds_store(store) {
        return Err(Error::refused("this folder holds no board to move"));
    }
    if !Folder::holds_log(store) {
        let database = Arc::new(Database::open(address, false)?);
        let head = folder.watch(database)?.head()?;
        return Ok((head, "the board is in the database".to_owned()));
    }
    let log = folder.open_log_to_move()?;
    let head = log.head()?;
    if !(folder.is_moving() && has_open_copy(address, &log)?) {
        let identity = Identity {
            board: log.board_id(),
            secret: folder.secret_bytes()?,
        };
        let database = Arc::new(Database::to_move_into(address, identity)?);
        log.copy_into(&Log::over(database.clone()))?;
        copy_files(&Blobs::in_store(store), &*database)?;
        Keys::of(workspace, Some(database.clone())).share()?;
        note_copied(store, head.seq())?;
        folder.begin_move()?;
        database.set_closed(false)?;
    }
    log.close();
    drop(log);
    let aside = folder.move_out()?;
    Ok((head, format!("the old copy is in {}", aside.display())))
}

/// Whether the database is open and has all of this log. Other servers may have added to it.
fn has_open_copy(address: &Address, log: &Log) -> Result<bool> {
    if Database::holding(address, log.board_id())? != Holding::Open {
        return Ok(false);
    }
    Log::over(Arc::new(Database::open(address, false)?)).passed_through(log.head()?)
}

fn to_redb(workspace: &Workspace, folder: &Folder, address: &Address) -> Result<(Head, String)> {
    let next = "now remove `store.url` from relevo.toml".to_owned();
    if Folder::holds_log(&workspace.store) {
        let log = folder.open_log_to_move()?;
        match Database::holding(address, log.board_id())? {
            Holding::Closed => {
                folder.end_move()?;
                return Ok((log.head()?, next));
            }
            // The database may have gained events since the interrupted move, so it is copied again.
            Holding::Open if folder.is_moving() => {}
            Holding::Open | Holding::Absent => {
                return Err(Error::refused("this folder holds a board already")
                    .with_hint("move it into a workspace that has none"));
            }
        }
    }
    let database = Arc::new(Database::open(address, false)?);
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
    Ok((head, next))
}
