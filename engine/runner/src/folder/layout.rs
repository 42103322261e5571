//! Where an attempt's folder is, and what its files are called.

use std::fs::{self, DirEntry, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use relevo_core::internal::{Attempt, Step};
use serde::{Deserialize, Serialize};

use super::small_files::read_json;

/// The version of these files and of a keeper's job. It rises only for a change that cannot be made
/// by adding a field with a default.
pub const FORMAT: u32 = 1;

const ATTEMPTS: &str = "attempts";
const PLAN: &str = "plan.json";

/// The folder of one attempt, which need not exist yet.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AttemptFolder {
    path: PathBuf,
    #[serde(skip)]
    handle: OnceLock<Option<Arc<File>>>,
}

impl AttemptFolder {
    fn at(path: PathBuf) -> Self {
        Self {
            path,
            handle: OnceLock::new(),
        }
    }

    /// The folder of this attempt. `store` is the workspace's `.relevo`.
    pub fn new(store: &Path, attempt: Attempt) -> Self {
        let name = format!("{}.{}", attempt.card, attempt.number);
        Self::at(store.join(ATTEMPTS).join(name))
    }

    /// The folder for the probes of a harness, which belong to no card.
    pub fn for_probe(store: &Path, harness: &str) -> Self {
        let hash = blake3::hash(harness.as_bytes()).to_hex();
        Self::at(store.join("probes").join(&hash[..12]))
    }

    /// Every attempt that has a folder.
    pub fn all_in(store: &Path) -> impl Iterator<Item = Attempt> + use<> {
        // There is no such folder before the first attempt, and entries may be removed meanwhile.
        let entries = store.join(ATTEMPTS).read_dir().into_iter().flatten();
        entries.flatten().filter_map(|entry| attempt_of(&entry))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The files that `relevo logs` needs, which are the ones worth a backup.
    pub fn lasting_files(&self) -> [PathBuf; 2] {
        [self.plan_file(), self.log()]
    }

    /// The file with what the steps printed.
    pub fn log(&self) -> PathBuf {
        self.path.join("log")
    }

    /// Where the walls have a confined client keep its sessions.
    pub(crate) fn sessions(&self) -> PathBuf {
        self.path().join(relevo_walls::SESSIONS)
    }

    /// The file that an agent's client gets on stdin.
    pub fn prompt(&self) -> PathBuf {
        self.path.join("prompt.md")
    }

    /// The folder with copies of what an earlier attempt left in the files that were put back.
    pub fn failed_versions(&self) -> PathBuf {
        self.path.join("failed")
    }

    /// Removes what only the attempt's own processes read, since that grows with its folders.
    pub fn remove_working_files(&self) {
        // Most attempts lack some of these, and what cannot be removed goes with the folder.
        let _ = fs::remove_file(self.card_file());
        let _ = fs::remove_dir_all(self.failed_versions());
    }

    /// Call it once no later attempt can count its outputs from this one's start.
    pub fn remove_baseline(&self) {
        // It may have none, and what cannot be removed goes with the folder.
        let _ = fs::remove_file(self.baseline_file());
    }

    /// The name of the first tool that its agent called, and what the call was about.
    pub fn first_tool(&self) -> Option<(String, String)> {
        read_json(&self.first_tool_file())
    }

    pub(crate) fn first_tool_file(&self) -> PathBuf {
        self.path.join("first-tool.json")
    }

    pub(crate) fn card_file(&self) -> PathBuf {
        self.path.join("card.json")
    }

    pub(crate) fn start_file(&self) -> PathBuf {
        self.path.join("start.json")
    }

    pub(crate) fn baseline_file(&self) -> PathBuf {
        self.path.join("baseline.json")
    }

    pub(crate) fn record_file(&self, step: Step) -> PathBuf {
        self.path.join(format!("{step:?}.record").to_lowercase())
    }

    pub(super) fn plan_file(&self) -> PathBuf {
        self.path.join(PLAN)
    }

    /// The folder as it was first opened, which stays the same when the workspace is renamed.
    /// `None` if it could not be opened then.
    pub(super) fn handle(&self) -> Option<&File> {
        let open = || File::open(&self.path).ok().map(Arc::new);
        self.handle.get_or_init(open).as_deref()
    }
}

/// `None` for anything but an attempt's folder. A link is not one, whatever it is called.
fn attempt_of(entry: &DirEntry) -> Option<Attempt> {
    let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
    if !is_folder || !entry.path().join(PLAN).exists() {
        return None;
    }
    let name = entry.file_name();
    let (card, number) = name.to_str()?.split_once('.')?;
    Some(Attempt {
        card: card.parse().ok()?,
        number: number.parse().ok()?,
    })
}
