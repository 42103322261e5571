//! The supervisor's threads: one for each service, and one that watches them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Select, Sender, TryRecvError, bounded};
use relevo_core::internal::{Now, contain_panic};
use relevo_core::{Error, Result};

use super::faults::{Failure, Faults};
use super::reporter::Reporter;
use super::service::{EVERY_SECOND, Service, in_proportion};
use crate::board::OpenBoard;
use crate::threads::{SystemThreads, Threads};

/// How long a stop waits for passes that are under way. One that has hung is left behind.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

const LONGEST_WAIT_AFTER_A_FAILURE: Duration = Duration::from_secs(60);

/// After this long, a service makes its next pass on a new thread. glibc keeps some of what a thread
/// frees for that thread alone, until it ends. Those scraps hold on to whole pages, which add up to
/// megabytes.
const TIME_ON_ONE_THREAD: Duration = Duration::from_secs(10);

/// Runs services until it is stopped or dropped.
pub struct Supervisor {
    board: Arc<OpenBoard>,
    faults: Arc<Faults>,
    /// Never sent on. Dropping it is what tells the threads to end.
    running: Sender<()>,
    stopping: Receiver<()>,
    /// Never sent on either. Each thread holds a copy, so `all_ended` is cut off when the last ends.
    on_duty: Sender<()>,
    all_ended: Receiver<()>,
}

impl Supervisor {
    /// Starts the services. Their faults go into `faults`.
    pub fn start(
        board: Arc<OpenBoard>,
        faults: Arc<Faults>,
        services: Vec<Box<dyn Service>>,
    ) -> Result<Self> {
        let (running, stopping) = bounded(0);
        let (on_duty, all_ended) = bounded(0);
        let supervisor = Self {
            board,
            faults,
            running,
            stopping,
            on_duty,
            all_ended,
        };
        for service in services {
            supervisor.add(service)?;
        }
        let reporter = Reporter::new(supervisor.board.clone(), supervisor.faults.clone());
        let faults = supervisor.faults.clone();
        let stopping = supervisor.stopping.clone();
        let on_duty = supervisor.on_duty.clone();
        spawn("supervisor", move || {
            watch(reporter, &faults, &stopping);
            drop(on_duty);
        })?;
        Ok(supervisor)
    }

    /// Ends the services after the passes that they are in.
    pub fn stop(self) {
        drop(self.running);
        drop(self.on_duty);
        // Both errors mean that the wait is over: every thread has ended, or the time is up.
        let _ = self.all_ended.recv_timeout(TIME_TO_FINISH);
    }

    fn add(&self, service: Box<dyn Service>) -> Result<()> {
        let name = service.name();
        // Before its thread starts, so that the first report does not take it for well.
        self.faults.pass_began(name, service.patience());
        let supervised = Supervised {
            wakers: service.wakers(),
            service,
            board: self.board.clone(),
            faults: self.faults.clone(),
            last_cause: None,
            stopping: self.stopping.clone(),
            _on_duty: self.on_duty.clone(),
        };
        spawn(name, move || supervised.repeat())
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<()> {
    SystemThreads
        .spawn(name.to_owned(), Box::new(work))
        .map_err(|error| Error::unavailable(format!("cannot start the {name}: {error}")))
}

fn watch(mut reporter: Reporter, faults: &Faults, stopping: &Receiver<()>) {
    while stopping.recv_timeout(EVERY_SECOND) == Err(RecvTimeoutError::Timeout) {
        faults.advance(EVERY_SECOND);
        reporter.report();
    }
    // A short `run` may end before the first look.
    if !faults.open().is_empty() {
        reporter.report();
    }
}

/// One service, on its thread.
struct Supervised {
    service: Box<dyn Service>,
    board: Arc<OpenBoard>,
    faults: Arc<Faults>,
    /// So that a failure that lasts is logged once.
    last_cause: Option<String>,
    wakers: Vec<Receiver<()>>,
    stopping: Receiver<()>,
    /// This field is last, so that the service has let go of everything when a stop returns.
    _on_duty: Sender<()>,
}

impl Supervised {
    fn repeat(mut self) {
        let began = Instant::now();
        loop {
            let wait = self.pass();
            if !wait_for_next_pass(wait, &self.wakers, &self.stopping) {
                return;
            }
            // If no thread can be had, the service goes on in this one.
            if began.elapsed() >= TIME_ON_ONE_THREAD
                && let Ok(to_successor) = self.start_successor()
            {
                to_successor
                    .send(self)
                    .expect("the new thread waits for it");
                return;
            }
        }
    }

    /// Starts a thread that goes on with the service that is sent to it.
    fn start_successor(&self) -> Result<Sender<Self>> {
        let (to_successor, handed_over) = bounded::<Self>(1);
        spawn(self.service.name(), move || {
            if let Ok(supervised) = handed_over.recv() {
                supervised.repeat();
            }
        })?;
        Ok(to_successor)
    }

    /// Returns how long to wait for the next.
    fn pass(&mut self) -> Duration {
        // A pass over a workspace that has been moved away would find all its files deleted. The
        // engine stops by itself then, and tells the true cause.
        if !self.board.workspace.is_in_place() {
            return EVERY_SECOND;
        }
        let name = self.service.name();
        self.faults.pass_began(name, self.service.patience());
        let began = Instant::now();
        let failure = match contain_panic(|| self.service.run_once(Now::read())) {
            Ok(Ok(wait)) => {
                self.last_cause = None;
                self.faults.pass_ended(name, None);
                return wait;
            }
            Ok(Err(_)) if !self.board.workspace.is_in_place() => return EVERY_SECOND,
            Ok(Err(error)) => {
                self.log(error.to_string());
                match self.board.engine.check_writable() {
                    Ok(()) => Failure::Error(error),
                    Err(of_store) => Failure::Store(of_store),
                }
            }
            Err(message) => {
                self.log(message.clone());
                Failure::Panic(message)
            }
        };
        self.faults.pass_ended(name, Some(failure));
        in_proportion(began).min(LONGEST_WAIT_AFTER_A_FAILURE)
    }

    fn log(&mut self, cause: String) {
        if self.last_cause.as_ref() != Some(&cause) {
            tracing::error!(
                service = self.service.name(),
                cause,
                "a pass failed; trying again"
            );
            self.last_cause = Some(cause);
        }
    }
}

/// Returns whether to go on. A waker that is gone means that the engine has closed.
fn wait_for_next_pass(wait: Duration, wakers: &[Receiver<()>], stopping: &Receiver<()>) -> bool {
    let mut select = Select::new();
    for receiver in wakers.iter().chain([stopping]) {
        select.recv(receiver);
    }
    // Whether it was woken or the time ran out, a pass is due.
    let _ = select.ready_timeout(wait);
    wakers
        .iter()
        .chain([stopping])
        .all(|receiver| receiver.try_recv() != Err(TryRecvError::Disconnected))
}
