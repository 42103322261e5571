//! The files that make a system keep a server running, and check on it from outside.

mod launchd;
mod systemd;

use std::path::{Path, PathBuf};

use relevo_core::{Error, Result};

const HEALTH_EVERY_SECS: u32 = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manager {
    Launchd,
    Systemd,
}

pub struct Service {
    pub manager: Manager,
    /// Unique to the workspace, so that several can be installed.
    name: String,
    root: PathBuf,
    home: PathBuf,
    folder: PathBuf,
}

/// A command of the service manager's. A failure of one that is not `required` is expected at times.
pub struct Action {
    pub argv: Vec<String>,
    pub required: bool,
    /// An exit status which means that it is too early, and that it should be tried again.
    pub retry_on: Option<i32>,
}

fn action(required: bool, argv: &[&str]) -> Action {
    Action {
        argv: argv.iter().map(|&word| word.to_owned()).collect(),
        required,
        retry_on: None,
    }
}

impl Manager {
    pub const NATIVE: Self = if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };
}

impl Service {
    pub fn new(manager: Manager, root: &Path) -> Result<Self> {
        let home = std::env::home_dir().ok_or_else(|| {
            Error::invalid("HOME is not set, so there is no place for a service's files")
        })?;
        let config = std::env::var_os("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        let folder = match manager {
            Manager::Launchd => home.join("Library/LaunchAgents"),
            Manager::Systemd => config
                .unwrap_or_else(|| home.join(".config"))
                .join("systemd/user"),
        };
        let plain: String = root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(24)
            .collect();
        let name = format!(
            "relevo-{plain}-{:.8}",
            blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex()
        );
        Ok(Self {
            manager,
            name,
            root: root.to_owned(),
            home,
            folder,
        })
    }

    /// The server's file comes first.
    pub fn paths(&self) -> Vec<PathBuf> {
        let endings: &[_] = match self.manager {
            Manager::Launchd => &[".plist", "-health.plist"],
            Manager::Systemd => &[".service", "-health.service", "-health.timer"],
        };
        endings
            .iter()
            .map(|ending| self.folder.join(format!("{}{ending}", self.name)))
            .collect()
    }

    /// `search_path` is the PATH that the server and its cards get: a service manager's own is too short.
    pub fn files(&self, program: &Path, search_path: &str) -> Vec<(PathBuf, String)> {
        let contents = match self.manager {
            Manager::Launchd => launchd::files(self, &program.to_string_lossy(), search_path),
            Manager::Systemd => systemd::files(self, &program.to_string_lossy(), search_path),
        };
        self.paths().into_iter().zip(contents).collect()
    }

    /// `None` if it is not installed.
    pub fn installed_search_path(&self) -> Option<String> {
        let text = std::fs::read_to_string(&self.paths()[0]).ok()?;
        let found = match self.manager {
            Manager::Launchd => launchd::search_path(&text),
            Manager::Systemd => systemd::search_path(&text),
        };
        Some(found.unwrap_or_else(|| "/usr/bin:/bin".to_owned()))
    }

    /// The folder around this path that the system can deny to the service, although a terminal may read it.
    pub fn protected_folder(&self, path: &Path) -> Option<PathBuf> {
        match self.manager {
            Manager::Launchd => launchd::protected_folder(&self.home, path),
            Manager::Systemd => None,
        }
    }

    pub fn start(&self) -> Vec<Action> {
        match self.manager {
            Manager::Launchd => launchd::start(self),
            Manager::Systemd => systemd::start(self),
        }
    }

    pub fn stop(&self) -> Vec<Action> {
        match self.manager {
            Manager::Launchd => launchd::stop(self),
            Manager::Systemd => systemd::stop(self),
        }
    }
}
