//! Whether this engine can take up an attempt that an earlier one began.
//!
//! If the attempt's folder is the very one that its keeper used, under whatever name, everything
//! goes on. Otherwise it holds copies, and their process ids are those of someone else's processes.
//! A copy of a workspace takes up none of its attempts. After a move to another disk, work that had
//! ended is collected, and the rest starts again.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::{fmt, fs, io, mem};

use relevo_core::internal::{Location, Plan, Span, Step, Time, awake_ms, rebased};

use super::layout::AttemptFolder;
use super::plan::StoredPlan;
use super::record::{HEARTBEAT_MS, STEPS_AROUND_WORK};

/// Why an attempt cannot go on. Its card starts another, at no cost.
#[derive(Debug)]
pub enum Lost {
    /// It has no plan from since the machine started.
    NotBegun,
    /// It is the attempt of the workspace that this one is a copy of.
    Copied,
    /// Its files were replaced by copies while its work ran.
    CutOff,
}

impl fmt::Display for Lost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotBegun => {
                "the machine restarted, or the engine was stopped as the attempt began"
            }
            Self::Copied => "this workspace is a copy, and the attempt is the original's",
            Self::CutOff => "the workspace was moved to another disk, or restored, while it ran",
        })
    }
}

impl AttemptFolder {
    /// The attempt's plan, with its paths as they are for the workspace that is now at `root`.
    pub fn adopt(&self, root: &Path) -> io::Result<Result<Plan, Lost>> {
        let Some(stored) = self.plan_of_this_boot() else {
            return Ok(Err(Lost::NotBegun));
        };
        let has_moved = stored.plan.workspace != root;
        let is_original = match stored.folder {
            Some(_) => self.is_original(&stored),
            // A plan that does not note its folder can be judged only by its path.
            None => !has_moved || self.has_keeper(),
        };
        if is_original && !has_moved {
            return Ok(Ok(stored.plan));
        }
        if !is_original {
            if original_exists_elsewhere(&stored, root) {
                return Ok(Err(Lost::Copied));
            }
            if self.is_unfinished(Step::Work) {
                return Ok(Err(Lost::CutOff));
            }
            self.forget_steps_around_work()?;
        }
        let plan = moved_to(root, stored.plan);
        self.write_plan(&plan)?;
        Ok(Ok(plan))
    }

    /// The latest time at which a change can be taken for the work's. `None` while it has a keeper.
    pub fn end_of_work(&self) -> Option<Time> {
        if self.has_keeper() {
            return None;
        }
        let was_cut_off = self.is_unfinished(Step::Work);
        if was_cut_off && self.plan_of_this_boot().is_none() {
            // The machine has been up for at least as long as it has been awake.
            return Some(Time::now() - Span::from_millis(awake_ms()));
        }
        // A record's last line is written once all of the step's processes are gone.
        let steps = STEPS_AROUND_WORK.into_iter().chain([Step::Work]);
        let records = steps.filter_map(|step| self.record_file(step).metadata().ok());
        let written = records.map(|record| record.mtime() * 1000 + record.mtime_nsec() / 1_000_000);
        let last_written = Time::from_millis(written.max()?);
        // A keeper that was killed lived until some time before its next heartbeat.
        let unnoted_ms = if was_cut_off { 2 * HEARTBEAT_MS } else { 0 };
        Some(last_written + Span::from_millis(unnoted_ms))
    }

    /// These steps run again anyway, and their keeper would first end the processes that the
    /// records name.
    fn forget_steps_around_work(&self) -> io::Result<()> {
        for step in STEPS_AROUND_WORK {
            let record = self.record_file(step);
            if record.exists() {
                fs::remove_file(record)?;
            }
        }
        Ok(())
    }
}

/// Whether the workspace in which the attempt began still exists, and is not the one at `root`.
fn original_exists_elsewhere(stored: &StoredPlan, root: &Path) -> bool {
    let by_path = Location {
        path: stored.plan.workspace.clone(),
        id: None,
    };
    let began_in = stored.workspace.as_ref().unwrap_or(&by_path);
    let is_workspace = |folder: &Path| folder.join(".relevo").is_dir();
    began_in.original_apart_from(root, is_workspace).is_some()
}

fn moved_to(root: &Path, mut plan: Plan) -> Plan {
    let old_root = mem::replace(&mut plan.workspace, root.to_owned());
    if let Some(tree) = &mut plan.worktree {
        tree.source = rebased(&tree.source, &old_root, root);
        tree.path = rebased(&tree.path, &old_root, root);
    }
    if let Some(file) = &mut plan.lease_file {
        *file = rebased(file, &old_root, root);
    }
    plan
}
