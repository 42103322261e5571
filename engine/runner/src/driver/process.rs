//! Running a step's process, unless it would lack something that it was promised: a secret, or a list.

use std::io;

use relevo_core::internal::{Exit, Step, StepEnd};
use relevo_harness::Style;

use super::Driver;
use crate::keeper::Job;
use crate::long_lists::LongLists;

/// The error with which a driver refuses to start a process that would lack one of its secrets.
#[derive(Debug)]
pub struct SecretMissing(pub relevo_core::Reason);

impl std::fmt::Display for SecretMissing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for SecretMissing {}

impl Driver<'_> {
    /// Has a keeper run the job, or tell how it ended.
    pub(super) fn run_process(&self, job: &Job) -> io::Result<StepEnd> {
        let is_adopted = job.step == Step::Work && self.folder.record_of(Step::Work).exists();
        let mut missing = self.credentials.missing_secret.as_ref();
        if job.harness.is_some() {
            missing = missing.or(self.credentials.missing_harness_secret.as_ref());
        }
        if !is_adopted && let Some(reason) = missing {
            return Err(io::Error::other(SecretMissing(reason.clone())));
        }
        let Some(lists) = LongLists::of(job) else {
            return self.hand_to_keeper(job);
        };
        // A model that meets a stand-in can read what it says, and find the files by itself.
        let is_script = job.harness.is_none_or(|kind| kind.style() == Style::Script);
        if is_script
            && !is_adopted
            && let Some(cause) = lists.named_by(job, &self.plan.workspace)
        {
            return Ok(StepEnd::silent(Exit::NotStarted(cause)));
        }
        let end = self.hand_to_keeper(job)?;
        if !matches!(end.exit, Exit::Status(_)) {
            return Ok(end);
        }
        let mut misuse = None;
        // A full disk may have kept the log from being written.
        if is_script && let Ok(log) = std::fs::read(self.folder.log()) {
            misuse = lists.used_in("its log", &log);
        }
        if misuse.is_none() && !matches!(job.step, Step::When | Step::BeforeAttempt) {
            misuse = self.misuse_in_outputs(&lists);
        }
        Ok(match misuse {
            Some(cause) => StepEnd {
                exit: Exit::Void(cause),
                ..end
            },
            None => end,
        })
    }

    fn misuse_in_outputs(&self, lists: &LongLists) -> Option<String> {
        self.written(&[]).iter().find_map(|path| {
            let file = self.plan.workspace.join(path);
            // An output that cannot be read fails the attempt later, with its own reason.
            if file.metadata().ok()?.len() > self.plan.file_limit {
                return None;
            }
            lists.used_in(path, &std::fs::read(file).ok()?)
        })
    }

    /// A workspace that is moved away meanwhile must not be taken for one with nothing in it.
    fn hand_to_keeper(&self, job: &Job) -> io::Result<StepEnd> {
        self.plan.workspace.metadata()?;
        let end = self.keepers.run(job, self.credentials)?;
        self.plan.workspace.metadata()?;
        Ok(end)
    }
}
