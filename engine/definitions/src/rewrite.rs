//! Changing a file that a person may be editing at the same moment.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::{fs, io};

use relevo_core::internal::{SyncScope, create_folder_durably, sync};
use rustix::fs::{CWD, RenameFlags, renameat_with};

const MOST_TRIES: usize = 100;

/// Replaces the file, atomically and durably, with what `change` makes of its content (`None` if it is not there).
/// If someone saves it meanwhile, `change` is asked again about their version. Returns whether anything was written.
pub fn rewrite(
    path: &Path,
    mut change: impl FnMut(Option<&[u8]>) -> io::Result<Vec<u8>>,
) -> io::Result<bool> {
    // Through a link to where it really is.
    let path = &path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(path);
    create_folder_durably(folder)?;
    // Relevo's own writers take turns.
    let turn = File::open(folder)?;
    let _ = turn.lock();
    let (mut expected, mut theirs) = (read(path)?, None);
    for _ in 0..MOST_TRIES {
        let new = change(theirs.as_deref().or(expected.as_deref()))?;
        if expected.as_ref() == Some(&new) {
            return Ok(theirs.is_some());
        }
        let mut draft = tempfile::Builder::new()
            .prefix(".relevo-")
            .permissions(mode_of(path))
            .tempfile_in(folder)?;
        draft.write_all(&new)?;
        sync(draft.as_file(), SyncScope::Data)?;
        let now = read(path)?;
        if now != expected {
            (expected, theirs) = (now, None);
            continue;
        }
        if expected.is_none() {
            match draft.persist_noclobber(path) {
                Err(failure) if failure.error.kind() == io::ErrorKind::AlreadyExists => continue,
                made => drop(made?),
            }
        } else if renameat_with(CWD, draft.path(), CWD, path, RenameFlags::EXCHANGE).is_err() {
            // Not every file system can swap two names.
            draft.persist(path)?;
        } else if let Some(saved) = sync(&turn, SyncScope::All)
            .and_then(|()| read(draft.path()))?
            .filter(|saved| Some(saved) != expected.as_ref())
        {
            (expected, theirs) = (Some(new), Some(saved));
            continue;
        }
        return sync(&turn, SyncScope::All).map(|()| true);
    }
    Err(io::Error::other("it keeps changing"))
}

/// A rename that never replaces a file.
pub fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        Err(_) if to.symlink_metadata().is_err() => fs::rename(from, to),
        moved => Ok(moved?),
    }
}

fn mode_of(path: &Path) -> fs::Permissions {
    path.metadata().map_or_else(
        |_| std::os::unix::fs::PermissionsExt::from_mode(0o666),
        |file| file.permissions(),
    )
}

fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_save_that_comes_in_between_is_built_on() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("note.md");
        let mut saves = vec!["theirs, again\n", "theirs\n"];
        let append = |old: Option<&[u8]>| {
            saves
                .pop()
                .into_iter()
                .for_each(|text| std::fs::write(&path, text).unwrap());
            Ok([old.unwrap_or_default(), b"ours\n"].concat())
        };
        assert!(super::rewrite(&path, append).unwrap());
        assert_eq!(
            std::fs::read_to_string(&path).unwrap(),
            "theirs, again\nours\n"
        );
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    }
}
