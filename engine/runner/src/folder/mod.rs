//! The files of one attempt. None is synced: after a reboot the attempt starts over, whatever they say.

mod adoption;

pub use adoption::Lost;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use relevo_core::internal::{Attempt, FolderId, Location, Plan, Step, boot_id, create_folder_in};
use relevo_harness::HarnessKind;
use rustix::fs::AtFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Of the files here and of a keeper's job. Fields are only added, with defaults; this rises if that is not enough.
pub(crate) const FORMAT: u32 = 1;
const PERMIT: &str = "permit";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AttemptFolder {
    path: PathBuf,
    /// A keeper looks for the permit through this, so that renaming the workspace does not stop the attempt.
    #[serde(skip)]
    opened: OnceLock<Option<Arc<File>>>,
}

#[derive(Serialize, Deserialize)]
struct StoredPlan<P> {
    format: u32,
    boot: String,
    /// The folder that this was written in, to tell it from a copy.
    #[serde(default)]
    folder: Option<FolderId>,
    #[serde(default)]
    workspace: Option<Location>,
    plan: P,
}

impl AttemptFolder {
    fn at(path: PathBuf) -> Self {
        Self {
            path,
            opened: OnceLock::new(),
        }
    }

    pub fn new(store: &Path, attempt: Attempt) -> Self {
        Self::at(
            store
                .join("attempts")
                .join(format!("{}.{}", attempt.card, attempt.number)),
        )
    }

    /// Every attempt that has a folder. A link is not one, whatever it is called.
    pub fn all_in(store: &Path) -> impl Iterator<Item = Attempt> + use<> {
        let entries = store
            .join("attempts")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter(|entry| {
                entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && entry.path().join("plan.json").exists()
            })
            .filter_map(|entry| {
                let name = entry.file_name().into_string().ok()?;
                let (card, number) = name.split_once('.')?;
                Some(Attempt {
                    card: card.parse().ok()?,
                    number: number.parse().ok()?,
                })
            })
    }

    /// What `relevo logs` needs of it.
    pub fn lasting_files(&self) -> [PathBuf; 2] {
        [self.path.join("plan.json"), self.log()]
    }

    /// For the probes of a harness, which belong to no card.
    pub fn for_probe(store: &Path, harness: &str) -> Self {
        Self::at(
            store
                .join("probes")
                .join(&blake3::hash(harness.as_bytes()).to_hex()[..12]),
        )
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn log(&self) -> PathBuf {
        self.path.join("log")
    }

    pub(crate) fn card_file(&self) -> PathBuf {
        self.path.join("card.json")
    }

    pub fn prompt(&self) -> PathBuf {
        self.path.join("prompt.md")
    }

    pub(crate) fn first_tool_file(&self) -> PathBuf {
        self.path.join("first-tool.json")
    }

    /// The name of the first tool that its agent called, and what with.
    pub fn first_tool(&self) -> Option<(String, String)> {
        read_json(&self.first_tool_file())
    }

    /// Whose output the log holds, if an agent's.
    pub fn harness_kind(&self) -> Option<HarnessKind> {
        let stored: StoredPlan<Plan> = read_json(&self.path.join("plan.json"))?;
        HarnessKind::named(&stored.plan.agent?.kind)
    }

    pub(crate) fn baseline(&self) -> PathBuf {
        self.path.join("baseline.json")
    }

    pub(crate) fn record_of(&self, step: Step) -> PathBuf {
        self.path.join(format!("{step:?}.record").to_lowercase())
    }

    /// The attempt may run while this file exists. Stopping is a removal, which works even on a full disk.
    fn permit(&self) -> PathBuf {
        self.path.join(PERMIT)
    }

    pub fn begin(&self, plan: &Plan) -> io::Result<()> {
        // A restored log can hand out an attempt number again.
        if self.path.exists() {
            fs::remove_dir_all(&self.path)?;
        }
        self.resume(plan)
    }

    /// Lets steps run again, keeping the baseline and the log. For the checks that close an outside worker's attempt.
    pub fn resume(&self, plan: &Plan) -> io::Result<()> {
        let store = self.path.ancestors().nth(2).unwrap_or(&self.path);
        create_folder_in(store, &self.path)?;
        File::create(self.permit())?;
        self.write_plan(plan)
    }

    fn write_plan(&self, plan: &Plan) -> io::Result<()> {
        let stored = StoredPlan {
            format: FORMAT,
            boot: boot_id().to_owned(),
            folder: Some(FolderId::of(&self.path)?),
            // A workspace that is gone is reported by the step that needs it.
            workspace: Location::of(&plan.workspace).ok(),
            plan,
        };
        write_json(&self.path.join("plan.json"), &stored)
    }

    /// The plan, if the attempt began in this very folder since the machine last started.
    pub fn live_plan(&self) -> Option<Plan> {
        let stored = self.stored_plan()?;
        self.is_original(&stored).then_some(stored.plan)
    }

    /// As it was written, if that was since the machine last started.
    fn stored_plan(&self) -> Option<StoredPlan<Plan>> {
        let stored: StoredPlan<Plan> = read_json(&self.path.join("plan.json"))?;
        (stored.format == FORMAT && stored.boot == boot_id()).then_some(stored)
    }

    /// Whether nothing shows that these files are copies.
    fn is_original(&self, stored: &StoredPlan<Plan>) -> bool {
        stored.folder.is_none_or(|id| id.is_at(&self.path)) || self.has_keeper()
    }

    /// Has its keeper end every process of the attempt.
    pub fn stop(&self) {
        let _ = fs::remove_file(self.permit());
    }

    pub fn may_run(&self) -> bool {
        self.permit().exists()
    }

    /// Tells its keeper that the attempt is not silent.
    pub fn sign_of_life(&self) {
        let _ = File::options()
            .write(true)
            .open(self.permit())
            .and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// `None` once it must stop.
    pub fn last_sign_of_life(&self) -> Option<SystemTime> {
        let folder = self
            .opened
            .get_or_init(|| File::open(&self.path).ok().map(Arc::new));
        let permit = rustix::fs::statat(folder.as_ref()?, PERMIT, AtFlags::empty()).ok()?;
        let since_epoch = Duration::new(permit.st_mtime.max(0) as u64, permit.st_mtime_nsec as u32);
        Some(SystemTime::UNIX_EPOCH + since_epoch)
    }
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let draft = path.with_extension("draft");
    fs::write(&draft, serde_json::to_vec(value)?)?;
    fs::rename(draft, path)
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
