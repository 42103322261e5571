//! The files of one attempt. None is synced: after a reboot the attempt starts over, whatever they say.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use relevo_core::internal::{Attempt, HarnessKind, Plan, Step, boot_id};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Of the files here and of a keeper's job. Fields are only added, with defaults; this rises if that is not enough.
pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AttemptFolder(PathBuf);

#[derive(Serialize, Deserialize)]
struct StoredPlan<P> {
    format: u32,
    boot: String,
    plan: P,
}

impl AttemptFolder {
    pub fn new(store: &Path, attempt: Attempt) -> Self {
        Self(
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
        [self.0.join("plan.json"), self.log()]
    }

    /// For the probes of a harness, which belong to no card.
    pub fn for_probe(store: &Path, harness: &str) -> Self {
        Self(
            store
                .join("probes")
                .join(&blake3::hash(harness.as_bytes()).to_hex()[..12]),
        )
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    pub(crate) fn card_file(&self) -> PathBuf {
        self.0.join("card.json")
    }

    pub fn prompt(&self) -> PathBuf {
        self.0.join("prompt.md")
    }

    pub(crate) fn first_tool_file(&self) -> PathBuf {
        self.0.join("first-tool.json")
    }

    /// The name of the first tool that its agent called, and what with.
    pub fn first_tool(&self) -> Option<(String, String)> {
        read_json(&self.first_tool_file())
    }

    /// Whose output the log holds, if an agent's.
    pub fn harness_kind(&self) -> Option<HarnessKind> {
        Some(
            read_json::<StoredPlan<Plan>>(&self.0.join("plan.json"))?
                .plan
                .agent?
                .kind,
        )
    }

    pub(crate) fn baseline(&self) -> PathBuf {
        self.0.join("baseline.json")
    }

    pub(crate) fn record_of(&self, step: Step) -> PathBuf {
        self.0.join(format!("{step:?}.record").to_lowercase())
    }

    /// The attempt may run while this file exists. Stopping is a removal, which works even on a full disk.
    fn permit(&self) -> PathBuf {
        self.0.join("permit")
    }

    pub fn begin(&self, plan: &Plan) -> io::Result<()> {
        // A restored log can hand out an attempt number again.
        if self.0.exists() {
            fs::remove_dir_all(&self.0)?;
        }
        self.resume(plan)
    }

    /// Lets steps run again, keeping the baseline and the log. For the checks that close an outside worker's attempt.
    pub fn resume(&self, plan: &Plan) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        File::create(self.permit())?;
        write_json(
            &self.0.join("plan.json"),
            &StoredPlan {
                format: FORMAT,
                boot: boot_id().to_owned(),
                plan,
            },
        )
    }

    /// The plan, if the attempt began since the machine last started.
    pub fn live_plan(&self) -> Option<Plan> {
        let stored: StoredPlan<Plan> = read_json(&self.0.join("plan.json"))?;
        (stored.format == FORMAT && stored.boot == boot_id()).then_some(stored.plan)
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
        fs::metadata(self.permit())
            .and_then(|file| file.modified())
            .ok()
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
