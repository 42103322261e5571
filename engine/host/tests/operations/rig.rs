//! A host on a temporary workspace. None of its services run, so no card is started.

use std::fs;
use std::sync::Arc;

use relevo_core::{Actor, Error, ErrorKind};
use relevo_definitions::workspace::Workspace;
use relevo_host::Host;
use relevo_host::board::OpenBoard;
use relevo_host::caller::Caller;
use relevo_protocol::holder::Role;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;

/// An open host, and its workspace's folder.
pub struct Rig {
    /// The handles that operations take.
    pub host: Host,
    /// A user of this machine.
    pub owner: Caller,
    folder: TempDir,
}

impl Rig {
    /// An empty board, held as a server holds it.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let workspace = Arc::new(Workspace::at(folder.path()).unwrap());
        Self {
            host: Host::open(&workspace, Role::Serve).unwrap(),
            owner: Caller::owner(Actor::user("ana")),
            folder,
        }
    }

    /// The handle that most operations take.
    pub fn board(&self) -> &OpenBoard {
        &self.host.board
    }

    /// Writes a file of the workspace.
    pub fn write(&self, path: &str, content: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Fails unless the log is still empty.
    #[track_caller]
    pub fn assert_no_events(&self) {
        assert_eq!(self.board().engine.log().head().unwrap().seq(), 0);
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.host.close();
    }
}

/// An operation's request, from the JSON that a client would send.
#[track_caller]
pub fn request<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

/// The error must blame the input, at a place that begins like this. Its message or its hint must
/// have each of these parts.
#[track_caller]
pub fn assert_mistake(error: &Error, place: &str, parts: &[&str]) {
    assert_eq!(error.kind(), ErrorKind::Invalid, "{error:?}");
    assert!(
        error.place().unwrap_or_default().starts_with(place),
        "{error:?}"
    );
    let said = format!("{}\n{}", error.message(), error.hint().unwrap_or_default());
    for part in parts {
        assert!(said.contains(part), "{part:?} is not in {error:?}");
    }
}
