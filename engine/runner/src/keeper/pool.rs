//! The engine's side of its keepers. They are reused, since starting one costs more than a short command does.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use relevo_core::internal::{Credentials, StepEnd};

use super::Job;

/// A keeper that dies leaves its job to the next, which cleans up. Several in a row mean that none can run.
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

struct Keeper {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Keepers {
    /// `program keeper` must run [`super::keeper_main`].
    pub fn new(program: PathBuf) -> Self {
        Self {
            program,
            idle: Mutex::default(),
        }
    }
}

impl Processes for Keepers {
    fn dismiss_idle(&self) {
        self.idle().clear();
    }

    fn run(&self, job: &Job, credentials: &Credentials) -> io::Result<StepEnd> {
        let line = serde_json::to_string(job)? + "\n";
        for _ in 0..MOST_KEEPERS_FOR_A_JOB {
            let idle = self.idle().pop();
            let mut keeper = idle.map_or_else(|| self.start(), Ok)?;
            match keeper.ask(&line, credentials) {
                Some(answer) => {
                    if !job.awaits_secrets {
                        self.idle().push(keeper);
                    }
                    return answer.map_err(io::Error::other);
                }
                None => self.dismiss_idle(),
            }
        }
        Err(io::Error::other(format!(
            "`{} keeper` keeps dying",
            self.program.display()
        )))
    }
}

impl Keepers {
    fn start(&self) -> io::Result<Keeper> {
        let mut command = Command::new(&self.program);
        command
            .arg("keeper")
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let cannot = |error: io::Error| {
            io::Error::other(format!("cannot start {}: {error}", self.program.display()))
        };
        let mut process = command.spawn().map_err(cannot)?;
        let answers = BufReader::new(process.stdout.take().expect("stdout is piped"));
        Ok(Keeper { process, answers })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Keeper>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Keeper {
    fn ask(&mut self, job: &str, credentials: &Credentials) -> Option<Result<StepEnd, String>> {
        self.process
            .stdin
            .as_mut()?
            .write_all(job.as_bytes())
            .ok()?;
        if let Some(late_secrets) = credentials.late_secrets.clone() {
            let mut stdin = self.process.stdin.take()?;
            // On a thread, since a step that prints nothing need not wait for them.
            std::thread::spawn(move || {
                // It fails only if the keeper has finished without them.
                let _ = writeln!(stdin, "{}", serde_json::json!(late_secrets()));
            });
        }
        let mut answer = String::new();
        self.answers.read_line(&mut answer).ok()?;
        serde_json::from_str(&answer).ok()
    }
}

impl Drop for Keeper {
    /// `wait` closes its stdin, on which an idle keeper exits.
    fn drop(&mut self) {
        let _ = self.process.wait();
    }
}
