//! The order of an attempt: `when`, inputs, hook, work, outputs, `check`, hook.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use relevo_core::internal::*;
use serde_json::json;

mod agent;
mod bare_inputs;
mod process;

use crate::environment::environment;
use crate::files::{Baseline, Place, Recorder, missing_input, read_body};
use crate::folder::{FORMAT, read_json, write_json};
use crate::keeper::Job;
use crate::{AttemptFolder, Processes, Redactor, describe_file, worktree};

/// What a running attempt needs from the board that it works for.
pub trait Board {
    fn record(&self, change: Change) -> io::Result<()>;
    /// What the attempt has reported, and whether it has children to wait for.
    fn progress(&self) -> io::Result<(Option<Intent>, bool)>;
    /// Stores a file's content durably, under its hash.
    fn keep(&self, content: &[u8]) -> io::Result<()>;

    /// An output that does not trace back to one of the card's `derives_from`, with that source.
    fn underived(&self, outputs: &[FileRecord]) -> io::Result<Option<(String, String)>>;
}

pub use process::SecretMissing;

/// What came of an attempt's work.
pub struct Worked {
    pub end: StepEnd,
    /// What it used and changed, for an agent or a worktree.
    pub measured: Option<Change>,
}

/// An error from any method is the engine's own trouble, such as a full disk; the call can be made again.
pub struct Driver<'a> {
    plan: &'a Plan,
    credentials: &'a Credentials,
    board: &'a dyn Board,
    keepers: &'a dyn Processes,
    store: &'a Path,
    folder: AttemptFolder,
    place: Place,
    redactor: OnceCell<Redactor>,
}

impl<'a> Driver<'a> {
    pub fn new(
        plan: &'a Plan,
        credentials: &'a Credentials,
        board: &'a dyn Board,
        keepers: &'a dyn Processes,
        store: &'a Path,
    ) -> Self {
        let (folder, place) = (
            AttemptFolder::new(store, plan.attempt),
            Place::new(&plan.workspace, plan.fields.dir.as_deref()),
        );
        Self {
            plan,
            credentials,
            board,
            keepers,
            store,
            folder,
            place,
            redactor: OnceCell::new(),
        }
    }

    pub fn in_folder(self, folder: AttemptFolder) -> Self {
        Self { folder, ..self }
    }

    /// It knows every secret, so the first call may wait for those that are still being fetched.
    pub fn redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| {
            let mut values = self.credentials.redact.clone();
            if let Some(late_secrets) = &self.credentials.late_secrets {
                values.extend(late_secrets());
            }
            Redactor::new(&values)
        })
    }

    /// The files that the work has written among its outputs, as they are recorded.
    pub fn written(&self, more_outputs: &[String]) -> BTreeSet<String> {
        let baseline = read_json(&self.folder.baseline())
            .unwrap_or_else(|| Baseline::since(self.plan.claimed));
        let fresh = |output| {
            self.place
                .files(output)
                .into_iter()
                .filter(|file| baseline.is_fresh(&self.place, output, file))
                .collect::<Vec<_>>()
        };
        self.plan
            .fields
            .outputs
            .iter()
            .chain(more_outputs)
            .map(String::as_str)
            .flat_map(fresh)
            .map(|file| self.place.recorded_path(&file))
            .collect()
    }

    /// Everything after the work's process has ended, here or on a remote worker.
    pub fn conclude(&self, end: StepEnd) -> io::Result<Evidence> {
        let (intent, waits) = self.board.progress()?;
        let summary = self.plan.said_earlier.0.clone();
        match (end, intent) {
            // A script may well exit 1 after `fail` or `ask`; only success needs the process to agree.
            (_, Some(intent @ (Intent::Fail { .. } | Intent::Ask { .. }))) => {
                Ok(Evidence::Declared(intent))
            }
            // What an agent reported before its harness failed still stands.
            (end, intent) if !end.went_well() && (intent.is_none() || outage(&end).is_none()) => {
                Ok(Evidence::Step(Step::Work, end))
            }
            (_, Some(Intent::Review { approved, text })) => {
                if let Some(failure) = self.step(Step::BeforeClose)? {
                    return Ok(failure);
                }
                let files = self
                    .plan
                    .under_review
                    .iter()
                    .flatten()
                    .filter_map(|path| describe_file(&self.plan.workspace, path));
                Ok(Evidence::Reviewed {
                    approved,
                    text,
                    files: files.collect(),
                })
            }
            (_, Some(Intent::Complete { summary, outputs })) => {
                self.close(summary, &outputs, waits)
            }
            // There was something to do after all, and it is verified like any other work.
            (_, Some(Intent::Skip { text })) if self.wrote_an_output()? => {
                self.close(Some(text), &[], waits)
            }
            (_, Some(Intent::Skip { text })) => self.skip(text),
            (_, Some(intent)) => Ok(Evidence::Declared(intent)),
            // A check alone may pass on work that was never done, so without outputs an agent must say that it is.
            (
                StepEnd {
                    report: Some(report),
                    ..
                },
                None,
            ) if !waits && self.plan.fields.outputs.is_empty() => {
                Ok(Evidence::Unreported(report, None))
            }
            (
                StepEnd {
                    report: Some(report),
                    ..
                },
                None,
            ) => Ok(Evidence::Unreported(
                report,
                Some(Box::new(self.close(summary, &[], waits)?)),
            )),
            (_, None) => self.close(summary, &[], waits),
        }
    }

    /// Runs the card's command or agent, or learns how it ended, and reports what it used and changed.
    pub fn work(&self) -> io::Result<Worked> {
        let mut end = match &self.plan.agent {
            Some(agent) => self.run_agent(agent)?,
            None => self.run_command(Step::Work)?,
        };
        let usage = self
            .plan
            .agent
            .as_ref()
            .map(|agent| Box::new(agent::priced(agent, end.report.as_deref())));
        let named = end.report.iter().flat_map(|report| &report.touched);
        let mut touched: Vec<_> = named
            .map(|path| self.place.recorded_path(&self.place.dir.join(path)))
            .collect();
        let (mut branch, mut commit) = (None, None);
        if let Some(tree) = &self.plan.worktree {
            match worktree::commit(tree, self.plan) {
                Ok((head, changed)) => {
                    (branch, commit, touched) = (Some(tree.branch.clone()), Some(head), changed)
                }
                Err(cause) if end.went_well() => {
                    end = StepEnd {
                        tail: cause,
                        ..StepEnd::silent(Exit::Status(1))
                    }
                }
                Err(_) => {}
            }
        }
        let measured = (usage.is_some() || commit.is_some()).then_some(Change::Measured {
            usage,
            touched,
            branch,
            commit,
        });
        Ok(Worked { end, measured })
    }

    /// Everything before the work. Returns evidence if the attempt ends here.
    pub fn prepare(&self) -> io::Result<Option<Evidence>> {
        if let Some(text) = self.plan.skip.clone() {
            return Ok(Some(Evidence::Declared(Intent::Skip { text })));
        }
        if self.folder.baseline().exists() {
            return Ok(None);
        }
        write_json(&self.folder.card_file(), &self.plan.card_file)?;
        if let Some(Err(cause)) = self
            .plan
            .worktree
            .as_ref()
            .map(|tree| worktree::ensure(tree, &self.place.dir))
        {
            return Ok(Some(not_started(cause)));
        }
        if !self.plan.closing {
            let first_failure = match self.step(Step::When)? {
                None => self.record_inputs()?,
                ended => ended,
            };
            if let Some(ended) = first_failure
                .map_or_else(|| self.step(Step::BeforeAttempt), |ended| Ok(Some(ended)))?
            {
                return Ok(Some(ended));
            }
        }
        for output in &self.plan.fields.outputs {
            if let Err(error) = self.place.make_folder_for(output) {
                return self
                    .not_started(
                        format!("the folder for {output} cannot be made: {error}"),
                        &error,
                    )
                    .map(Some);
            }
        }
        write_json(&self.folder.baseline(), &self.baseline()?).map(|()| None)
    }

    /// Everything after the work. `more_outputs` are those that could not be named in advance.
    pub fn close(
        &self,
        summary: Option<String>,
        more_outputs: &[String],
        waits: bool,
    ) -> io::Result<Evidence> {
        if waits {
            // It may close with its last child, and never run again.
            let fields = &self.plan.fields;
            let is_last_visit = fields.wake_policy() == Wake::Never
                && !fields.needs_verifying()
                && more_outputs.is_empty();
            let failure = is_last_visit
                .then(|| self.step(Step::BeforeClose))
                .transpose()?
                .flatten();
            return Ok(failure.unwrap_or(Evidence::Children {
                summary,
                outputs: more_outputs.to_vec(),
            }));
        }
        let baseline = read_json(&self.folder.baseline())
            .unwrap_or_else(|| Baseline::since(self.plan.claimed));
        let examine = || -> io::Result<Vec<_>> {
            let outputs = self
                .plan
                .fields
                .outputs
                .iter()
                .chain(&self.plan.said_earlier.1)
                .chain(more_outputs);
            let name = |output| self.place.recorded_path(&self.place.dir.join(output));
            outputs
                .map(|output| Ok((name(output), self.recorder().output(output, &baseline)?)))
                .collect()
        };
        let mut found = examine()?;
        let fresh: Option<Vec<_>> = found
            .iter()
            .map(|(_, found)| {
                if let Found::Fresh(files) = found {
                    Some(&files[..])
                } else {
                    None
                }
            })
            .collect();
        let Some(fresh) = fresh.map(|files| files.concat()) else {
            return Ok(Evidence::Outputs { found, summary });
        };
        if !self.plan.fields.derives_from.is_empty()
            && let Some((output, source)) = self.board.underived(&fresh)?
        {
            return Ok(Evidence::NotDerived { output, source });
        }
        let checks = [Step::Check, Step::BeforeClose];
        if checks.iter().any(|&step| self.command(step).is_some()) {
            for step in checks {
                if let Some(failure) = self.step(step)? {
                    return Ok(failure);
                }
            }
            // A check may be a formatter, and the record must show what it left.
            found = examine()?;
        }
        Ok(Evidence::Outputs { found, summary })
    }

    /// A worker that calls its work nothing does not get round the hook.
    pub fn skip(&self, text: String) -> io::Result<Evidence> {
        Ok(self
            .step(Step::BeforeClose)?
            .unwrap_or(Evidence::Declared(Intent::Skip { text })))
    }

    fn wrote_an_output(&self) -> io::Result<bool> {
        let Some(baseline) = read_json(&self.folder.baseline()) else {
            return Ok(false);
        };
        self.plan
            .fields
            .outputs
            .iter()
            .try_fold(false, |wrote, output| {
                Ok(wrote || matches!(self.recorder().output(output, &baseline)?, Found::Fresh(_)))
            })
    }

    fn record_inputs(&self) -> io::Result<Option<Evidence>> {
        let fields = &self.plan.fields;
        if let Some(reason) = missing_input(&self.plan.workspace, fields, false) {
            return Ok(Some(Evidence::Missing(reason)));
        }
        let size = |path: &String| {
            self.place
                .locate(path)
                .metadata()
                .ok()
                .filter(|file| file.is_file())
                .map(|file| file.len())
        };
        if let Some(file) = fields
            .body_file
            .as_ref()
            .filter(|file| size(file) > Some(1 << 20))
        {
            return Ok(Some(not_started(format!(
                "the body in {file} passes the limit of 1 MiB"
            ))));
        }
        let is_declared = |path: &String| fields.inputs.iter().any(|input| covers(input, path));
        let declared: Vec<_> = fields
            .inputs
            .iter()
            .chain(&fields.body_file)
            .chain(self.item_file())
            .cloned()
            .collect();
        // Kept so that overwriting them can be undone.
        let present = fields.outputs.iter().filter(|path| {
            size(path).is_some_and(|size| size <= self.plan.file_limit) && !is_declared(path)
        });
        let present: Vec<_> = present.cloned().collect();
        // A card without files need not wait for the recorder, which waits for the secrets.
        if declared.is_empty() && present.is_empty() {
            return Ok(None);
        }
        let existing = self.recorder().inputs(&present)?.unwrap_or_default();
        let inputs = match self.recorder().inputs(&declared)? {
            Ok(inputs) if inputs.is_empty() && existing.is_empty() => return Ok(None),
            Ok(inputs) => inputs,
            Err(cause) => return Ok(Some(not_started(cause))),
        };
        let mut card = self.plan.card_file.clone();
        if let Some(body) = read_body(&self.plan.workspace, fields) {
            card["body"] = self.redactor().text(&body).into();
        }
        let in_place = |file: &&FileRecord| {
            fields
                .outputs
                .iter()
                .any(|output| covers(&join_path(fields.dir.as_deref(), output), &file.path))
        };
        let changed: Vec<_> = self
            .plan
            .earlier_inputs
            .iter()
            .filter(in_place)
            .filter(|before| !inputs.contains(before))
            .collect();
        (card["input_files"], card["changed_by_failed_attempt"]) = (json!(inputs), json!(changed));
        write_json(&self.folder.card_file(), &card)?;
        self.board
            .record(Change::Started { inputs, existing })
            .map(|()| None)
    }

    /// The file that a `watch` or an `each` gave the card. It is an input, although it is not declared as one.
    fn item_file(&self) -> Option<&String> {
        let fields = &self.plan.fields;
        let item = fields.env.get("RELEVO_ITEM")?;
        let is_declared = fields.inputs.iter().any(|input| covers(input, item));
        (fields.steps.is_empty() && !is_declared && self.place.locate(item).is_file())
            .then_some(item)
    }

    fn baseline(&self) -> io::Result<Baseline> {
        let of = |number| {
            read_json(
                &AttemptFolder::new(
                    self.store,
                    Attempt {
                        number,
                        ..self.plan.attempt
                    },
                )
                .baseline(),
            )
        };
        let inherited = (self.plan.baseline_of..self.plan.attempt.number).find_map(of);
        inherited.map_or_else(
            || Baseline::take(&self.place, &self.plan.fields.outputs, self.folder.path()),
            Ok,
        )
    }

    fn recorder(&self) -> Recorder<'_> {
        Recorder {
            place: &self.place,
            board: self.board,
            redactor: self.redactor(),
            file_limit: self.plan.file_limit,
        }
    }

    fn command(&self, step: Step) -> Option<&String> {
        self.plan
            .commands
            .iter()
            .find_map(|(of, command)| (*of == step).then_some(command))
    }

    /// Returns evidence unless the step exited 0, or the plan does not have it.
    fn step(&self, step: Step) -> io::Result<Option<Evidence>> {
        self.run_command(step)
            .map(|end| (!end.went_well()).then_some(Evidence::Step(step, end)))
    }

    fn run_command(&self, step: Step) -> io::Result<StepEnd> {
        let Some(command) = self.command(step) else {
            return Ok(StepEnd::silent(Exit::Status(0)));
        };
        let job = self.job(
            step,
            vec!["/bin/sh".to_owned(), "-c".to_owned(), command.clone()],
        );
        self.run_process(&job)
    }

    fn job(&self, step: Step, argv: Vec<String>) -> Job {
        let is_hook = matches!(step, Step::BeforeAttempt | Step::BeforeClose);
        Job {
            format: FORMAT,
            folder: self.folder.clone(),
            step,
            argv,
            dir: if is_hook {
                self.plan.workspace.clone()
            } else {
                self.place.dir.clone()
            },
            env: environment(self.plan, &self.place, &self.folder, self.credentials),
            redact: self.credentials.redact.clone(),
            awaits_secrets: self.credentials.late_secrets.is_some(),
            timeout: self.plan.timeout,
            silence: self.plan.silence.filter(|_| step == Step::Work),
            log_limit: self.plan.log_limit,
            harness: None,
            lease_file: self.plan.lease_file.clone(),
        }
    }

    fn not_started(&self, cause: String, error: &io::Error) -> io::Result<Evidence> {
        if error.kind() == io::ErrorKind::StorageFull {
            Err(io::Error::other(cause))
        } else {
            Ok(not_started(cause))
        }
    }
}

fn not_started(cause: String) -> Evidence {
    Evidence::Step(Step::Work, StepEnd::silent(Exit::NotStarted(cause)))
}
