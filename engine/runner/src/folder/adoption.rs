//! Whether an attempt that an earlier engine began can be taken up by this one.
//!
//! The attempt's folder may be the very one that its keeper used, under whatever name: then everything goes on. Or
//! it holds copies of the files, whose process ids are those of someone else's processes. A copy of a workspace takes
//! up none of it. After a move to another disk, work that had ended is collected, and the rest starts again.

use std::path::Path;
use std::{fs, io};

use relevo_core::internal::{Location, Plan, Step, rebased};

use crate::AttemptFolder;

const STEPS_AROUND_WORK: [Step; 4] = [
    Step::When,
    Step::BeforeAttempt,
    Step::Check,
    Step::BeforeClose,
];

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

impl std::fmt::Display for Lost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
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
        let Some(stored) = self.stored_plan() else {
            return Ok(Err(Lost::NotBegun));
        };
        let has_moved = stored.plan.workspace != root;
        let is_original = match stored.folder {
            Some(_) => self.is_original(&stored),
            // Only the path is known of a plan that does not note its folder.
            None => !has_moved || self.has_keeper(),
        };
        if is_original && !has_moved {
            return Ok(Ok(stored.plan));
        }
        if !is_original {
            let began_in = stored.workspace.unwrap_or_else(|| Location {
                path: stored.plan.workspace.clone(),
                id: None,
            });
            let is_workspace = |folder: &Path| folder.join(".relevo").is_dir();
            if began_in.original_apart_from(root, is_workspace).is_some() {
                return Ok(Err(Lost::Copied));
            }
            if self.has_unfinished(Step::Work) {
                return Ok(Err(Lost::CutOff));
            }
            // These steps run again anyway, and their keeper would first end the processes that the records name.
            for record in STEPS_AROUND_WORK.map(|step| self.record_of(step)) {
                if record.exists() {
                    fs::remove_file(record)?;
                }
            }
        }
        let plan = moved_to(root, stored.plan);
        self.write_plan(&plan)?;
        Ok(Ok(plan))
    }

    /// Whether a keeper holds one of these very files, which proves that they are no copies.
    pub(crate) fn has_keeper(&self) -> bool {
        let mut steps = STEPS_AROUND_WORK.into_iter().chain([Step::Work]);
        steps.any(|step| self.is_kept(step))
    }
}

fn moved_to(root: &Path, mut plan: Plan) -> Plan {
    let old_root = std::mem::replace(&mut plan.workspace, root.to_owned());
    if let Some(tree) = &mut plan.worktree {
        tree.source = rebased(&tree.source, &old_root, root);
        tree.path = rebased(&tree.path, &old_root, root);
    }
    if let Some(file) = &mut plan.lease_file {
        *file = rebased(file, &old_root, root);
    }
    plan
}
