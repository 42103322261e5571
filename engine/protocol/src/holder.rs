//! Which process holds a board's store. Only one does at a time.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::{Deserialize, Serialize};

/// Why a process holds the store.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// It answers one command, and starts no cards.
    Command,
    /// It works the board until nothing more can run.
    Run,
    /// It works the board, and fires triggers, until it is stopped.
    Serve,
}

/// The process that holds the store.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub pid: u32,
    pub role: Role,
    /// Its `PATH`, on which cards look for their programs.
    pub search_path: String,
}

impl Holder {
    /// Describes this process.
    pub fn this_process(role: Role) -> Self {
        Self {
            pid: std::process::id(),
            role,
            search_path: std::env::var("PATH").unwrap_or_default(),
        }
    }

    /// Where an engine names itself, for when it cannot answer.
    pub fn file(store: &Path) -> PathBuf {
        store.join("holder.json")
    }

    /// The last engine that did not leave cleanly, whether or not it still lives.
    pub fn noted(store: &Path) -> Option<Self> {
        let json = fs::read(Self::file(store)).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = match self.role {
            Role::Serve => "`relevo serve`",
            Role::Run => "`relevo run`",
            Role::Command => "another relevo command",
        };
        write!(f, "{program} (pid {})", self.pid)
    }
}
