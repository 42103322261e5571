//! The plan on disk, from which another engine can take the attempt up.
//!
//! It is stored with the machine's boot and the identity of its folder. Those show whether the
//! process ids in the records beside it can still be believed.

use std::{fs, io};

use relevo_core::internal::{FolderId, Location, Plan, boot_id, create_folder_in};
use relevo_harness::HarnessKind;
use serde::{Deserialize, Serialize};

use super::layout::{AttemptFolder, FORMAT};
use super::small_files::{read_json, write_json};

/// The content of `plan.json`. `P` is a plan, or a reference to one for writing.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredPlan<P = Plan> {
    format: u32,
    boot: String,
    /// The folder that this was written in, to tell it from a copy.
    #[serde(default)]
    pub folder: Option<FolderId>,
    /// The workspace in which the attempt began.
    #[serde(default)]
    pub workspace: Option<Location>,
    pub plan: P,
}

impl AttemptFolder {
    /// Makes the folder afresh for a new attempt, and lets its steps run.
    pub fn begin(&self, plan: &Plan) -> io::Result<()> {
        // A restored log can hand out an attempt number again.
        if self.path().exists() {
            fs::remove_dir_all(self.path())?;
        }
        self.resume(plan)
    }

    /// Lets steps run again, and keeps the baseline and the log. The checks that close an outside
    /// worker's attempt need this.
    pub fn resume(&self, plan: &Plan) -> io::Result<()> {
        let store = self.path().ancestors().nth(2).unwrap_or(self.path());
        create_folder_in(store, self.path())?;
        self.grant_permit()?;
        self.write_plan(plan)
    }

    /// The plan, if the attempt began in this very folder since the machine last started.
    pub fn live_plan(&self) -> Option<Plan> {
        let stored = self.plan_of_this_boot()?;
        self.is_original(&stored).then_some(stored.plan)
    }

    /// The kind of harness whose output the log holds, if the attempt is an agent's.
    pub fn harness_kind(&self) -> Option<HarnessKind> {
        let stored: StoredPlan = read_json(&self.plan_file())?;
        HarnessKind::named(&stored.plan.agent?.kind)
    }

    pub(super) fn write_plan(&self, plan: &Plan) -> io::Result<()> {
        let stored = StoredPlan {
            format: FORMAT,
            boot: boot_id().to_owned(),
            folder: Some(FolderId::of(self.path())?),
            // A workspace that is gone is reported by the step that needs it.
            workspace: Location::of(&plan.workspace).ok(),
            plan,
        };
        write_json(&self.plan_file(), &stored)
    }

    pub(super) fn plan_of_this_boot(&self) -> Option<StoredPlan> {
        let stored: StoredPlan = read_json(&self.plan_file())?;
        let is_current = stored.format == FORMAT && stored.boot == boot_id();
        is_current.then_some(stored)
    }

    /// Whether nothing shows that these files are copies.
    pub(super) fn is_original(&self, stored: &StoredPlan) -> bool {
        stored.folder.is_none_or(|id| id.is_at(self.path())) || self.has_keeper()
    }
}
