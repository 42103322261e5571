//! Changes a file that a person may be editing at the same moment.
//!
//! The new content is written to a draft, which then swaps names with the file. A plain rename,
//! as in `replace_file`, would destroy a save that came just before it. After a swap that save is
//! still there under the draft's name, so the change is made again on top of it.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use relevo_core::internal::{SyncScope, create_folder_durably, sync};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::NamedTempFile;

const MOST_TRIES: usize = 100;

/// What came of putting a draft in a file's place.
enum Outcome {
    Installed,
    /// The file was not there, but somebody has made it since. It is as they left it.
    Preempted,
    /// The draft is in place, but it displaced this content, which somebody had just saved.
    Displaced(Vec<u8>),
}

/// Replaces the file, atomically and durably, with what `change` makes of its content. `change` is
/// given `None` if the file is not there. If someone saves the file meanwhile, `change` is asked
/// again about their version.
///
/// Returns whether anything was written.
pub fn rewrite(
    path: &Path,
    mut change: impl FnMut(Option<&[u8]>) -> io::Result<Vec<u8>>,
) -> io::Result<bool> {
    // A link is followed, not replaced. A file that is not there yet has only the path given.
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder_path = path.parent().unwrap_or(path);
    create_folder_durably(folder_path)?;
    let folder = File::open(folder_path)?;
    // The lock makes Relevo's own writers take turns. Where the file system has no locks, they
    // are caught as a person's saves are.
    let _ = folder.lock();

    let mut on_disk = read(path)?;
    // The file as it would be without this change. A swap that displaces a save makes the two differ.
    let mut theirs = on_disk.clone();
    let mut has_written = false;
    for _ in 0..MOST_TRIES {
        let new = change(theirs.as_deref())?;
        if on_disk.as_ref() == Some(&new) {
            return Ok(has_written);
        }
        let draft = write_draft(folder_path, permissions_for(path), &new)?;
        let latest = read(path)?;
        if latest != on_disk {
            theirs = latest
                .as_deref()
                .map(|saved| with_save(theirs, on_disk.as_deref(), saved));
            on_disk = latest;
            continue;
        }
        let outcome = match &on_disk {
            Some(expected) => swap(draft, path, expected, &folder)?,
            None => create(draft, path)?,
        };
        match outcome {
            Outcome::Installed => {
                sync(&folder, SyncScope::All)?;
                return Ok(true);
            }
            Outcome::Preempted => {}
            Outcome::Displaced(saved) => {
                theirs = Some(with_save(theirs, on_disk.as_deref(), &saved));
                on_disk = Some(new);
                has_written = true;
            }
        }
    }
    let mut message = "it keeps changing; stop the program that writes it".to_owned();
    // The last save to be displaced is nowhere else.
    if has_written && let Some(theirs) = theirs {
        let (_file, kept) = write_draft(folder_path, permissions_for(path), &theirs)?.keep()?;
        message += &format!(
            ", and see {} for lines that the file may lack",
            kept.display()
        );
    }
    Err(io::Error::other(message))
}

/// Renames a file, and makes the folder that it goes to. It never replaces another file.
pub fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    if let Some(folder) = to.parent() {
        fs::create_dir_all(folder)?;
    }
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Ok(()) => Ok(()),
        // Not every file system has that flag, and nothing is in the way.
        Err(_) if to.symlink_metadata().is_err() => fs::rename(from, to),
        Err(error) => Err(error.into()),
    }
}

/// Brings `theirs` up to date with a save, which turned the file from `before` into `saved`.
///
/// An editor saves all of its text, so that replaces `theirs`. A program that only appends does not
/// write its displaced lines again, so what it added goes after them.
fn with_save(theirs: Option<Vec<u8>>, before: Option<&[u8]>, saved: &[u8]) -> Vec<u8> {
    let appended = before.and_then(|before| saved.strip_prefix(before));
    match (theirs, appended) {
        (Some(theirs), Some(appended)) => [&theirs, appended].concat(),
        _ => saved.to_vec(),
    }
}

fn write_draft(
    folder: &Path,
    permissions: Permissions,
    content: &[u8],
) -> io::Result<NamedTempFile> {
    let mut draft = tempfile::Builder::new()
        .prefix(".relevo-")
        .permissions(permissions)
        .tempfile_in(folder)?;
    draft.write_all(content)?;
    sync(draft.as_file(), SyncScope::Data)?;
    Ok(draft)
}

fn create(draft: NamedTempFile, path: &Path) -> io::Result<Outcome> {
    match draft.persist_noclobber(path) {
        Ok(_file) => Ok(Outcome::Installed),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(Outcome::Preempted),
        Err(failure) => Err(failure.error),
    }
}

fn swap(draft: NamedTempFile, path: &Path, expected: &[u8], folder: &File) -> io::Result<Outcome> {
    if renameat_with(CWD, draft.path(), CWD, path, RenameFlags::EXCHANGE).is_err() {
        // Not every file system can swap two names.
        draft.persist(path)?;
        return Ok(Outcome::Installed);
    }
    sync(folder, SyncScope::All)?;
    match read(draft.path())? {
        Some(saved) if saved != expected => Ok(Outcome::Displaced(saved)),
        _ => Ok(Outcome::Installed),
    }
}

fn permissions_for(path: &Path) -> Permissions {
    match path.metadata() {
        Ok(file) => file.permissions(),
        // It is a new file, and the umask applies as it does to any other.
        Err(_) => Permissions::from_mode(0o666),
    }
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Ok(content) => Ok(Some(content)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::rewrite;

    #[test]
    fn a_save_that_comes_in_between_is_built_on() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("note.md");
        let mut saves = ["theirs\n", "theirs, again\n"].into_iter();
        let append = |old: Option<&[u8]>| {
            if let Some(text) = saves.next() {
                fs::write(&path, text).unwrap();
            }
            Ok([old.unwrap_or_default(), b"ours\n"].concat())
        };
        assert!(rewrite(&path, append).unwrap());
        assert_eq!(fs::read_to_string(&path).unwrap(), "theirs, again\nours\n");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
