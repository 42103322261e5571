//! Restores a backup. Nothing in the store changes until all of the backup has been verified.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use relevo_core::internal::{BlobStore, Blobs, Folder};
use relevo_core::{Error, ErrorKind, Result};
use relevo_definitions::workspace::Workspace;

use super::format::{END, LOG, Manifest};

/// Nothing else is unpacked, whatever a backup holds.
const KNOWN_ENTRIES: [&str; 4] = [LOG, END, "blobs", "attempts"];

/// Makes the backup in `file` the workspace's board. Only with `force` may it replace one.
///
/// Returns its manifest, and where the board that it replaced was put.
pub fn restore(
    workspace: &Workspace,
    file: &Path,
    force: bool,
) -> Result<(Manifest, Option<PathBuf>)> {
    let store = lock_store(workspace)?;
    // Taking the lock has finished an earlier run of this restore, which was cut short.
    if let Some(resumed) = store.resumed()
        && let Some(manifest) = manifest_if_restored(&store, file)
    {
        return Ok((manifest, resumed.aside.clone()));
    }
    if !force && store.has_board() {
        let hint = match manifest_if_restored(&store, file) {
            Some(_) => "it has the same events as the backup; --force restores it all the same",
            None => "--force replaces it, and keeps the old one in a folder beside it",
        };
        return Err(Error::refused("this workspace has a board already").with_hint(hint));
    }
    let staging = store.stage()?;
    let manifest = unpack(file, &staging.path()).map_err(|error| unusable(file, error))?;
    verify_log(&staging.path(), &manifest).map_err(|error| unusable(file, error.message()))?;
    let switched = store.restore(staging)?;
    Ok((manifest, switched.aside))
}

fn lock_store(workspace: &Workspace) -> Result<Folder> {
    if workspace.settings.current().store.url.is_some() {
        let cause = "a backup is restored to a folder, and this board is in a database";
        let hint = "restore it without `store.url`, \
            then `relevo store move postgres` to an empty database";
        return Err(Error::refused(cause).with_hint(hint));
    }
    workspace.make_own_folders()?;
    match Folder::lock(&workspace.store, true) {
        Err(error) if error.kind() == ErrorKind::Busy => {
            Err(Error::refused("another process holds the store")
                .with_hint("stop the server first"))
        }
        locked => locked,
    }
}

fn unusable(file: &Path, cause: impl Display) -> Error {
    Error::invalid(format!("{} cannot be restored: {cause}", file.display()))
        .with_hint("nothing was changed")
}

/// The backup's manifest, if the board ends where the backup does.
fn manifest_if_restored(store: &Folder, file: &Path) -> Option<Manifest> {
    // A damaged board is what a restore is for, and unpacking reports a damaged backup.
    let head = store.open_log().and_then(|log| log.head()).ok()?;
    let manifest = Manifest::in_file(file).ok()?;
    (manifest == Manifest::of(head)).then_some(manifest)
}

fn unpack(file: &Path, into: &Path) -> io::Result<Manifest> {
    let mut archive = tar::Archive::new(File::open(file)?);
    let mut entries = archive.entries()?;
    let manifest = Manifest::take_from(&mut entries)?;
    for entry in entries {
        let mut entry = entry?;
        let path = entry.path()?;
        let is_known = KNOWN_ENTRIES.iter().any(|name| path.starts_with(name));
        if is_known && entry.header().entry_type().is_file() {
            entry.unpack_in(into)?;
        }
    }
    verify_recorded_files(&Blobs::in_store(into))?;
    if !into.join(END).exists() {
        return Err(io::Error::other("it is cut short"));
    }
    Ok(manifest)
}

/// Reading a recorded file checks it against its hash.
fn verify_recorded_files(blobs: &Blobs) -> io::Result<()> {
    for hash in blobs.hashes()? {
        if !matches!(blobs.get(hash.to_hex().as_str()), Ok(Some(_))) {
            let cause = format!("its recorded file {hash} is damaged");
            return Err(io::Error::other(cause));
        }
    }
    Ok(())
}

fn verify_log(unpacked: &Path, manifest: &Manifest) -> Result<()> {
    let copy = Folder::lock(unpacked, false)?;
    let head = copy.open_log()?.verify()?;
    if Manifest::of(head) != *manifest {
        return Err(Error::invalid(
            "its log is not the one that its manifest describes",
        ));
    }
    Ok(())
}
