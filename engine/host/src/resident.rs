//! A host that stays and works the board, as `serve` and `run` do.

use std::fs;
use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::Result;
use relevo_core::internal::replace_file;
use relevo_protocol::holder::{Holder, Role};

use crate::alerts;
use crate::host::Host;
use crate::replies::{Asker, Listeners};
use crate::services::canary::Canary;
use crate::services::chores::{
    Alerter, Auditor, ClockWatcher, Courier, GitGuard, HeapTrimmer, Indexer, MemoryWatcher,
    SettingsKeeper, UndoFinisher, WorkerWatcher,
};
use crate::services::copier::Copier;
use crate::services::deadlines::DeadlineKeeper;
use crate::services::digests::DigestSender;
use crate::services::dispatcher::{Dispatcher, Interrupter, Share};
use crate::services::flow_checker::{FlowChecker, RefusedRuns};
use crate::services::mirror::Depth;
use crate::services::scheduler::Scheduler;
use crate::services::server_log::ServerLog;
use crate::services::unblocker::Unblocker;
use crate::services::watcher::Watcher;
use crate::supervisor::{Service, Supervisor};

/// How long a server of a shared board waits for its attempts to end before it leaves.
const TIME_TO_END_ATTEMPTS: Duration = Duration::from_secs(10);

/// The services of one host.
pub struct Services {
    pub all: Vec<Box<dyn Service>>,
    /// `None` for a follower, which has no dispatcher.
    pub interrupter: Option<Arc<Interrupter>>,
}

impl Services {
    /// Those that the host's role calls for. This is the one list of them.
    pub fn of(host: &Host, share: Share) -> Result<Self> {
        let board = &host.board;
        let mut all: Vec<Box<dyn Service>> = Vec::new();
        if host.shared.is_some() {
            all.push(Box::new(Copier(board.clone())));
        }
        if board.follows {
            return Ok(Self {
                all,
                interrupter: None,
            });
        }
        let dispatcher = Dispatcher::new(host.attempts.clone(), share);
        let interrupter = Some(dispatcher.interrupter());
        all.push(Box::new(dispatcher));
        all.push(Box::new(Unblocker(board.clone())));
        all.push(Box::new(DeadlineKeeper(board.clone())));
        all.push(Box::new(Alerter(board.clone())));
        all.push(Box::new(Courier(host.notifier.clone())));
        all.push(Box::new(SettingsKeeper(board.clone())));
        all.push(Box::new(MemoryWatcher(host.memory.clone())));
        all.push(Box::new(Auditor(host.audit.clone())));
        all.push(Box::new(host.prober.clone()));
        all.push(Box::new(host.mirror.clone()));
        all.push(Box::new(host.inbox.clone()));
        if board.role == Role::Serve {
            let refused_runs = RefusedRuns::default();
            all.push(Box::new(Watcher::new(board.clone(), refused_runs.clone())));
            all.push(Box::new(FlowChecker {
                board: board.clone(),
                refused_runs,
            }));
            all.push(Box::new(Scheduler(board.clone())));
            all.push(Box::new(WorkerWatcher(host.roster.clone())));
            all.push(Box::new(ClockWatcher));
            all.push(Box::new(HeapTrimmer));
            all.push(Box::new(DigestSender {
                board: board.clone(),
                notifier: host.notifier.clone(),
            }));
            all.push(Box::new(Asker::new(board.clone(), host.notifier.clone())));
            all.push(Box::new(Listeners::new(host.attempts.clone())));
            all.push(Box::new(Indexer(board.clone())));
            all.push(Box::new(UndoFinisher(board.clone())));
            all.push(Box::new(GitGuard(board.clone())));
            all.push(Box::new(host.collector.clone()));
            all.push(Box::new(ServerLog::new(board.clone())?));
            all.push(Box::new(Canary::new(
                board.clone(),
                host.faults.clone(),
                host.notifier.clone(),
            )));
        }
        Ok(Self { all, interrupter })
    }
}

/// A host whose services are running.
pub struct Resident {
    host: Arc<Host>,
    supervisor: Supervisor,
    interrupter: Option<Arc<Interrupter>>,
}

impl Resident {
    /// Starts the services. The local socket must be up, since attempts report on it.
    pub fn start(host: Arc<Host>, share: Share) -> Result<Self> {
        let board = &host.board;
        let store = &board.workspace.store;
        if share.only_tagged {
            board.take_only_tagged();
        }
        if Holder::noted(store).is_some_and(|dead| dead.role == Role::Serve) {
            alerts::note_crash(&board.workspace);
        }
        let holder = serde_json::json!(Holder::this_process(board.role)).to_string();
        // The note only improves messages, and a server on a full disk must still start and say so.
        if let Err(error) = replace_file(&Holder::file(store), holder.as_bytes()) {
            tracing::warn!(%error, "cannot note which process holds the store");
        }
        // What was edited while no engine ran comes before the attempts that it affects.
        if !board.follows
            && let Err(error) = host.audit.notice()
        {
            tracing::warn!(%error, "the auditor will try again to record the definitions");
        }
        let Services { all, interrupter } = Services::of(&host, share)?;
        let supervisor = Supervisor::start(board.clone(), host.faults.clone(), all)?;
        Ok(Self {
            host,
            supervisor,
            interrupter,
        })
    }

    /// Ends the running attempts at no cost to their cards. It stops waiting for them once
    /// `gives_up` says so.
    pub fn interrupt(&self, gives_up: impl Fn() -> bool) {
        let Some(interrupter) = &self.interrupter else {
            return;
        };
        interrupter.interrupt();
        while !interrupter.is_done() && !gives_up() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Stops the services. Attempts that are running go on under their keepers.
    pub fn stop(self) {
        let host = &self.host;
        let workspace = &host.board.workspace;
        // On a shared board the next leader may be elsewhere, and could not adopt them.
        if host.shared.is_some() && workspace.is_in_place() {
            let began = Instant::now();
            self.interrupt(|| host.is_deposed() || began.elapsed() > TIME_TO_END_ATTEMPTS);
        }
        self.supervisor.stop();
        if !workspace.is_in_place() {
            return;
        }
        if !host.board.follows {
            catch_up_before_leaving(host);
        }
        if let Err(error) = fs::remove_file(Holder::file(&workspace.store)) {
            tracing::warn!(%error, "the next server will take this stop for a crash");
        }
    }
}

/// What happened since the services' last passes would otherwise wait for the next engine.
fn catch_up_before_leaving(host: &Host) {
    let board = &host.board;
    let mut outcomes = Vec::new();
    // Nobody may come after a `run`, so it sends the alerts for what it saw.
    if board.role == Role::Run {
        outcomes.push(alerts::last_pass(board));
        outcomes.push(host.notifier.pass());
    }
    outcomes.push(host.memory.notice_edits());
    outcomes.push(host.audit.notice());
    outcomes.push(host.mirror.update(Depth::Changes));
    if host.shared.is_some() {
        outcomes.push(Copier(board.clone()).note_own_files());
    }
    for error in outcomes.into_iter().filter_map(Result::err) {
        tracing::warn!(%error, "this is left for the next engine");
    }
}
