//! A host that stays: it serves the API to other commands, and works the board.

use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded, unbounded};
use relevo_core::Result;
use relevo_service::{alerts, retention};
use serde::{Deserialize, Serialize};

use super::dispatcher::{Dispatcher, Order, Share};
use super::{Host, Role};
use crate::api::{Network, Server};

const HOLDER_FILE: &str = "holder.json";

/// Who holds the store. It is also in a file, for when the holder cannot answer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub pid: u32,
    pub role: Role,
    pub search_path: String,
}

impl Holder {
    pub fn of(host: &Host) -> Self {
        Self {
            pid: std::process::id(),
            role: host.role,
            search_path: std::env::var("PATH").unwrap_or_default(),
        }
    }

    /// The last resident that did not leave cleanly, whether or not it lives.
    pub fn noted(store: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(store.join(HOLDER_FILE)).ok()?).ok()
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let what = match self.role {
            Role::Serve => "`relevo serve`",
            Role::Run => "`relevo run`",
            Role::Command => "another relevo command",
        };
        write!(f, "{what} (pid {})", self.pid)
    }
}

pub struct Resident {
    pub host: Arc<Host>,
    server: Server,
    orders: Sender<Order>,
    /// A follower has none.
    dispatcher: Option<JoinHandle<()>>,
    /// Dropping it ends the background passes.
    staying: Sender<()>,
    leaving: Receiver<()>,
}

impl Resident {
    pub fn start(host: Arc<Host>, share: Share, network: Option<Network>) -> Result<Self> {
        host.leaves_work
            .store(share.only_tagged, std::sync::atomic::Ordering::Relaxed);
        let server = Server::start(&host, network)?;
        if Holder::noted(&host.workspace.store).is_some_and(|dead| dead.role == Role::Serve) {
            alerts::note_crash(&host.workspace);
        }
        let _ = std::fs::write(
            host.workspace.store.join(HOLDER_FILE),
            serde_json::json!(Holder::of(&host)).to_string(),
        );
        let ((orders, inbox), (staying, leaving)) = (unbounded(), bounded(0));
        let dispatcher = (!host.follows()).then(|| Dispatcher::new(host.clone(), share));
        let dispatcher =
            dispatcher.map(|dispatcher| std::thread::spawn(move || dispatcher.run(&inbox)));
        let resident = Self {
            host,
            server,
            orders,
            dispatcher,
            staying,
            leaving,
        };
        if resident.host.follows() {
            return Ok(resident);
        }
        resident.repeat(keep_house);
        resident.repeat(send_alerts);
        let mut last_thorough = None;
        resident.repeat(move |host| host.keep_mirror(&mut last_thorough));
        resident.repeat(|host| {
            if let Err(error) = host.probe_harnesses() {
                tracing::warn!(%error, "cannot probe a harness");
            }
            Duration::from_secs(1)
        });
        Ok(resident)
    }

    /// Runs a pass on a thread of its own until the resident leaves. Each says how long to wait for the next.
    pub fn repeat(&self, mut pass: impl FnMut(&Host) -> Duration + Send + 'static) {
        let (host, leaving) = (self.host.clone(), self.leaving.clone());
        std::thread::spawn(move || {
            // A pass over a workspace that has been moved away would find all its files deleted.
            let mut pass_if_in_place = || {
                if host.workspace.is_in_place() {
                    pass(&host)
                } else {
                    Duration::from_secs(1)
                }
            };
            while leaving.recv_timeout(pass_if_in_place()) == Err(RecvTimeoutError::Timeout) {}
        });
    }

    /// Ends the running attempts at no cost to their cards. It gives up waiting for them once `impatient` says so.
    pub fn interrupt(&self, impatient: impl Fn() -> bool) {
        let _ = self.orders.send(Order::Interrupt);
        while self
            .dispatcher
            .as_ref()
            .is_some_and(|dispatcher| !dispatcher.is_finished())
            && !impatient()
        {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// Lets go of the store. Attempts that are running go on under their keepers.
    pub fn leave(self) {
        // On a shared board the next leader may be elsewhere, and could not adopt them.
        if self.host.shared.is_some() && self.host.workspace.is_in_place() {
            let start = Instant::now();
            self.interrupt(|| self.host.is_deposed() || start.elapsed() > Duration::from_secs(10));
        }
        let _ = self.orders.send(Order::Leave);
        let _ = self.dispatcher.map(JoinHandle::join);
        drop(self.staying);
        // Nobody may come after a `run`, so it sends the alerts for what it saw.
        let is_in_place = self.host.workspace.is_in_place();
        if is_in_place
            && self.host.role == Role::Run
            && alerts::last_pass(&self.host.engine, &self.host.workspace).is_ok()
        {
            send_alerts(&self.host);
        }
        if is_in_place && !self.host.follows() {
            let _ = self
                .host
                .notice_memory_edits()
                .and_then(|()| self.host.mirror(false))
                .and_then(|()| self.host.note_own_files());
        }
        let _ = std::fs::remove_file(self.host.workspace.store.join(HOLDER_FILE));
        self.server.stop();
        self.host.engine.close();
        self.host.keepers.dismiss_idle();
    }
}

fn keep_house(host: &Host) -> Duration {
    // So that no request has to start a secret's first fetch, and no wait for one counts as work below.
    host.workspace
        .secrets
        .known(&host.workspace.settings.current());
    let start = Instant::now();
    host.engine
        .set_policy(host.workspace.settings.current().policy());
    host.workspace.save_settings();
    retention::watch_clock();
    if let Err(error) = host
        .unblock_supplied()
        .and_then(|()| host.notice_memory_edits())
        .and_then(|()| host.note_own_files())
        .and_then(|()| host.notice_lost_workers())
        // A chore that fails must not keep the alerts from being raised.
        .and(alerts::pass(&host.engine, &host.workspace))
    {
        tracing::debug!(%error, "cannot look over the board");
    }
    super::heap::give_back();
    // However many cards are blocked, looking at them takes a twentieth of the time at most.
    Duration::from_secs(1).max(start.elapsed() * 20)
}

fn send_alerts(host: &Host) -> Duration {
    if let Err(error) = host.notifier.pass() {
        tracing::debug!(%error, "cannot send alerts");
    }
    Duration::from_secs(1)
}
