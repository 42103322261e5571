//! Each real service is broken in turn, in each way, on a real board.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, unbounded};
use relevo_core::internal::Now;
use relevo_core::{Actor, Error, Result};
use relevo_definitions::workspace::Workspace;
use relevo_host::caller::{Caller, Origin};
use relevo_host::health::{Health, Status};
use relevo_host::operations::alerts;
use relevo_host::services::dispatcher::Share;
use relevo_host::supervisor::{Service, Supervisor};
use relevo_host::{Host, Services};
use relevo_protocol::holder::Role;
use tempfile::TempDir;

const SETTINGS: &str = "round = '100ms'\nalerts.low_disk_mib = 0\n\
    [channels.phone]\nkind = 'command'\ncommand = 'cat >> told'\n";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Breakage {
    Error,
    Panic,
    Hang,
}

impl Breakage {
    /// What every report of it must say.
    fn cause(self) -> &'static str {
        match self {
            Self::Error => "the disk is on fire",
            Self::Panic => "it panicked: an index is out of range",
            Self::Hang => "a pass has hung",
        }
    }
}

/// Lets a test break one service, and count its passes.
#[derive(Default)]
struct Switch {
    breakage: Mutex<Option<Breakage>>,
    passes: AtomicUsize,
}

impl Switch {
    fn set(&self, breakage: Option<Breakage>) {
        *self.breakage.lock().unwrap() = breakage;
    }

    fn breakage(&self) -> Option<Breakage> {
        *self.breakage.lock().unwrap()
    }

    fn passes(&self) -> usize {
        self.passes.load(Ordering::Relaxed)
    }
}

/// A real service behind a switch.
struct Breakable {
    service: Box<dyn Service>,
    switch: Arc<Switch>,
}

impl Service for Breakable {
    fn name(&self) -> &'static str {
        self.service.name()
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        self.switch.passes.fetch_add(1, Ordering::Relaxed);
        match self.switch.breakage() {
            Some(Breakage::Error) => return Err(Error::unavailable("the disk is on fire")),
            Some(Breakage::Panic) => panic!("an index is out of range"),
            Some(Breakage::Hang) => until("the hang is over", || self.switch.breakage().is_none()),
            None => {}
        }
        // Some would otherwise not run again until tomorrow.
        Ok(self.service.run_once(now)?.min(Duration::from_millis(100)))
    }

    fn patience(&self) -> Duration {
        if self.switch.breakage() == Some(Breakage::Hang) {
            Duration::from_secs(1)
        } else {
            self.service.patience()
        }
    }

    fn wakers(&self) -> Vec<Receiver<()>> {
        self.service.wakers()
    }
}

/// A host with all the services of a server.
struct Server {
    host: Host,
    root: PathBuf,
    switches: BTreeMap<&'static str, Arc<Switch>>,
    _supervisor: Supervisor,
    _folder: TempDir,
}

impl Server {
    fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("relevo.toml"), SETTINGS).unwrap();
        let workspace = Arc::new(Workspace::at(folder.path()).unwrap());
        let host = Host::open(&workspace, Role::Serve).unwrap();
        let mut switches = BTreeMap::new();
        let mut services: Vec<Box<dyn Service>> = Vec::new();
        for service in Services::of(&host, Share::default()).unwrap().all {
            let switch = Arc::<Switch>::default();
            switches.insert(service.name(), switch.clone());
            services.push(Box::new(Breakable { service, switch }));
        }
        let supervisor =
            Supervisor::start(host.board.clone(), host.faults.clone(), services).unwrap();
        let server = Self {
            host,
            root: workspace.root.clone(),
            switches,
            _supervisor: supervisor,
            _folder: folder,
        };
        server.wait_until_well();
        server
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }

    /// As a monitor sees it. Unlike a command's, its request does none of the services' work.
    fn health(&self) -> Health {
        let monitor = Caller {
            origin: Origin::Network,
            ..Caller::owner(Actor::user("monitor"))
        };
        alerts::health(&self.host.board, &self.host.faults, &monitor)
    }

    fn wait_until_well(&self) {
        until("health is ok", || self.health().status == Status::Ok);
        let before = self.read(".relevo/canary");
        until("the canary is refreshed", || {
            self.read(".relevo/canary") != before
        });
        until("the canary's excuse is gone", || {
            self.read(".relevo/canary-cold").is_empty()
        });
    }

    /// Waits for two more passes of every service but this one.
    fn wait_for_others(&self, broken: &str) {
        for (name, switch) in self.switches.iter().filter(|(name, _)| **name != broken) {
            let before = switch.passes();
            until(&format!("the {name} goes on"), || {
                switch.passes() >= before + 2
            });
        }
    }
}

#[track_caller]
fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

fn break_and_mend(name: &str, breakage: Breakage) {
    let server = Server::start();
    let cause = breakage.cause();
    server.switches[name].set(Some(breakage));

    until(&format!("the owner is told of the {name}"), || {
        server.read("told").contains(cause)
    });
    let health = server.health();
    assert_eq!(health.status, Status::Degraded);
    let [problem] = &health.problems[..] else {
        panic!(
            "the {name} should be the one problem: {:?}",
            health.problems
        );
    };
    assert!(problem.message.contains(cause), "{problem}");
    assert!(
        name == "dispatcher" || problem.message.contains(name),
        "{problem}"
    );
    // A broken canary can only fall silent.
    if name != "canary" {
        until("the canary says why it is cold", || {
            server.read(".relevo/canary-cold").contains(cause)
        });
    }
    let cold = server.read(".relevo/canary");
    server.wait_for_others(name);
    assert_eq!(
        server.read(".relevo/canary"),
        cold,
        "it is warm with the {name} broken"
    );

    server.switches[name].set(None);
    server.wait_until_well();
}

#[test]
fn an_error_a_panic_or_a_hang_in_any_service_is_reported_and_holds_up_no_other() {
    let names: Vec<_> = Server::start().switches.into_keys().collect();
    assert!(
        names.contains(&"dispatcher") && names.contains(&"canary"),
        "{names:?}"
    );
    for breakage in [Breakage::Error, Breakage::Panic, Breakage::Hang] {
        // Each has a board of its own, and they mostly wait.
        thread::scope(|scope| {
            for name in &names {
                scope.spawn(move || break_and_mend(name, breakage));
            }
        });
    }
}

#[test]
fn a_single_failed_pass_is_told_although_the_next_is_good() {
    let server = Server::start();
    let switch = &server.switches["scheduler"];
    switch.set(Some(Breakage::Panic));
    until("a pass has failed", || {
        !server.host.faults.open().is_empty()
    });
    switch.set(None);
    until("the owner is told", || {
        server.read("told").contains(Breakage::Panic.cause())
    });
    server.wait_until_well();
}

#[test]
fn a_second_cause_is_told_while_the_first_is_open() {
    let server = Server::start();
    for breakage in [Breakage::Error, Breakage::Panic] {
        server.switches["mirror"].set(Some(breakage));
        until("the owner is told", || {
            server.read("told").contains(breakage.cause())
        });
    }
}

/// Makes a pass only when it is woken, and tells which thread that is on.
struct ThreadTeller {
    woken: Receiver<()>,
    threads: Sender<ThreadId>,
}

impl Service for ThreadTeller {
    fn name(&self) -> &'static str {
        "thread-teller"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        self.threads.send(thread::current().id()).unwrap();
        Ok(Duration::from_secs(3600))
    }

    fn wakers(&self) -> Vec<Receiver<()>> {
        vec![self.woken.clone()]
    }
}

#[test]
fn a_service_that_moves_to_a_new_thread_misses_no_wake_and_still_stops() {
    let folder = tempfile::tempdir().unwrap();
    let workspace = Arc::new(Workspace::at(folder.path()).unwrap());
    let host = Host::open(&workspace, Role::Serve).unwrap();
    let (wake, woken) = unbounded();
    let (threads, told) = unbounded();
    let services: Vec<Box<dyn Service>> = vec![Box::new(ThreadTeller { woken, threads })];
    let supervisor = Supervisor::start(host.board.clone(), host.faults.clone(), services).unwrap();

    let next_pass = || told.recv_timeout(Duration::from_secs(120));
    let thread_of_woken_pass = || {
        wake.send(()).unwrap();
        next_pass().expect("a wake starts a pass")
    };
    let first = next_pass().unwrap();
    until("it has moved", || thread_of_woken_pass() != first);
    assert_ne!(thread_of_woken_pass(), first);

    supervisor.stop();
    assert_eq!(next_pass(), Err(RecvTimeoutError::Disconnected));
}
