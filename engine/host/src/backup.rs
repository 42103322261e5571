//! A backup: a tar file with a manifest, the log, the recorded files, the attempts' logs, and a mark at its end.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::internal::{BlobStore, Blobs, Folder, Scratch, SyncScope, sync, sync_path};
use relevo_core::{Error, ErrorKind, Head, Result, Seq};
use relevo_definitions::workspace::Workspace;
use relevo_runner::AttemptFolder;
use serde::{Deserialize, Serialize};
use serde_json::json;

const FORMAT: u32 = 1;
const MANIFEST: &str = "relevo-backup.json";
const LOG: &str = "events.redb";
/// tar cannot tell that it was cut between two files.
const END: &str = "end";

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub events: Seq,
    pub head: String,
}

impl Manifest {
    fn of(head: Head) -> Self {
        Self {
            format: FORMAT,
            events: head.seq(),
            head: head.hash(),
        }
    }
}

fn cannot(doing: &str, path: &Path, error: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Failed,
        format!("cannot {doing} {}: {error}", path.display()),
    )
}

/// `copy_log` writes the log into the folder that it is given. The files that its events name were stored before them.
pub fn write(
    store: &Path,
    blobs: &dyn BlobStore,
    file: &Path,
    copy_log: impl FnOnce(&Path) -> Result<Head>,
) -> Result<Manifest> {
    if file.symlink_metadata().is_ok() && read_manifest(file).is_err() {
        return Err(
            Error::invalid(format!("{} exists, and is not a backup", file.display()))
                .with_hint("name another file"),
        );
    }
    let folder = file.parent().unwrap_or(file);
    let scratch = Scratch::inside(folder).map_err(|error| cannot("write", file, error))?;
    let manifest = Manifest::of(copy_log(scratch.path())?);
    let pack = || -> io::Result<()> {
        fs::write(scratch.path().join(MANIFEST), json!(manifest).to_string())?;
        fs::write(scratch.path().join(END), "")?;
        let draft = tempfile::NamedTempFile::new_in(scratch.path())?;
        let mut tar = tar::Builder::new(BufWriter::new(draft.as_file()));
        [MANIFEST, LOG]
            .into_iter()
            .try_for_each(|name| append(&mut tar, scratch.path(), &scratch.path().join(name)))?;
        for hash in blobs.hashes()? {
            let (Some(content), mut header) =
                (blobs.get(&hash.to_string())?, tar::Header::new_gnu())
            else {
                continue;
            };
            header.set_size(content.len() as u64);
            header.set_mode(0o600);
            tar.append_data(
                &mut header,
                Blobs::in_store(Path::new("")).path(&hash),
                &content[..],
            )?;
        }
        let mut logs = AttemptFolder::all_in(store)
            .flat_map(|attempt| AttemptFolder::new(store, attempt).lasting_files());
        logs.try_for_each(|path| append(&mut tar, store, &path))?;
        append(&mut tar, scratch.path(), &scratch.path().join(END))?;
        tar.into_inner()?.flush()?;
        sync(draft.as_file(), SyncScope::All)?;
        draft.persist(file)?;
        sync_path(folder)
    };
    pack()
        .map(|()| manifest)
        .map_err(|error| cannot("write", file, error))
}

/// A running attempt's log may grow meanwhile, and `gc` may remove a file.
fn append(tar: &mut tar::Builder<impl Write>, top: &Path, path: &Path) -> io::Result<()> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let (mut header, metadata) = (tar::Header::new_gnu(), file.metadata()?);
    header.set_metadata(&metadata);
    tar.append_data(
        &mut header,
        path.strip_prefix(top).unwrap_or(path),
        file.chain(io::repeat(0)).take(metadata.len()),
    )
}

fn manifest(entries: &mut tar::Entries<File>) -> io::Result<Manifest> {
    let first = entries
        .next()
        .and_then(Result::ok)
        .filter(|entry| entry.path().is_ok_and(|path| path == Path::new(MANIFEST)));
    let manifest: Manifest = serde_json::from_reader(
        first.ok_or_else(|| io::Error::other("it is not a backup of Relevo's"))?,
    )?;
    if manifest.format == FORMAT {
        Ok(manifest)
    } else {
        Err(io::Error::other("a newer Relevo wrote it"))
    }
}

/// Returns its manifest, and where the board that it replaced was put.
pub fn restore(
    workspace: &Workspace,
    file: &Path,
    force: bool,
) -> Result<(Manifest, Option<PathBuf>)> {
    let store = &workspace.store;
    if workspace.settings.current().store.url.is_some() {
        return Err(Error::refused("a backup is restored to a folder, and this board is in a database")
            .with_hint("restore it without `store.url`, then `relevo store move postgres` to an empty database"));
    }
    workspace.make_own_folders()?;
    let in_use = |error: Error| match error.kind() {
        ErrorKind::Busy => {
            Error::refused("another process holds the store").with_hint("stop the server first")
        }
        _ => error,
    };
    let folder = Folder::lock(store, true).map_err(in_use)?;
    if let Some(resumed) = folder.resumed()
        && let Some(manifest) = manifest_if_restored(&folder, file)
    {
        return Ok((manifest, resumed.aside.clone()));
    }
    if !force && folder.has_board() {
        let hint = match manifest_if_restored(&folder, file) {
            Some(_) => "it has the same events as the backup; --force restores it all the same",
            None => "--force replaces it, and keeps the old one in a folder beside it",
        };
        return Err(Error::refused("this workspace has a board already").with_hint(hint));
    }
    let staging = folder.stage()?;
    let unusable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("{} cannot be restored: {cause}", file.display()))
            .with_hint("nothing was changed")
    };
    let manifest = unpack(file, &staging.path()).map_err(|error| unusable(&error))?;
    let head = Folder::lock(&staging.path(), false)
        .and_then(|copy| copy.open_log()?.verify())
        .map_err(|error| unusable(&error.message()))?;
    if Manifest::of(head) != manifest {
        return Err(unusable(
            &"its log is not the one that its manifest describes",
        ));
    }
    Ok((manifest, folder.restore(staging)?.aside))
}

/// The backup's manifest, if the board ends where the backup does. A restore reports whatever cannot be read here.
fn manifest_if_restored(folder: &Folder, file: &Path) -> Option<Manifest> {
    let head = folder.open_log().and_then(|log| log.head()).ok()?;
    read_manifest(file)
        .ok()
        .filter(|manifest| *manifest == Manifest::of(head))
}

fn read_manifest(file: &Path) -> io::Result<Manifest> {
    manifest(&mut tar::Archive::new(File::open(file)?).entries()?)
}

fn unpack(file: &Path, into: &Path) -> io::Result<Manifest> {
    let mut archive = tar::Archive::new(File::open(file)?);
    let mut entries = archive.entries()?;
    let manifest = manifest(&mut entries)?;
    for entry in entries {
        let mut entry = entry?;
        let path = entry.path()?;
        let is_known = [LOG, END, "blobs", "attempts"]
            .iter()
            .any(|name| path.starts_with(name));
        if is_known && entry.header().entry_type().is_file() {
            entry.unpack_in(into)?;
        }
    }
    let blobs = Blobs::in_store(into);
    if let Some(hash) = blobs.hashes()?.into_iter().find(|hash| {
        !blobs
            .get(hash.to_hex().as_str())
            .is_ok_and(|content| content.is_some())
    }) {
        return Err(io::Error::other(format!(
            "its recorded file {hash} is damaged"
        )));
    }
    if into.join(END).exists() {
        Ok(manifest)
    } else {
        Err(io::Error::other("it is cut short"))
    }
}
