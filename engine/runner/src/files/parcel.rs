//! A file on its way between two machines. Its content travels apart from it, under its hash.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use relevo_core::internal::create_folder_in;
use serde::{Deserialize, Serialize};

use super::place::Place;

/// The parts of a path that lead out of the workspace, or into a folder of Relevo's or git's.
const FORBIDDEN_PARTS: [&str; 5] = ["", ".", "..", ".relevo", ".git"];

const OWNER_MAY_RUN: u32 = 0o100;
const ALL_MAY_RUN: u32 = 0o111;
const MODE_OF_A_NEW_FILE: u32 = 0o666;

/// All that the other machine must know of a file, but for its content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Parcel {
    /// Its path from the workspace.
    pub path: String,
    /// The hash of its content.
    pub hash: String,
    /// Whether it can be run, which is the only permission that travels.
    pub executable: bool,
}

impl Parcel {
    /// The parcel for a file of this workspace.
    pub fn of(workspace: &Path, path: String, hash: String) -> Self {
        let file = Place::new(workspace, None).locate(&path);
        let executable = mode_of(&file).is_some_and(|mode| mode & OWNER_MAY_RUN != 0);
        Self {
            path,
            hash,
            executable,
        }
    }

    /// Whether its path is in the workspace, and outside the folders of Relevo and git.
    pub fn stays_inside(&self) -> bool {
        // A Mac's disk takes any letter case for the same file.
        let path = self.path.to_lowercase();
        path.split('/').all(|part| !FORBIDDEN_PARTS.contains(&part))
    }

    /// Writes the file, so that no reader sees a part of it. A file that it replaces passes on its
    /// permissions.
    pub fn unpack(&self, workspace: &Path, content: &[u8]) -> io::Result<()> {
        let file = Place::new(workspace, None).locate(&self.path);
        let folder = file.parent().unwrap_or(workspace);
        create_folder_in(workspace, folder)?;
        let mut mode = mode_of(&file).unwrap_or(MODE_OF_A_NEW_FILE);
        if self.executable {
            mode |= ALL_MAY_RUN;
        }
        let mut draft = tempfile::Builder::new()
            .prefix(".relevo-")
            .permissions(Permissions::from_mode(mode))
            .tempfile_in(folder)?;
        draft.write_all(content)?;
        draft.persist(&file)?;
        Ok(())
    }
}

/// `None` if there is no such file.
fn mode_of(file: &Path) -> Option<u32> {
    Some(file.metadata().ok()?.permissions().mode())
}
