//! Writes a backup while the board is in use.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use relevo_core::internal::{BlobStore, Blobs, Scratch, SyncScope, sync, sync_path};
use relevo_core::{Error, ErrorKind, Head, Result};
use relevo_runner::AttemptFolder;
use tar::{Builder, Header};
use tempfile::NamedTempFile;

use super::format::{END, LOG, MANIFEST, Manifest};

/// Writes a backup of the board in `store` to `file`, which may replace only an earlier backup.
///
/// `copy_log` writes the log into the folder that it is given. It is called first: the files that
/// an event names are stored before the event, so none of them can then be missing.
pub fn write(
    store: &Path,
    blobs: &dyn BlobStore,
    file: &Path,
    copy_log: impl FnOnce(&Path) -> Result<Head>,
) -> Result<Manifest> {
    if file.symlink_metadata().is_ok() && Manifest::in_file(file).is_err() {
        let cause = format!("{} exists, and is not a backup", file.display());
        return Err(Error::invalid(cause).with_hint("name another file"));
    }
    let cannot_write = |error: io::Error| {
        let cause = format!("cannot write {}: {error}", file.display());
        Error::new(ErrorKind::Failed, cause)
    };
    let folder = file.parent().unwrap_or(file);
    let scratch = Scratch::inside(folder).map_err(cannot_write)?;
    let manifest = Manifest::of(copy_log(scratch.path())?);
    let draft = pack(store, blobs, scratch.path(), &manifest).map_err(cannot_write)?;
    put_in_place(draft, file, folder).map_err(cannot_write)?;
    Ok(manifest)
}

/// Makes the tar file in `scratch`, where the copy of the log is.
fn pack(
    store: &Path,
    blobs: &dyn BlobStore,
    scratch: &Path,
    manifest: &Manifest,
) -> io::Result<NamedTempFile> {
    fs::write(scratch.join(MANIFEST), serde_json::to_vec(manifest)?)?;
    fs::write(scratch.join(END), "")?;
    let draft = NamedTempFile::new_in(scratch)?;
    let mut tar = Builder::new(BufWriter::new(draft.as_file()));
    append_file(&mut tar, scratch, &scratch.join(MANIFEST))?;
    append_file(&mut tar, scratch, &scratch.join(LOG))?;
    append_recorded_files(&mut tar, blobs)?;
    for attempt in AttemptFolder::all_in(store) {
        for path in AttemptFolder::new(store, attempt).lasting_files() {
            append_file(&mut tar, store, &path)?;
        }
    }
    append_file(&mut tar, scratch, &scratch.join(END))?;
    tar.into_inner()?.flush()?;
    Ok(draft)
}

/// They get the names that they have in a store's folder, even if they come from a database.
fn append_recorded_files(tar: &mut Builder<impl Write>, blobs: &dyn BlobStore) -> io::Result<()> {
    let layout = Blobs::in_store(Path::new(""));
    for hash in blobs.hashes()? {
        // `gc` may have removed it since it was listed.
        let Some(content) = blobs.get(&hash.to_string())? else {
            continue;
        };
        let mut header = Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o600);
        tar.append_data(&mut header, layout.path(&hash), &content[..])?;
    }
    Ok(())
}

/// Adds a file under its path from `top`, unless `gc` has removed it meanwhile.
fn append_file(tar: &mut Builder<impl Write>, top: &Path, path: &Path) -> io::Result<()> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let metadata = file.metadata()?;
    let mut header = Header::new_gnu();
    header.set_metadata(&metadata);
    // A running attempt's log may grow or shrink, and the entry must have the length in its header.
    let content = file.chain(io::repeat(0)).take(metadata.len());
    tar.append_data(&mut header, path.strip_prefix(top).unwrap_or(path), content)
}

fn put_in_place(draft: NamedTempFile, file: &Path, folder: &Path) -> io::Result<()> {
    sync(draft.as_file(), SyncScope::All)?;
    draft.persist(file)?;
    sync_path(folder)
}
