//! Changes a file that a person may be editing at the same moment.
//!
//! The new content is written to a draft, which then swaps names with the file. A plain rename,
//! as in `replace_file`, would destroy a save that came just before it. After a swap that save is
//! still there under the draft's name, so the change is made again on top of it.
//!
//! A change that only adds lines is appended instead. A program may hold the file open to append
//! to it, and after a swap it would go on writing to a file that has no name.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use relevo_core::internal::{SyncScope, create_folder_durably, sync};
use rustix::fs::{CWD, OFlags, RenameFlags, renameat_with};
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

/// Gives the file, durably, the content that `change` makes of its present one. `change` is given
/// `None` if the file is not there. If someone saves the file meanwhile, `change` is asked again
/// about their version.
///
/// Returns whether anything was written. After the error that the file keeps changing, the change
/// may be in it all the same, and the error may name a copy of what others have saved.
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
    // The file as it would be without this change. It is `on_disk` until a swap displaces a save.
    let mut theirs = on_disk.clone();
    let mut has_written = false;
    for _ in 0..MOST_TRIES {
        let new = change(theirs.as_deref())?;
        if on_disk.as_ref() == Some(&new) {
            return Ok(has_written);
        }
        if let Some(old) = &on_disk
            && append_lines(path, old, &new)?
        {
            return Ok(true);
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
    let mut message =
        "it keeps changing; stop the program that writes it, and try again".to_owned();
    // The last save to be displaced is nowhere else.
    if has_written && let Some(theirs) = theirs {
        let (_file, kept) = write_draft(folder_path, permissions_for(path), &theirs)?.keep()?;
        message += &format!(
            "; copy any lines that it lacks from {} and delete that",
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

/// Appends what `new` has after `old`, if that is all the change. Returns whether it did.
fn append_lines(path: &Path, old: &[u8], new: &[u8]) -> io::Result<bool> {
    if !old.ends_with(b"\n") {
        return Ok(false);
    }
    let Some(lines) = new.strip_prefix(old) else {
        return Ok(false);
    };
    // Writing through a symbolic or a hard link would change another file, which a swap never does.
    let opened = File::options()
        .read(true)
        .append(true)
        .custom_flags(OFlags::NOFOLLOW.bits() as i32)
        .open(path);
    // A file that cannot be opened so, such as a read-only one, may still be swapped.
    let Ok(mut file) = opened else {
        return Ok(false);
    };
    let mut latest = Vec::new();
    file.read_to_end(&mut latest)?;
    // Lines that others have appended since do no harm, but any other save does.
    let is_still_fit = latest.starts_with(old) && latest.ends_with(b"\n");
    if !is_still_fit || file.metadata()?.nlink() != 1 {
        return Ok(false);
    }
    if let Err(error) = file.write_all(lines) {
        // A disk that fills up must not leave half a line.
        file.set_len(latest.len() as u64)?;
        return Err(error);
    }
    sync(&file, SyncScope::Data)?;
    Ok(true)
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
    use std::io::{self, Write};

    use super::{rewrite, with_save};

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

    fn add_a_line(old: Option<&[u8]>) -> io::Result<Vec<u8>> {
        Ok([old.unwrap_or_default(), b"ours\n"].concat())
    }

    #[test]
    fn a_program_that_holds_the_file_open_goes_on_appending_to_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("note.md");
        fs::write(&path, "one\n").unwrap();
        let mut held = fs::File::options().append(true).open(&path).unwrap();

        assert!(rewrite(&path, add_a_line).unwrap());
        held.write_all(b"two\n").unwrap();

        assert_eq!(fs::read_to_string(&path).unwrap(), "one\nours\ntwo\n");
    }

    #[test]
    fn another_name_of_the_file_keeps_its_content() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("note.md");
        let other_name = folder.path().join("backup.md");
        fs::write(&path, "one\n").unwrap();
        fs::hard_link(&path, &other_name).unwrap();

        assert!(rewrite(&path, add_a_line).unwrap());

        assert_eq!(fs::read_to_string(&path).unwrap(), "one\nours\n");
        assert_eq!(fs::read_to_string(&other_name).unwrap(), "one\n");
    }

    #[test]
    fn a_displaced_save_is_kept_under_an_append_and_replaced_by_a_whole_save() {
        let after = |saved: &[u8]| with_save(Some(b"displaced ".to_vec()), Some(b"ours "), saved);
        assert_eq!(after(b"ours appended"), b"displaced appended");
        assert_eq!(after(b"all anew"), b"all anew");
    }
}
