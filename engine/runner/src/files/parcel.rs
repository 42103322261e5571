//! A file on its way between two machines.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use relevo_core::internal::create_folder_in;
use serde::{Deserialize, Serialize};

use super::Place;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    /// From the workspace.
    pub path: String,
    pub hash: String,
    pub executable: bool,
}

impl Parcel {
    pub fn of(workspace: &Path, path: String, hash: String) -> Self {
        let mode = Place::new(workspace, None)
            .locate(&path)
            .metadata()
            .map_or(0, |file| file.permissions().mode());
        Self {
            path,
            hash,
            executable: mode & 0o100 != 0,
        }
    }

    /// In the workspace, and out of the folders that belong to Relevo and git.
    pub fn stays_inside(&self) -> bool {
        self.path
            .split('/')
            .all(|part| !["", ".", "..", ".relevo", ".git"].contains(&&*part.to_lowercase()))
    }

    /// Atomically. A file that it replaces passes on its permissions.
    pub fn unpack(&self, workspace: &Path, content: &[u8]) -> io::Result<()> {
        let file = Place::new(workspace, None).locate(&self.path);
        let folder = file.parent().unwrap_or(workspace);
        create_folder_in(workspace, folder)?;
        let mode = file
            .metadata()
            .map_or(0o666, |old| old.permissions().mode())
            | if self.executable { 0o111 } else { 0 };
        let mut draft = tempfile::Builder::new()
            .prefix(".relevo-")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        draft.write_all(content)?;
        Ok(draft.persist(&file).map(drop)?)
    }
}
