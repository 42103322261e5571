//! Whether the store has room, and lies where nothing else will write to it.

use std::path::Path;

use relevo_definitions::workspace::Workspace;

use super::diagnosis::{Diagnosis, Level};
use crate::alerts::{free_mib, low_disk};

/// The names of synced folders. An account's name may follow, after a space or a dash.
const SYNCED_FOLDERS: [&str; 7] = [
    "Dropbox",
    "Mobile Documents",
    "CloudStorage",
    "OneDrive",
    "Google Drive",
    "Nextcloud",
    "ownCloud",
];
/// What sync programs leave at the top of a folder of any name.
const SYNC_MARKERS: [&str; 4] = [
    ".stfolder",
    ".dropbox.cache",
    ".sync/ID",
    ".nextcloudsync.log",
];

/// The free space, and whether the store is in a synced folder.
pub fn check_disk(workspace: &Workspace) -> Vec<Diagnosis> {
    let mut found = vec![check_space(workspace)];
    // A store that has not been made yet is judged by its path as written.
    let store = workspace.store.canonicalize();
    let store = store.as_ref().unwrap_or(&workspace.store);
    if let Some(folder) = store.ancestors().find(|folder| is_synced(folder)) {
        let message = format!(
            "the store is inside {}, a synced folder; syncing a database in use damages it",
            folder.display()
        );
        let hint = "move it out, and set `store.dir` in relevo.toml";
        found.push(Diagnosis::error("store_synced", message).with_hint(hint));
    }
    found
}

fn check_space(workspace: &Workspace) -> Diagnosis {
    if let Some(reason) = low_disk(workspace, 1.0) {
        return Diagnosis::of_reason(Level::Error, reason);
    }
    let free = free_mib(&workspace.root).unwrap_or_default();
    Diagnosis::ok("disk", format!("{free} MiB of disk is free"))
}

fn is_synced(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has_synced_name = SYNCED_FOLDERS
        .iter()
        .filter_map(|service| name.strip_prefix(service))
        .any(|rest| rest.is_empty() || rest.starts_with([' ', '-']));
    has_synced_name
        || SYNC_MARKERS
            .iter()
            .any(|marker| folder.join(marker).exists())
}
