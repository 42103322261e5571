//! The names of the files and folders that Relevo looks for in a workspace.

use std::path::PathBuf;

/// The settings, at the top of the workspace.
pub const SETTINGS_FILE: &str = "relevo.toml";
/// Where the board is mirrored as notes.
pub const BOARD_FOLDER: &str = "board";
/// Relevo's own files, and by default the store.
pub const OWN_FOLDER: &str = ".relevo";
/// Where a service manager with no journal of its own sends what the server says.
pub const SERVER_LOG: &str = "server.log";

/// Replaces a leading `~/`, or `~` alone, with the user's home folder.
pub fn expand_home(path: &str) -> PathBuf {
    let from_home = if path == "~" {
        Some("")
    } else {
        path.strip_prefix("~/")
    };
    match (from_home, std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
