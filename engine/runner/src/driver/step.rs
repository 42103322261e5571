//! Running one step's process.
//!
//! A process is not started if it would lack something that it was promised: a secret, or a list
//! that is too long for a variable. Work that an earlier engine started is only waited for.

use std::path::Path;
use std::{fmt, fs, io};

use relevo_core::internal::{Evidence, Exit, Reason, Step, StepEnd};
use relevo_harness::Style;

use super::context::Driver;
use crate::environment::environment;
use crate::folder::FORMAT;
use crate::keeper::{Job, Walled};
use crate::long_lists::LongLists;
use crate::scripts::Scripts;
use crate::walls::site_of;
use crate::worktree::repository_of;

/// The error with which a driver refuses to start a process that would lack one of its secrets.
#[derive(Debug)]
pub struct SecretMissing(pub Reason);

impl fmt::Display for SecretMissing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for SecretMissing {}

/// The evidence of an attempt that cannot get as far as its work.
pub(super) fn not_started(cause: String) -> Evidence {
    Evidence::Step(Step::Work, StepEnd::silent(Exit::NotStarted(cause)))
}

impl Driver<'_> {
    /// The shell command of a step, if the plan has that step.
    pub(super) fn command_of(&self, step: Step) -> Option<&String> {
        let (_, command) = self.plan.commands.iter().find(|(of, _)| *of == step)?;
        Some(command)
    }

    /// Runs a step that must pass for the attempt to go on. Returns the evidence if it does not.
    pub(super) fn run_gate(&self, step: Step) -> io::Result<Option<Evidence>> {
        let end = self.run_command(step)?;
        if end.went_well() {
            return Ok(None);
        }
        Ok(Some(Evidence::Step(step, end)))
    }

    /// Runs a step's shell command. A step that the plan does not have counts as a success.
    pub(super) fn run_command(&self, step: Step) -> io::Result<StepEnd> {
        let Some(command) = self.command_of(step) else {
            return Ok(StepEnd::silent(Exit::Status(0)));
        };
        let argv = vec!["/bin/sh".to_owned(), "-c".to_owned(), command.clone()];
        self.run_job(&self.job(step, argv))
    }

    pub(super) fn job(&self, step: Step, argv: Vec<String>) -> Job {
        // Hooks belong to the settings, so they run in the workspace wherever the card works.
        let dir: &Path = match step {
            Step::BeforeAttempt | Step::BeforeClose => &self.plan.workspace,
            Step::Setup => repository_of(&self.place.dir),
            Step::When | Step::Work | Step::Check => &self.place.dir,
        };
        let silence = if step == Step::Work {
            self.plan.silence
        } else {
            None
        };
        Job {
            format: FORMAT,
            folder: self.folder.clone(),
            step,
            argv,
            dir: dir.to_owned(),
            env: environment(self.plan, &self.place, &self.folder, self.credentials),
            redact: self.credentials.redact.clone(),
            awaits_secrets: self.credentials.late_secrets.is_some(),
            timeout: self.plan.timeout,
            silence,
            log_limit: self.plan.log_limit,
            harness: None,
            lease_file: self.plan.lease_file.clone(),
            walled: self.walls_of(step),
        }
    }

    fn walls_of(&self, step: Step) -> Option<Box<Walled>> {
        if !self.plan.confinement.holds(step) {
            return None;
        }
        Some(Box::new(Walled {
            site: site_of(self.plan),
            home_files: Vec::new(),
            client: None,
            relay_env: self.credentials.env.clone(),
        }))
    }

    /// Has a keeper run the job, or tell how it ended.
    pub(super) fn run_job(&self, job: &Job) -> io::Result<StepEnd> {
        let is_adopted = job.step == Step::Work && self.folder.record_file(Step::Work).exists();
        if !is_adopted && let Some(reason) = self.missing_secret(job) {
            return Err(io::Error::other(SecretMissing(reason.clone())));
        }
        if !is_adopted && let Some(cause) = self.would_read_stale_input(job) {
            return Ok(StepEnd::silent(Exit::NotStarted(cause)));
        }
        let Some(lists) = LongLists::of(job) else {
            return self.hand_to_keeper(job);
        };
        if !is_adopted
            && is_script(job)
            && let Some(cause) = lists.named_by(job, &self.plan.workspace)
        {
            return Ok(StepEnd::silent(Exit::NotStarted(cause)));
        }
        let mut end = self.hand_to_keeper(job)?;
        if matches!(end.exit, Exit::Status(_))
            && let Some(cause) = self.use_of_a_stand_in(job, &lists)
        {
            end.exit = Exit::Void(cause);
        }
        Ok(end)
    }

    /// A command that spells out the name of its input would get the owner's version of it, and pass
    /// for one that had the earlier card's.
    fn would_read_stale_input(&self, job: &Job) -> Option<String> {
        const WAYS_TO_IT: [&str; 4] = [
            "RELEVO_INPUT",
            "RELEVO_ITEM",
            "RELEVO_BRANCH",
            "RELEVO_CARD_FILE",
        ];

        let input = self.plan.handed_over.first()?;
        if job.step != Step::Work || job.harness.is_some() {
            return None;
        }
        let mut scripts = Scripts::reached_from(job, &self.plan.workspace);
        let finds_it =
            scripts.any(|script| WAYS_TO_IT.iter().any(|name| script.code.contains(name)));
        (!finds_it).then(|| {
            format!(
                "an earlier card wrote {input} in its worktree, and this command would read your version; \
                 have it read \"$RELEVO_INPUT\", or give it `isolation: worktree`"
            )
        })
    }

    fn missing_secret(&self, job: &Job) -> Option<&Reason> {
        let of_the_card = self.credentials.missing_secret.as_ref();
        if job.harness.is_none() {
            return of_the_card;
        }
        of_the_card.or(self.credentials.missing_harness_secret.as_ref())
    }

    /// A workspace that is moved away meanwhile must not be taken for one with nothing in it.
    fn hand_to_keeper(&self, job: &Job) -> io::Result<StepEnd> {
        self.plan.workspace.metadata()?;
        let end = self.processes.run(job, self.credentials)?;
        self.plan.workspace.metadata()?;
        Ok(end)
    }

    /// What shows that the step took a stand-in for one of its lists, if anything does.
    fn use_of_a_stand_in(&self, job: &Job, lists: &LongLists) -> Option<String> {
        // A full disk may have kept the log from being written.
        if is_script(job)
            && let Ok(log) = fs::read(self.folder.log())
            && let Some(cause) = lists.used_in("its log", &log)
        {
            return Some(cause);
        }
        let is_before_the_work = matches!(job.step, Step::Setup | Step::When | Step::BeforeAttempt);
        if is_before_the_work {
            return None;
        }
        for path in self.written(&[]) {
            let file = self.plan.workspace.join(&path);
            // An output that cannot be read fails the attempt later, with its own reason.
            if file
                .metadata()
                .is_ok_and(|file| file.len() <= self.plan.file_limit)
                && let Ok(content) = self.guard().read(&file)
                && let Some(cause) = lists.used_in(&path, &content)
            {
                return Some(cause);
            }
        }
        None
    }
}

/// A model that meets a stand-in can read what it says and find the files by itself. A script
/// cannot.
fn is_script(job: &Job) -> bool {
    job.harness.is_none_or(|kind| kind.style() == Style::Script)
}
