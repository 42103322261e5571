//! Every process of a run, on the server and on the remote worker, with what keepers do for them.
//!
//! A process does nothing by itself: the `work` module decides what it does and when it ends. As
//! under a real keeper, the work outlives the server, and asking for it again only waits for it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::{fs, io};

use relevo_core::Token;
use relevo_core::internal::{
    Attempt, ClientEnding, ClientReport, Credentials, Exit, Now, Step, StepEnd,
};
use relevo_host::services::prober::PROBE_VARIABLE;
use relevo_runner::{AttemptFolder, Job, Processes};

use crate::threads::TurnTaker;

/// Stands for a keeper's record. It lies in the attempt's folder as that does, so an engine that
/// wipes the folder gets the work started a second time.
const RECORD_OF_WORK: &str = "simulated-work.record";

/// One step of one attempt.
pub struct Process {
    pub token: Token,
    pub step: Step,
    pub keeper: Keeper,
    /// Set once it has done its work, and has only to exit.
    pub coming_end: OnceLock<StepEnd>,
    end: OnceLock<StepEnd>,
}

/// Where a process runs, and what lets it go on.
pub enum Keeper {
    /// On the server, for as long as this folder has its permit.
    Local(AttemptFolder),
    /// On the remote worker, until this awake time.
    Remote { lease_ends: AtomicU64 },
}

impl Process {
    pub fn attempt(&self) -> Attempt {
        self.token.attempt()
    }

    pub fn is_alive(&self) -> bool {
        self.end.get().is_none()
    }

    /// How it ended, if it has.
    pub fn end(&self) -> Option<&StepEnd> {
        self.end.get()
    }

    /// Ends it, unless it has ended already.
    pub fn end_with(&self, end: StepEnd) {
        self.end.get_or_init(|| end);
    }

    pub fn exit_with(&self, status: i32) {
        self.end_with(StepEnd::silent(Exit::Status(status)));
    }

    /// Its keeper ends it.
    pub fn stop(&self) {
        self.end_with(StepEnd::silent(Exit::Stopped));
    }

    fn may_run(&self, now: Now) -> bool {
        match &self.keeper {
            Keeper::Local(folder) => folder.may_run(),
            Keeper::Remote { lease_ends } => now.awake < lease_ends.load(Ordering::Relaxed),
        }
    }
}

/// How an agent's client ends.
pub fn client_end(ending: ClientEnding) -> StepEnd {
    let has_finished = ending == ClientEnding::Finished;
    let report = ClientReport {
        ending: Some(ending),
        worked: has_finished,
        ..ClientReport::default()
    };
    StepEnd {
        report: Some(Box::new(report)),
        ..StepEnd::silent(Exit::Status(i32::from(!has_finished)))
    }
}

/// The processes that run and those that have ended.
pub struct ProcessTable {
    threads: Arc<TurnTaker>,
    /// In the order in which they started.
    all: Mutex<Vec<Arc<Process>>>,
    newly_started: Mutex<Vec<Arc<Process>>>,
    /// Whether the harness on the server is signed out.
    is_harness_broken: AtomicBool,
}

impl ProcessTable {
    pub fn new(threads: Arc<TurnTaker>) -> Self {
        Self {
            threads,
            all: Mutex::default(),
            newly_started: Mutex::default(),
            is_harness_broken: AtomicBool::new(false),
        }
    }

    pub fn start(&self, token: Token, step: Step, keeper: Keeper) -> Arc<Process> {
        let process = Arc::new(Process {
            token,
            step,
            keeper,
            coming_end: OnceLock::new(),
            end: OnceLock::new(),
        });
        self.all.lock().unwrap().push(process.clone());
        self.newly_started.lock().unwrap().push(process.clone());
        process
    }

    /// In the order in which they started.
    pub fn all(&self) -> Vec<Arc<Process>> {
        self.all.lock().unwrap().clone()
    }

    pub fn alive(&self) -> Vec<Arc<Process>> {
        let all = self.all.lock().unwrap();
        let alive = all.iter().filter(|process| process.is_alive());
        alive.cloned().collect()
    }

    /// Those that have started since this was last asked.
    pub fn take_newly_started(&self) -> Vec<Arc<Process>> {
        std::mem::take(&mut self.newly_started.lock().unwrap())
    }

    /// The keepers end each process whose permit is gone or whose lease has run out.
    pub fn stop_forbidden(&self, now: Now) {
        for process in self.alive() {
            if !process.may_run(now) {
                process.stop();
            }
        }
    }

    /// What a `when` or a `check` finds counts for nothing once the server that asked has died.
    pub fn lose_steps_around_work(&self) {
        for process in self.alive() {
            if process.step != Step::Work {
                process.end_with(StepEnd::silent(Exit::KeeperLost));
            }
        }
    }

    pub fn is_harness_broken(&self) -> bool {
        self.is_harness_broken.load(Ordering::Relaxed)
    }

    pub fn set_harness_broken(&self, is_broken: bool) {
        self.is_harness_broken.store(is_broken, Ordering::Relaxed);
    }

    /// A probe takes no time.
    fn probe(&self) -> StepEnd {
        if self.is_harness_broken() {
            client_end(ClientEnding::SignedOut)
        } else {
            client_end(ClientEnding::Finished)
        }
    }

    fn work_of(&self, attempt: Attempt) -> Arc<Process> {
        let mut all = self.all().into_iter();
        all.rfind(|process| process.attempt() == attempt && process.step == Step::Work)
            .expect("work that has a record has been started")
    }

    fn wait_for(&self, process: Arc<Process>) -> StepEnd {
        let awaited = process.clone();
        self.threads.wait_until(move |_| !awaited.is_alive());
        process.end().unwrap().clone()
    }
}

impl Processes for ProcessTable {
    fn run(&self, job: &Job, _credentials: &Credentials) -> io::Result<StepEnd> {
        if job.env.contains_key(PROBE_VARIABLE) {
            return Ok(self.probe());
        }
        let token: Token = job.env["RELEVO_TOKEN"].parse().unwrap();
        let record = job.folder.path().join(RECORD_OF_WORK);
        if job.step == Step::Work && record.exists() {
            return Ok(self.wait_for(self.work_of(token.attempt())));
        }
        if !job.folder.may_run() {
            return Ok(StepEnd::silent(Exit::Stopped));
        }
        if job.step == Step::Work {
            fs::write(record, "")?;
        }
        let process = self.start(token, job.step, Keeper::Local(job.folder.clone()));
        Ok(self.wait_for(process))
    }

    /// No simulated keeper is ever idle.
    fn dismiss_idle(&self) {}
}
