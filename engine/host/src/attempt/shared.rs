//! What all attempts of one host share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::{fs, io};

use relevo_core::internal::{Attempt, Command, Request, Scratch, Verdict};
use relevo_core::{Actor, Error, Executor, Result};
use relevo_runner::Processes;

use super::leases::{LeaseGuard, Leases};
use super::openings::Openings;
use super::outages::OutageJudge;
use crate::board::OpenBoard;
use crate::definitions_audit::DefinitionsAudit;
use crate::locking::lock;
use crate::memory::MemoryWriter;
use crate::notify::Notifier;
use crate::threads::Threads;
use crate::{record, undo};

/// What attempts run on. A simulation brings its own processes and threads.
#[derive(Clone)]
pub struct Machine {
    pub processes: Arc<dyn Processes>,
    pub threads: Arc<dyn Threads>,
    /// The `relevo` binary. It is looked up once: on Linux the answer changes when an upgrade
    /// replaces the file.
    pub program: PathBuf,
    /// On a shared board, keepers end this machine's attempts by this file before another leader
    /// could start them again.
    pub lease_file: Option<PathBuf>,
}

/// The handles that the life of an attempt needs.
pub struct Attempts {
    pub board: Arc<OpenBoard>,
    pub machine: Machine,
    pub(crate) openings: Arc<Openings>,
    pub(super) memory: Arc<MemoryWriter>,
    pub(super) notifier: Arc<Notifier>,
    audit: Arc<DefinitionsAudit>,
    pub(super) outage_judge: OutageJudge,
    leases: Arc<Leases>,
    /// What keeps each attempt from going on, while the engine tries again.
    troubles: Mutex<BTreeMap<Attempt, Error>>,
    search_path: OnceLock<String>,
}

impl Attempts {
    /// No thread runs until an attempt needs one.
    pub fn new(
        board: Arc<OpenBoard>,
        machine: Machine,
        memory: Arc<MemoryWriter>,
        notifier: Arc<Notifier>,
        audit: Arc<DefinitionsAudit>,
    ) -> Self {
        Self {
            openings: Arc::new(Openings::new(board.clone())),
            leases: Arc::new(Leases::new(board.clone(), machine.threads.clone())),
            board,
            machine,
            memory,
            notifier,
            audit,
            outage_judge: OutageJudge::default(),
            troubles: Mutex::default(),
            search_path: OnceLock::new(),
        }
    }

    /// Renews these leases until the guard is dropped: the engine, not the worker, takes the time.
    pub fn keep_leases(&self, attempts: Vec<Attempt>) -> Result<LeaseGuard> {
        self.leases.keep(attempts)
    }

    /// The same for one attempt, failing as `Busy` if the engine is at work on it already. A worker
    /// repeats a request whose answer it has not had.
    pub fn keep_lease_alone(&self, attempt: Attempt) -> Result<LeaseGuard> {
        self.leases.keep_alone(attempt)
    }

    /// Records what an attempt changed, how it ended, and that none of its processes is left.
    pub fn record_ending(&self, actor: &Actor, attempt: Attempt, verdict: Verdict) -> Result<()> {
        let board = &self.board;
        if record::is_open(board, attempt) {
            // While it counts as running, it can be named as the author of a profile that it edited.
            self.audit.notice()?;
            if record::close(board, attempt, &verdict)? == record::Closed::StartsOver {
                undo::put_back(board, attempt)?;
            }
            // This comes last, so that after a crash the next engine still puts the files back.
            record::forget(board, attempt)?;
        }
        let requests = vec![
            Request::new(actor, Command::End(attempt, verdict)),
            Request::new(actor, Command::Stopped(attempt)),
        ];
        // The rules refuse exactly one of the two: the ending if the card was cancelled meanwhile,
        // and otherwise the second, which then has nothing to change.
        self.board.engine.submit_all(requests)?;
        Ok(())
    }

    /// Why some attempt cannot go on, if one cannot. The dispatcher reports it as its own fault.
    pub fn trouble(&self) -> Option<Error> {
        lock(&self.troubles).values().next().cloned()
    }

    pub(super) fn set_trouble(&self, attempt: Attempt, trouble: Option<Error>) {
        let mut troubles = lock(&self.troubles);
        match trouble {
            Some(error) => troubles.insert(attempt, error),
            None => troubles.remove(&attempt),
        };
    }

    /// The `PATH` of this host's attempts.
    pub fn search_path(&self) -> &str {
        self.search_path
            .get_or_init(|| search_path(&self.board.workspace.store, &self.machine.program))
    }
}

/// In whose name this machine claims a card.
pub fn actor_for(executor: &Executor) -> Actor {
    match executor {
        Executor::Command => Actor::worker("local"),
        Executor::Agent(name) => Actor::agent(name),
        _ => Actor::engine(),
    }
}

/// Unwraps the engine's own error from the runner's, or else says what could not be done.
pub fn engine_trouble(error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| {
        Error::unavailable(format!("the engine cannot go on with an attempt: {error}"))
    })
}

/// This process's `PATH` with `relevo` first. That comes from a folder with only a link in it, so
/// that the binary's neighbours do not come first too.
pub fn search_path(store: &Path, program: &Path) -> String {
    let links = store.join("bin");
    // A colon would split the entry in two. The binary's own folder then serves, as it does on a
    // disk that cannot hold links.
    let is_usable = !links.to_string_lossy().contains(':') && link_program(&links, program).is_ok();
    let first = if is_usable {
        &links
    } else {
        program.parent().unwrap_or(&links)
    };
    let rest = std::env::var("PATH").unwrap_or_else(|_| "/usr/bin:/bin".to_owned());
    format!("{}:{rest}", first.display())
}

fn link_program(folder: &Path, program: &Path) -> io::Result<()> {
    let link = folder.join("relevo");
    if link.read_link().is_ok_and(|target| target == program) {
        return Ok(());
    }
    if !folder.is_dir() {
        fs::create_dir(folder)?;
    }
    // Running attempts use the link, so it is replaced in one step.
    let scratch = Scratch::inside(folder)?;
    let draft = scratch.path().join("relevo");
    std::os::unix::fs::symlink(program, &draft)?;
    fs::rename(draft, link)
}
