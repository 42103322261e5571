//! One attempt on a worker: fetch its files, run its work under a keeper, and send back what that left.

use std::cell::{Cell, RefCell};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::http::Method;
use crossbeam_channel::RecvTimeoutError;
use relevo_core::internal::*;
use relevo_core::{Error, ErrorKind, Result};
use relevo_runner::{AttemptFolder, Board, Driver, LeaseFile, Parcel};
use relevo_service::credentials::{credentials, harness_variables, secrets_of};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::protocol::{About, Assignment, Ending, LogStretch, Renewed, WORKSPACE_PLACEHOLDER};
use super::{Machine, PAUSE, is_passing};
use crate::api::ADDRESSES_FILE;

const RENEW_EVERY: Duration = Duration::from_millis(500);
const LOG_STRETCH: usize = 1 << 20;

struct Run<'a> {
    machine: &'a Machine,
    attempt: Attempt,
    folder: AttemptFolder,
    lease: Span,
}

/// The server has recorded the inputs and will verify the outputs, so only what the work itself adds goes to it.
struct FarBoard<'a> {
    run: &'a Run<'a>,
    is_working: Cell<bool>,
    measured: RefCell<Option<Change>>,
}

impl Board for FarBoard<'_> {
    fn record(&self, change: Change) -> io::Result<()> {
        let Change::Briefed { brief } = change else {
            return Ok(());
        };
        self.run
            .insist(|| self.run.tell("briefs", &brief))
            .map_err(io::Error::other)
    }

    fn progress(&self) -> io::Result<(Option<Intent>, bool)> {
        Ok((None, false))
    }

    fn keep(&self, content: &[u8]) -> io::Result<()> {
        self.is_working
            .get()
            .then(|| self.run.upload(content))
            .transpose()
            .map(drop)
            .map_err(io::Error::other)
    }

    fn work_ended(&self, _: &StepEnd, measured: Option<Change>) -> io::Result<()> {
        self.measured.replace(measured);
        Ok(())
    }

    fn underived(&self, _: &[FileRecord]) -> io::Result<Option<(String, String)>> {
        Ok(None)
    }
}

impl Machine {
    pub(super) fn see_through(&self, assignment: Assignment) {
        let attempt = assignment.plan.attempt;
        let run = Run {
            machine: self,
            attempt,
            folder: AttemptFolder::new(&self.store, attempt),
            lease: assignment.lease,
        };
        let (working, finished) = crossbeam_channel::bounded::<()>(0);
        tracing::info!(card = attempt.card, attempt = attempt.number, "starting");
        let told = std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut last = Renewed::default();
                while finished.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                    if run.renew(&mut last).is_err_and(|error| !is_passing(&error))
                        || self.is_leaving.load(Ordering::Relaxed)
                    {
                        run.folder.stop();
                    }
                }
            });
            let (_working, mut measured) = (working, None);
            let ending = match run.work(assignment, &mut measured) {
                Ok((end, files)) => Ending {
                    end,
                    measured,
                    files,
                    trouble: None,
                },
                Err(error) => {
                    let trouble = (error.kind() != ErrorKind::Refused && !is_passing(&error))
                        .then(|| error.to_string());
                    Ending {
                        end: StepEnd::silent(Exit::Stopped),
                        measured,
                        files: Vec::new(),
                        trouble,
                    }
                }
            };
            run.insist(|| run.tell::<()>("endings", &ending))
        });
        if let Err(error) = told {
            tracing::warn!(card = attempt.card, attempt = attempt.number, %error, "its result was not taken");
        }
        self.clear_away(attempt);
    }
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Failed, cause.to_string())
}

fn trouble(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(failed)
}

impl Run<'_> {
    fn tell<T: DeserializeOwned>(&self, what: &str, news: impl Serialize) -> Result<T> {
        let about = About {
            from: self.machine.from.clone(),
            attempt: self.attempt,
            news,
        };
        self.machine
            .client
            .post(&format!("/v1/worker/{what}"), json!(about))
    }

    /// Waits out a change of leader, or any outage: a result is worth handing in for as long as a server may take it.
    fn insist<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match call() {
                Err(error)
                    if is_passing(&error) && !self.machine.is_leaving.load(Ordering::Relaxed) =>
                {
                    std::thread::sleep(PAUSE)
                }
                answer => return answer,
            }
        }
    }

    fn upload(&self, content: &[u8]) -> Result<String> {
        self.insist(|| {
            self.machine.client.send(
                Method::POST,
                "/v1/worker/contents",
                (),
                content.to_vec().into(),
            )
        })
    }

    fn lease_file(&self) -> LeaseFile {
        LeaseFile(self.folder.path().join("lease"))
    }

    /// The lease is counted from before the request, so that it ends here sooner than at the server.
    fn renew(&self, last: &mut Renewed) -> Result<()> {
        loop {
            let (asked, mut stretch) = (awake_ms(), vec![0; LOG_STRETCH]);
            let length = File::open(self.folder.log())
                .and_then(|log| log.read_at(&mut stretch, last.logged))
                .unwrap_or(0);
            let sent = LogStretch {
                offset: last.logged,
                hex: const_hex::encode(&stretch[..length]),
            };
            let now: Renewed = self.tell("renewals", sent)?;
            let _ = self.lease_file().extend(asked + self.lease.millis());
            if now.last_sign != last.last_sign {
                self.folder.sign_of_life();
            }
            let is_behind = length == LOG_STRETCH || now.logged != last.logged + length as u64;
            let is_stalled = std::mem::replace(last, now).logged == last.logged;
            if !is_behind || is_stalled {
                return Ok(());
            }
        }
    }

    fn work(
        &self,
        assignment: Assignment,
        measured: &mut Option<Change>,
    ) -> Result<(StepEnd, Vec<Parcel>)> {
        let (machine, workspace) = (self.machine, &self.machine.client.workspace);
        let plan = match self.folder.live_plan() {
            Some(begun) => begun,
            None => self.begin(&assignment)?,
        };
        let mut last = Renewed::default();
        self.insist(|| self.renew(&mut last))?;
        let settings = workspace.settings.current();
        let credentials = credentials(
            &plan,
            Some(&assignment.token),
            &machine.search_path,
            workspace,
            &settings,
        );
        let board = FarBoard {
            run: self,
            is_working: Cell::new(false),
            measured: RefCell::default(),
        };
        let driver = Driver::new(
            &plan,
            &credentials,
            &board,
            &machine.keepers,
            &machine.store,
        );
        match driver.prepare().map_err(trouble)? {
            Some(Evidence::Step(_, end)) => return Ok((end, Vec::new())),
            Some(Evidence::Missing(reason)) => return Err(failed(reason.message)),
            _ => board.is_working.set(true),
        }
        let end = driver.work().map_err(trouble)?;
        *measured = board.measured.take();
        self.insist(|| self.renew(&mut last))?;
        let mut files = Vec::new();
        // What an agent reported before its harness failed still stands.
        for path in driver
            .written(&last.more_outputs)
            .into_iter()
            .filter(|_| end.went_well() || outage(&end).is_some())
        {
            let cannot = |cause: &dyn std::fmt::Display| {
                failed(format!("its output {path} cannot be sent back: {cause}"))
            };
            let file = plan.workspace.join(&path);
            if file
                .metadata()
                .is_ok_and(|file| file.len() > plan.file_limit)
            {
                return Err(cannot(&"it is larger than `limits.file_mib`"));
            }
            let content = fs::read(&file).map_err(|error| cannot(&error))?;
            if driver.redactor().finds_secret(&content) {
                return Err(cannot(&"it holds a secret"));
            }
            let hash = self
                .upload(&content)
                .map_err(|error| cannot(&error).of_kind(error.kind()))?;
            files.push(Parcel::of(&plan.workspace, path, hash));
        }
        Ok((end, files))
    }

    /// The server's plan, with this machine's folder, programs and keys in it.
    fn begin(&self, Assignment { plan, files, .. }: &Assignment) -> Result<Plan> {
        let (machine, workspace) = (self.machine, &self.machine.client.workspace);
        let (root, settings) = (
            machine.workspace_of(self.attempt),
            workspace.settings.current(),
        );
        let mut plan = Plan {
            workspace: root.clone(),
            lease_file: Some(self.lease_file().0),
            ..plan.clone()
        };
        secrets_of(&plan.fields, workspace, &settings).map_err(|reason| failed(reason.message))?;
        if let Some(agent) = &mut plan.agent {
            let harness = settings.harness_named(&agent.brief.harness)?;
            harness_variables(&harness, workspace).map_err(|reason| failed(reason.message))?;
            if harness.kind() != agent.kind {
                return Err(failed(format!(
                    "its harness `{}` is of another kind than the server's",
                    agent.brief.harness
                )));
            }
            agent.command = relevo_runner::anchored(&workspace.root, &harness.command);
            (agent.arguments, agent.url, agent.relevo) = (
                harness.args,
                harness.url,
                machine.program.to_string_lossy().into(),
            );
            agent.brief.model = agent.brief.model.take().or(harness.model);
            agent.prompt = agent
                .prompt
                .replace(WORKSPACE_PLACEHOLDER, &root.to_string_lossy());
        }
        machine.clear_away(self.attempt);
        let folders = plan
            .fields
            .inputs
            .iter()
            .filter(|input| input.ends_with('/'))
            .map(|input| join_path(plan.fields.dir.as_deref(), input));
        for folder in folders
            .chain([".relevo".to_owned()])
            .chain(plan.fields.dir.clone())
        {
            fs::create_dir_all(root.join(folder)).map_err(trouble)?;
        }
        let addresses = machine
            .client
            .servers
            .as_ref()
            .map(|servers| &servers.addresses);
        fs::write(root.join(ADDRESSES_FILE), json!(addresses).to_string()).map_err(trouble)?;
        for file in files {
            file.unpack(&root, &self.fetch(file)?).map_err(trouble)?;
        }
        self.folder.begin(&plan).map(|()| plan).map_err(trouble)
    }

    fn fetch(&self, file: &Parcel) -> Result<Vec<u8>> {
        if let Ok(Some(content)) = self.machine.fetched.get(&file.hash) {
            return Ok(content);
        }
        let content = self.insist(|| self.machine.client.content(&file.hash)).map_err(|error| match error.kind() {
            ErrorKind::NotFound => failed(format!(
                "{} cannot be sent to a worker: it is larger than `limits.file_mib`, one of over 1000, or holds a secret; `--need server` keeps the card there",
                file.path
            )),
            _ => error,
        })?;
        let is_whole = self.machine.fetched.put(&content).map_err(trouble)? == file.hash;
        if is_whole {
            Ok(content)
        } else {
            Err(failed(format!("{} arrived damaged", file.path)))
        }
    }
}
