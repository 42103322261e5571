//! Finding a workspace, and where its store is.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use relevo_core::internal::{OpenFolder, composed, join_path};
use relevo_core::{Engine, Error, Result};

use crate::agents::Agent;
use crate::flows::Flow;
use crate::library::Library;
use crate::ownership::other_owner;
use crate::repository::protect_from_cleaning;
use crate::secrets::Secrets;
use crate::settings::{LiveSettings, SETTINGS_FILE, Settings};
use crate::skills::Skill;

pub const BOARD_FOLDER: &str = "board";
pub const OWN_FOLDER: &str = ".relevo";

/// Where a service manager with no journal of its own sends what the server says.
pub const SERVER_LOG: &str = "server.log";

pub struct Workspace {
    pub root: PathBuf,
    /// `.relevo`, unless the settings move it.
    pub store: PathBuf,
    pub settings: Arc<LiveSettings>,
    pub secrets: Secrets,
    pub agents: Library<Agent>,
    pub flows: Library<Flow>,
    pub skills: Library<Skill>,
    /// The folder that `root` named when the workspace was found.
    folder: OpenFolder,
}

impl Workspace {
    /// Walks up from `start`.
    pub fn find(start: &Path) -> Result<Self> {
        Self::at(&Self::find_root(start)?)
    }

    pub fn find_root(start: &Path) -> Result<PathBuf> {
        let start = existing_folder(start)?;
        let root = start.ancestors().find(|folder| {
            folder.join(OWN_FOLDER).is_dir() || folder.join(SETTINGS_FILE).is_file()
        });
        root.map(Path::to_owned).ok_or_else(|| {
            Error::invalid(format!("{} is not in a workspace", start.display()))
                .with_hint("`relevo init` makes this folder one; `-C DIR` names another")
        })
    }

    pub fn at(root: &Path) -> Result<Self> {
        let root = existing_folder(root)?;
        let settings = Arc::new(LiveSettings::load(&root, &root.join(OWN_FOLDER))?);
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

    /// Fails once the folder has been renamed, moved or deleted, so that none of this value's paths is right any more.
    pub fn require_in_place(&self) -> Result<()> {
        if self.folder.is_at(&self.root) {
            return Ok(());
        }
        let old = self.root.display();
        let message = match self.folder.current_path() {
            Some(new) => format!("the workspace was moved from {old} to {}", new.display()),
            None => format!("the workspace {old} was deleted, or moved to another disk"),
        };
        Err(Error::unavailable(message).with_hint(
            "a moved workspace keeps its board: in its new folder, run `relevo serve` or `relevo service install`",
        ))
    }

    /// Whether `root` still names the folder that was found there.
    pub fn is_in_place(&self) -> bool {
        self.folder.is_at(&self.root)
    }

    /// The same workspace, found anew wherever its folder is now.
    pub fn followed(&self) -> Option<Self> {
        Self::at(&self.folder.current_path()?).ok()
    }

    /// Keeps `git clean -fdx` and `git stash --all` off the store, if it lies in a repository.
    pub fn protect_from_git(&self) -> Result<()> {
        let own = self.root.join(OWN_FOLDER);
        let mut folders = vec![&own];
        if !self.store.starts_with(&own) && !self.root.starts_with(&self.store) {
            folders.push(&self.store);
        }
        for folder in folders {
            protect_from_cleaning(folder)
                .map_err(|error| Error::io("keep `git clean` away from", folder, error))?;
        }
        Ok(())
    }

    /// The form in which files are recorded: from the workspace, or absolute if outside it.
    pub fn as_recorded(&self, path: &str) -> String {
        let root = composed(&self.root.to_string_lossy());
        let whole = join_path(Some(&root), path);
        let inside = whole
            .strip_prefix(root.trim_end_matches('/'))
            .filter(|rest| rest.is_empty() || rest.starts_with('/'));
        inside
            .map_or(whole.as_str(), |rest| rest.trim_start_matches('/'))
            .to_owned()
    }

    pub fn name(&self) -> String {
        self.root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Makes the folders that a new store needs. Refuses if the board's store should exist already, as when a disk is
    /// not mounted or `store.dir` has changed: an empty board in its place would hide that.
    pub fn prepare_store(&self) -> Result<()> {
        if let Some(before) = self
            .settings
            .last_saved()
            .map(|settings| store_folder(&self.root, &settings))
            // A copy that is given a store of its own has lost nothing.
            && other_owner(&before, &self.root).is_none()
        {
            let (old, new) = (before.display(), self.store.display());
            if before != self.store && Engine::exists(&before) {
                return Err(Error::unavailable(format!(
                    "the settings put the store in {new}, but it is in {old}"
                ))
                .with_hint(
                    "stop the server and move that folder's contents, or change `store.dir` back",
                ));
            }
            return Err(
                Error::unavailable(format!("this workspace's store is gone from {new}")).with_hint(
                    format!(
                        "mount its disk or put it back; to start an empty board instead, delete {}",
                        self.root.join(OWN_FOLDER).display()
                    ),
                ),
            );
        }
        self.make_own_folders()
    }

    pub fn make_own_folders(&self) -> Result<()> {
        self.require_in_place()?;
        [&self.root.join(OWN_FOLDER), &self.store]
            .into_iter()
            .try_for_each(|folder| {
                let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
                made.and_then(|()| std::fs::write(folder.join(".gitignore"), "*\n"))
                    .map_err(|error| Error::io("create", folder, error))
            })
    }

    /// Call while the store is open: the saved settings also say that it exists, and where.
    pub fn save_settings(&self) -> Result<()> {
        if store_folder(&self.root, &self.settings.current()) != self.store {
            return Ok(());
        }
        // It is nearly always there. If it cannot be made, writing the copy says why.
        let _ = DirBuilder::new()
            .mode(0o700)
            .create(self.root.join(OWN_FOLDER));
        self.settings.save_if_good()
    }
}

fn existing_folder(path: &Path) -> Result<PathBuf> {
    match path.canonicalize() {
        Ok(folder) if folder.to_str().is_none() => Err(Error::invalid(format!(
            "the path {} is not valid Unicode",
            folder.display()
        ))),
        Ok(folder) if folder.is_dir() => Ok(folder),
        _ => Err(Error::invalid(format!(
            "there is no folder {}",
            path.display()
        ))),
    }
}

fn store_folder(root: &Path, settings: &Settings) -> PathBuf {
    root.join(
        settings
            .store
            .dir
            .as_deref()
            .map_or_else(|| OWN_FOLDER.into(), expand_home),
    )
}

pub fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
