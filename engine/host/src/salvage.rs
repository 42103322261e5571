//! What can be saved of a damaged store: the events before its first damaged frame.
//!
//! The store does not open, so everything here searches the log's file itself.

use std::path::Path;

use relevo_core::internal::{Blobs, Folder, Salvage};
use relevo_core::{Error, ErrorKind, Result};

use crate::backup::{self, Manifest};

/// Writes a backup of the sound events to a new file.
pub fn back_up(store: &Path, file: &Path) -> Result<Manifest> {
    if file.symlink_metadata().is_ok() {
        let message = format!(
            "{} exists, and may hold more than can be salvaged",
            file.display()
        );
        return Err(Error::invalid(message).with_hint("name a new file"));
    }
    backup::write(store, &Blobs::in_store(store), file, |folder| {
        let head = Salvage::search(store)?.copy_to(folder)?;
        if head.seq() == 0 {
            return Err(Error::new(ErrorKind::Damaged, "no event can be saved"));
        }
        Ok(head)
    })
}

/// Adds to an error about damage how much of the log is sound. Opening the store may have met later
/// damage than the first. Any other error is returned as it is.
pub fn with_extent_of_damage(error: Error, store: &Path) -> Error {
    let is_damage = error.kind() == ErrorKind::Damaged && !error.is_of_newer_format();
    if !is_damage || !Folder::holds_log(store) {
        return error;
    }
    // If even the search fails, the first error says more than that of the search would.
    let Ok(salvage) = Salvage::search(store) else {
        return error;
    };
    let last_sound = salvage.head().seq();
    if last_sound == 0 {
        let message = format!("{error}; no event can be saved");
        return Error::new(ErrorKind::Damaged, message)
            .with_hint("`relevo restore FILE --force` puts a backup in its place");
    }
    let message = format!(
        "{error}; events 1 to {last_sound} are sound, and the first damaged or missing frame is in \
         the commit that begins at event {}",
        last_sound + 1
    );
    Error::new(ErrorKind::Damaged, message).with_hint(
        "restore a backup; or keep the sound events with `relevo backup --salvage FILE`, then \
         `relevo restore FILE --force`",
    )
}
