//! The engine's side of its keepers.
//!
//! A keeper that has answered goes back to a pool, since starting one costs more than a short
//! command does. If one dies, the job goes to another, which cleans up after it.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use relevo_core::internal::{Credentials, StepEnd};

use super::job::Job;

/// If this many die in a row, none can run.
const MOST_KEEPERS_FOR_A_JOB: usize = 4;

/// The seam between an attempt and its processes, which a simulation replaces.
pub trait Processes: Send + Sync {
    /// Runs a step's process to its end. The work runs only once: asking for it again waits for the
    /// process that was started before, or tells how that ended.
    fn run(&self, job: &Job, credentials: &Credentials) -> io::Result<StepEnd>;

    /// Frees what is kept ready for the next job.
    fn dismiss_idle(&self);
}

/// Real processes, each under a keeper.
pub struct Keepers {
    program: PathBuf,
    idle: Mutex<Vec<Keeper>>,
}

impl Keepers {
    /// An empty pool. `program keeper` must run [`keeper_main`](crate::keeper_main).
    pub fn new(program: PathBuf) -> Self {
        Self {
            program,
            idle: Mutex::default(),
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Keeper>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_or_start(&self) -> io::Result<Keeper> {
        if let Some(keeper) = self.idle().pop() {
            return Ok(keeper);
        }
        let started = Command::new(&self.program)
            .arg("keeper")
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut process = started.map_err(|error| {
            io::Error::other(format!("cannot start {}: {error}", self.program.display()))
        })?;
        let answers = BufReader::new(process.stdout.take().expect("stdout is piped"));
        Ok(Keeper { process, answers })
    }
}

impl Processes for Keepers {
    fn run(&self, job: &Job, credentials: &Credentials) -> io::Result<StepEnd> {
        let line = serde_json::to_string(job)? + "\n";
        for _ in 0..MOST_KEEPERS_FOR_A_JOB {
            let mut keeper = self.take_or_start()?;
            // Any error means that the keeper has died. The idle ones have most likely died too.
            let Ok(answer) = keeper.ask(&line, credentials) else {
                self.dismiss_idle();
                continue;
            };
            if !job.awaits_secrets {
                self.idle().push(keeper);
            }
            return answer.map_err(io::Error::other);
        }
        let program = self.program.display();
        Err(io::Error::other(format!("`{program} keeper` keeps dying")))
    }

    fn dismiss_idle(&self) {
        self.idle().clear();
    }
}

/// One running `relevo keeper`.
struct Keeper {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Keeper {
    /// Sends a job and waits for the answer. The inner error is one that the keeper reports.
    fn ask(&mut self, job: &str, credentials: &Credentials) -> io::Result<Result<StepEnd, String>> {
        let mut stdin = self.process.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all(job.as_bytes())?;
        if let Some(late_secrets) = credentials.late_secrets.clone() {
            // On a thread, since a step that prints nothing need not wait for them.
            thread::spawn(move || {
                // It fails only if the keeper has finished without them.
                let _ = writeln!(stdin, "{}", serde_json::json!(late_secrets()));
            });
        } else {
            self.process.stdin = Some(stdin);
        }
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        Ok(serde_json::from_str(&answer)?)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // `wait` closes its stdin, on which an idle keeper exits. An error means that it is gone.
        let _ = self.process.wait();
    }
}
