//! What every stage of an attempt works with.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use relevo_core::internal::{Credentials, Plan};

use relevo_walls::Guard;

use crate::board::Board;
use crate::files::{Baseline, Place, Recorder};
use crate::folder::{AttemptFolder, read_json};
use crate::keeper::Processes;
use crate::redact::Redactor;
use crate::walls::guard_of;

/// Walks the steps of one attempt.
///
/// An error from any method is the engine's own trouble, such as a full disk. The call can be made
/// again, by this driver or by a new one, since all progress is in the attempt's folder.
pub struct Driver<'a> {
    pub(super) plan: &'a Plan,
    pub(super) credentials: &'a Credentials,
    pub(super) board: &'a dyn Board,
    pub(super) processes: &'a dyn Processes,
    pub(super) store: &'a Path,
    pub(super) folder: AttemptFolder,
    pub(super) place: Place,
    guard: Rc<Guard>,
    redactor: OnceCell<Redactor>,
}

impl<'a> Driver<'a> {
    /// A driver for an attempt whose folder has been begun in `store`, the workspace's `.relevo`.
    pub fn new(
        plan: &'a Plan,
        credentials: &'a Credentials,
        board: &'a dyn Board,
        processes: &'a dyn Processes,
        store: &'a Path,
    ) -> Self {
        let guard = Rc::new(guard_of(plan));
        Self {
            plan,
            credentials,
            board,
            processes,
            store,
            folder: AttemptFolder::new(store, plan.attempt),
            place: Place::of(&plan.workspace, &plan.fields).guarded_by(guard.clone()),
            guard,
            redactor: OnceCell::new(),
        }
    }

    /// Uses another folder than the one that the attempt's number gives, as a probe must.
    pub fn in_folder(self, folder: AttemptFolder) -> Self {
        Self { folder, ..self }
    }

    /// A redactor that knows every secret. The first call waits for those still being fetched.
    pub fn redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| {
            let mut values = self.credentials.redact.clone();
            if let Some(late_secrets) = &self.credentials.late_secrets {
                values.extend(late_secrets());
            }
            Redactor::new(&values)
        })
    }

    /// Every file of the card's is read through this.
    pub fn guard(&self) -> &Guard {
        &self.guard
    }

    /// The recorded paths of the files that the work has written, among the card's outputs and
    /// `more_outputs`.
    pub fn written(&self, more_outputs: &[String]) -> BTreeSet<String> {
        let baseline = self.baseline();
        let mut written = BTreeSet::new();
        for output in self.plan.fields.outputs.iter().chain(more_outputs) {
            for file in self.place.files(output) {
                if baseline.is_fresh(&self.place, output, &file) {
                    written.insert(self.place.recorded_path(&file));
                }
            }
        }
        written
    }

    /// The baseline that was taken before the work, or else the time of the claim.
    pub(super) fn baseline(&self) -> Baseline {
        let stored = read_json(&self.folder.baseline_file());
        stored.unwrap_or_else(|| Baseline::since(self.plan.claimed))
    }

    pub(super) fn recorder(&self) -> Recorder<'_> {
        Recorder {
            place: &self.place,
            guard: self.guard(),
            board: self.board,
            redactor: self.redactor(),
            file_limit: self.plan.file_limit,
        }
    }
}
