//! `relevo store move`: from redb to PostgreSQL, or back. The old copy is closed only once the new one is verified.

use std::sync::Arc;
use std::{fs, io};

use relevo_core::internal::{BlobStore, Blobs, Folder};
use relevo_core::{Error, ErrorKind, Head, Log, Result};
use relevo_definitions::workspace::Workspace;
use relevo_postgres::{Address, Database, Identity};
use serde_json::json;

use super::Context;
use crate::host::{Keys, database_address, keep_leading, note_copied};
use crate::output::{count, say, with_spinner};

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
    if !Folder::holds_log(&workspace.store) {
        return Err(Error::refused("this folder holds no board to move"));
    }
    let (log, secret) = (folder.open_log()?, folder.secret_bytes()?);
    let database = Arc::new(Database::to_move_into(
        address,
        Identity {
            board: log.board_id(),
            secret,
        },
    )?);
    let head = log.copy_into(&Log::over(database.clone()))?;
    copy_files(&Blobs::in_store(&workspace.store), &*database)?;
    Keys::of(workspace, Some(database.clone())).share()?;
    note_copied(&workspace.store, head.seq())?;
    log.close();
    database.set_closed(false)?;
    let aside = workspace.store.join(format!(
        "moved-{}",
        chrono::Utc::now().format("%Y%m%dT%H%M%S%.3f")
    ));
    folder
        .set_log_aside(&aside)
        .map_err(|error| Error::io("make", &aside, error))?;
    Ok((head, format!("the old copy is in {}", aside.display())))
}

fn to_redb(workspace: &Workspace, folder: &Folder, address: &Address) -> Result<(Head, String)> {
    let (store, database) = (&workspace.store, Arc::new(Database::open(address, false)?));
    if Folder::holds_log(store) {
        return Err(Error::refused("this folder holds a board already")
            .with_hint("move it into a workspace that has none"));
    }
    if !database.take_lead()? {
        return Err(in_use());
    }
    keep_leading(&database, None)?;
    let scratch = tempfile::Builder::new()
        .prefix("moving-")
        .tempdir_in(store)
        .map_err(|error| Error::io("write in", store, error))?;
    let head = folder.watch(database.clone())?.copy_to(scratch.path())?;
    copy_files(&*database, &Blobs::in_store(store))?;
    Keys::of(workspace, None).take_shared(&database.standing()?.keys)?;
    folder
        .replace_log(scratch.path(), &scratch.path().join("old"))
        .map_err(|error| Error::io("write in", store, error))?;
    folder.save_secret(database.identity.secret)?;
    let _ = fs::remove_file(store.join("lease"));
    database
        .set_closed(true)
        .map(|()| (head, "now remove `store.url` from relevo.toml".to_owned()))
}
