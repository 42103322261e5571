//! One workspace's service, with whichever manager.

use std::path::{Path, PathBuf};
use std::{env, fs};

use relevo_core::{Error, Result};

use super::action::Action;
use super::job::Job;
use super::{launchd, systemd};

/// How much of the workspace's folder name goes into the service's name.
const LONGEST_LABEL: usize = 24;
/// What a service gets if its file sets no PATH.
const MANAGERS_OWN_PATH: &str = "/usr/bin:/bin";

/// The program that keeps a user's services running.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    /// On macOS.
    Launchd,
    /// On Linux.
    Systemd,
}

impl Manager {
    /// This system's.
    pub const NATIVE: Self = if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };
}

/// A workspace's server and its health check, whether or not they are installed.
pub struct Service {
    /// Whose files it has.
    pub manager: Manager,
    /// Unique to the workspace, so that several can be installed.
    name: String,
    root: PathBuf,
    home: PathBuf,
    /// Where the manager looks for a user's files.
    folder: PathBuf,
}

impl Service {
    /// The service of the workspace at `root`, for the user who runs this program.
    pub fn new(manager: Manager, root: &Path) -> Result<Self> {
        let home = env::home_dir().ok_or_else(|| {
            Error::invalid("HOME is not set, so there is no place for a service's files")
        })?;
        let folder = match manager {
            Manager::Launchd => launchd::folder(&home),
            Manager::Systemd => systemd::folder(&home),
        };
        Ok(Self {
            manager,
            name: name_for(root),
            root: root.to_owned(),
            home,
            folder,
        })
    }

    /// Where its files belong. The server's comes first.
    pub fn paths(&self) -> Vec<PathBuf> {
        let endings = match self.manager {
            Manager::Launchd => launchd::ENDINGS,
            Manager::Systemd => systemd::ENDINGS,
        };
        let path_with = |ending| self.folder.join(format!("{}{ending}", self.name));
        endings.iter().map(path_with).collect()
    }

    /// Each file's path and text. `search_path` is the PATH that the server and its cards get,
    /// since a manager's own is too short.
    pub fn files(&self, program: &Path, search_path: &str) -> Vec<(PathBuf, String)> {
        let job = Job {
            name: &self.name,
            root: &self.root,
            program: &program.to_string_lossy(),
            search_path,
        };
        let texts = match self.manager {
            Manager::Launchd => launchd::files(&job),
            Manager::Systemd => systemd::files(&job),
        };
        self.paths().into_iter().zip(texts).collect()
    }

    /// The PATH that the installed server gets, or `None` if it is not installed.
    pub fn installed_search_path(&self) -> Option<String> {
        // The manager runs as this user, so a file that cannot be read is as good as none.
        let text = fs::read_to_string(&self.paths()[0]).ok()?;
        let search_path = match self.manager {
            Manager::Launchd => launchd::search_path(&text),
            Manager::Systemd => systemd::search_path(&text),
        };
        Some(search_path.unwrap_or_else(|| MANAGERS_OWN_PATH.to_owned()))
    }

    /// The folder around this path that the system can deny to the service, although a terminal may
    /// read it.
    pub fn protected_folder(&self, path: &Path) -> Option<PathBuf> {
        match self.manager {
            Manager::Launchd => launchd::protected_folder(&self.home, path),
            Manager::Systemd => None,
        }
    }

    /// What starts it, or restarts it, once its files are written.
    pub fn start(&self) -> Vec<Action> {
        match self.manager {
            Manager::Launchd => launchd::start(&self.paths()),
            Manager::Systemd => systemd::start(&self.name),
        }
    }

    /// What stops it, before its files are removed.
    pub fn stop(&self) -> Vec<Action> {
        match self.manager {
            Manager::Launchd => launchd::stop(&self.paths()),
            Manager::Systemd => systemd::stop(&self.name),
        }
    }
}

/// The folder's name is for people, and the hash of its whole path makes the name unique.
fn name_for(root: &Path) -> String {
    let folder = root.file_name().unwrap_or_default().to_string_lossy();
    let plain = folder.chars().filter(char::is_ascii_alphanumeric);
    let label: String = plain.take(LONGEST_LABEL).collect();
    let hash = blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex();
    format!("relevo-{label}-{hash:.8}")
}
