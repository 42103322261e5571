//! The services whose whole pass is one call to another module.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::Result;
use relevo_core::internal::Now;

use crate::alerts;
use crate::board::OpenBoard;
use crate::definitions_audit::DefinitionsAudit;
use crate::heap;
use crate::memory::MemoryWriter;
use crate::notify::Notifier;
use crate::remote::Roster;
use crate::retention;
use crate::supervisor::{EVERY_SECOND, NOTIFIER, Service, in_proportion};
use crate::undo;

/// Raises and clears the alerts about cards, the settings and the disk.
pub struct Alerter(pub Arc<OpenBoard>);

impl Service for Alerter {
    fn name(&self) -> &'static str {
        "alerter"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let began = Instant::now();
        alerts::pass(&self.0)?;
        Ok(in_proportion(began))
    }
}

/// Sends the alerts that wait in the outbox.
pub struct Courier(pub Arc<Notifier>);

impl Service for Courier {
    fn name(&self) -> &'static str {
        NOTIFIER
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        self.0.pass()?;
        Ok(EVERY_SECOND)
    }

    /// A long outbox is sent at the pace that its channel allows.
    fn patience(&self) -> Duration {
        Duration::from_secs(900)
    }
}

/// Passes edits of the settings on to the rules, and keeps a copy of the last good ones.
pub struct SettingsKeeper(pub Arc<OpenBoard>);

impl Service for SettingsKeeper {
    fn name(&self) -> &'static str {
        "settings-keeper"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        self.0.pass_on_limits();
        self.0.workspace.save_settings()?;
        Ok(EVERY_SECOND)
    }
}

/// Records direct edits of the shared memory.
pub struct MemoryWatcher(pub Arc<MemoryWriter>);

impl Service for MemoryWatcher {
    fn name(&self) -> &'static str {
        "memory-watcher"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let began = Instant::now();
        self.0.notice_edits()?;
        Ok(in_proportion(began))
    }
}

/// Records changes to the settings, the agents, the flows and the skills.
pub struct Auditor(pub Arc<DefinitionsAudit>);

impl Service for Auditor {
    fn name(&self) -> &'static str {
        "auditor"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        let began = Instant::now();
        self.0.notice()?;
        Ok(in_proportion(began))
    }
}

/// Keeps the index of the past near the end of the log, so that no question has to wait for that.
pub struct Indexer(pub Arc<OpenBoard>);

impl Service for Indexer {
    fn name(&self) -> &'static str {
        "indexer"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        const EVENTS_A_PASS: u64 = 100_000;
        let began = Instant::now();
        self.0.engine.index_the_past(EVENTS_A_PASS)?;
        Ok(in_proportion(began))
    }

    /// It waits while a question brings the whole index up to date.
    fn patience(&self) -> Duration {
        Duration::from_secs(3600)
    }
}

/// Finishes an undo that a failure cut short.
pub struct UndoFinisher(pub Arc<OpenBoard>);

impl Service for UndoFinisher {
    fn name(&self) -> &'static str {
        "undo-finisher"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        undo::resume(&self.0)?;
        Ok(EVERY_SECOND)
    }

    /// It waits for an undo that is under way.
    fn patience(&self) -> Duration {
        Duration::from_secs(3600)
    }
}

/// Compares the wall clock with awake time, so that cleaning up knows a jump for one.
pub struct ClockWatcher;

impl Service for ClockWatcher {
    fn name(&self) -> &'static str {
        "clock-watcher"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        retention::watch_clock();
        Ok(EVERY_SECOND)
    }
}

/// Keeps `git clean` off the store, since a repository may be made around a running server.
pub struct GitGuard(pub Arc<OpenBoard>);

impl Service for GitGuard {
    fn name(&self) -> &'static str {
        "git-guard"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        self.0.workspace.protect_from_git()?;
        Ok(EVERY_SECOND)
    }
}

/// Keeps a server from staying as large as its largest request.
pub struct HeapTrimmer;

impl Service for HeapTrimmer {
    fn name(&self) -> &'static str {
        "heap-trimmer"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        heap::give_back();
        Ok(Duration::from_secs(2))
    }
}

/// Records remote workers that have fallen silent.
pub struct WorkerWatcher(pub Arc<Roster>);

impl Service for WorkerWatcher {
    fn name(&self) -> &'static str {
        "worker-watcher"
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        self.0.note_silent(now)?;
        Ok(EVERY_SECOND)
    }
}
