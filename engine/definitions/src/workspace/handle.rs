//! Finds a workspace, and holds what is read from it.
//!
//! The folder itself is kept open. That is how a running server notices that it has been moved, and
//! learns where to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use relevo_core::internal::{OpenFolder, composed, join_path};
use relevo_core::{Error, Result};

use crate::agents::Agent;
use crate::flows::Flow;
use crate::layout::{OWN_FOLDER, SETTINGS_FILE, expand_home};
use crate::library::Library;
use crate::secrets::Secrets;
use crate::settings::{LiveSettings, Settings};
use crate::skills::Skill;

/// One workspace, with all that people have defined in it.
pub struct Workspace {
    /// Its folder, as an absolute path without links.
    pub root: PathBuf,
    /// The store's folder. It is `.relevo`, unless the settings move it.
    pub store: PathBuf,
    /// What `relevo.toml` says now.
    pub settings: Arc<LiveSettings>,
    /// Reads the secrets that the settings name.
    pub secrets: Secrets,
    /// Its own agents, and those of its toolboxes and skills.
    pub agents: Library<Agent>,
    /// The files in `flows/`.
    pub flows: Library<Flow>,
    /// Its own skills, and those of its toolboxes.
    pub skills: Library<Skill>,
    /// The folder that `root` named when the workspace was found.
    folder: OpenFolder,
}

impl Workspace {
    /// The workspace that the folder `start` is in.
    pub fn find(start: &Path) -> Result<Self> {
        Self::at(&Self::find_root(start)?)
    }

    /// The nearest folder from `start` upwards that has settings or a `.relevo`.
    pub fn find_root(start: &Path) -> Result<PathBuf> {
        let start = existing_folder(start)?;
        for folder in start.ancestors() {
            if folder.join(OWN_FOLDER).is_dir() || folder.join(SETTINGS_FILE).is_file() {
                return Ok(folder.to_owned());
            }
        }
        Err(
            Error::invalid(format!("{} is not in a workspace", start.display()))
                .with_hint("`relevo init` makes this folder one; `-C DIR` names another"),
        )
    }

    /// Takes exactly this folder for a workspace. It reads the settings, and writes nothing.
    pub fn at(root: &Path) -> Result<Self> {
        let root = existing_folder(root)?;
        let settings = LiveSettings::load(&root, &root.join(OWN_FOLDER))?;
        Self::with_settings(root, settings)
    }

    /// The same for a confined process, from which the settings are hidden if they hold a secret.
    pub fn as_confined_sees_it(root: &Path) -> Result<Self> {
        Self::at(root)
            .or_else(|_| Self::with_settings(existing_folder(root)?, LiveSettings::defaults()))
    }

    fn with_settings(root: PathBuf, settings: LiveSettings) -> Result<Self> {
        let settings = Arc::new(settings);
        Ok(Self {
            folder: OpenFolder::open(&root).map_err(|error| Error::io("open", &root, error))?,
            store: store_folder(&root, &settings.current()),
            secrets: Secrets::new(&root),
            agents: Library::new(&root, &settings),
            flows: Library::new(&root, &settings),
            skills: Library::new(&root, &settings),
            settings,
            root,
        })
    }

    /// The name of its folder.
    pub fn name(&self) -> String {
        let name = self.root.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    /// A path in the form in which it is recorded: from the workspace, or absolute if outside it.
    pub fn as_recorded(&self, path: &str) -> String {
        let root = composed(&self.root.to_string_lossy());
        let absolute = join_path(Some(&root), path);
        match absolute.strip_prefix(root.trim_end_matches('/')) {
            Some(inside) if inside.is_empty() || inside.starts_with('/') => {
                inside.trim_start_matches('/').to_owned()
            }
            _ => absolute,
        }
    }

    /// Whether `root` still names the folder that was found there.
    pub fn is_in_place(&self) -> bool {
        self.folder.is_at(&self.root)
    }

    /// Fails once the folder has been moved or deleted, since none of its paths is right then.
    pub fn require_in_place(&self) -> Result<()> {
        if self.is_in_place() {
            return Ok(());
        }
        let old = self.root.display();
        let message = match self.folder.current_path() {
            Some(new) => format!("the workspace was moved from {old} to {}", new.display()),
            None => format!("the workspace {old} was deleted, or moved to another disk"),
        };
        let hint = "a moved workspace keeps its board: in its new folder, run `relevo serve` or \
                    `relevo service install`";
        Err(Error::unavailable(message).with_hint(hint))
    }

    /// The same workspace, found anew wherever its folder is now.
    pub fn followed(&self) -> Option<Self> {
        // If it cannot be opened there, callers treat it as one that is gone.
        Self::at(&self.folder.current_path()?).ok()
    }
}

/// Where these settings put the store.
pub fn store_folder(root: &Path, settings: &Settings) -> PathBuf {
    match &settings.store.dir {
        Some(dir) => root.join(expand_home(dir)),
        None => root.join(OWN_FOLDER),
    }
}

fn existing_folder(path: &Path) -> Result<PathBuf> {
    let message = match path.canonicalize() {
        Ok(folder) if folder.to_str().is_none() => {
            format!("the path {} is not valid Unicode", folder.display())
        }
        Ok(folder) if folder.is_dir() => return Ok(folder),
        _ => format!("there is no folder {}", path.display()),
    };
    Err(Error::invalid(message))
}
