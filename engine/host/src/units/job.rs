//! What the files of any service manager must say.

use std::path::Path;

/// How often the manager runs `relevo health --notify`.
pub(super) const HEALTH_EVERY_SECS: u32 = 300;

/// The server that is to be kept running.
pub(super) struct Job<'a> {
    /// Its name with the manager.
    pub name: &'a str,
    /// Its workspace.
    pub root: &'a Path,
    /// The full path of `relevo`.
    pub program: &'a str,
    /// The PATH that it and its cards get.
    pub search_path: &'a str,
}
