//! Holds the server, the simulated machine and the model together.
//!
//! Everything that touches the engine goes through a method here. Each ends with
//! [`World::observe`], which reads the new events from the disk, checks them against the promises,
//! and only then lets the model take them in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crossbeam_channel::{TryRecvError, bounded};
use relevo_core::internal::{Answer, Command, Now, Request, Source, State, Status, Step};
use relevo_core::{Actor, CardId, Change, Error, ErrorKind, Event, Result, Span, Time};
use relevo_host::Host;
use relevo_host::threads::Threads;

use crate::disk::{self, Disk};
use crate::model::Model;
use crate::processes::ProcessTable;
use crate::promises::{self, Circumstances};
use crate::server::{DISPATCHER, Server};
use crate::threads::TurnTaker;
use crate::workspace::START;

/// The wall clock runs this much faster than awake time, so that schedules fire and delays end
/// within a short run.
const WALL_CLOCK_SPEED: u64 = 120;
const MOST_PASSES_TO_END_ATTEMPTS: usize = 20;

/// Everything that exists in one run, but for the workers.
pub struct World {
    pub root: PathBuf,
    pub random: fastrand::Rng,
    pub now: Now,
    /// The latest that the wall clock has ever shown.
    pub latest_wall: Time,
    /// Set once the faults have stopped.
    pub is_calm: bool,
    /// How many files people have put into the watched folder.
    pub dropped_files: usize,
    pub disk: Arc<Disk>,
    pub processes: Arc<ProcessTable>,
    pub model: Model,
    threads: Arc<TurnTaker>,
    server: Server,
    /// When each card's lease was last renewed for certain, in awake time.
    renewed: BTreeMap<CardId, u64>,
    requests: u64,
}

/// Starting and ending.
impl World {
    /// An empty board in the workspace at `root`, with a server that has run no pass yet.
    pub fn new(root: PathBuf, seed: u64) -> Self {
        let now = Now {
            wall: START,
            awake: 0,
        };
        now.simulate();
        let disk = Arc::new(Disk::default());
        let threads = Arc::new(TurnTaker::new());
        let processes = Arc::new(ProcessTable::new(threads.clone()));
        Self {
            server: Server::start(&root, &disk, &threads, &processes),
            root,
            random: fastrand::Rng::with_seed(seed),
            now,
            latest_wall: now.wall,
            is_calm: false,
            dropped_files: 0,
            disk,
            processes,
            model: Model::default(),
            threads,
            renewed: BTreeMap::new(),
            requests: 0,
        }
    }

    /// Ends the server's threads, and returns the log.
    pub fn finish(self) -> Vec<Event> {
        self.server.kill(&self.threads);
        self.model.events
    }

    /// The server loses all but its disk. Work under keepers and on workers goes on.
    pub fn crash(&mut self) {
        let live = self.statuses();
        self.restart();
        let rebuilt = self.statuses();
        assert_eq!(live, rebuilt, "the rebuilt board differs from the live one");
    }

    /// The server ends its attempts and stops in good order, and another starts.
    pub fn interrupt(&mut self) {
        for _ in 0..MOST_PASSES_TO_END_ATTEMPTS {
            // Each time, since a fatal fault may have put a new server in its place.
            self.server.interrupt();
            self.run_service(DISPATCHER);
            if self.server.has_ended_its_attempts() {
                assert_eq!(self.model.slots_in_use(), 0, "it left an attempt behind");
                return self.crash();
            }
            self.pass_time();
        }
        panic!("an interrupted server does not end its attempts");
    }

    fn restart(&mut self) {
        self.server.kill(&self.threads);
        self.processes.lose_steps_around_work();
        self.disk.reconnect();
        self.server = Server::start(&self.root, &self.disk, &self.threads, &self.processes);
        self.note_all_renewed();
    }
}

/// Letting the server's services and threads run.
impl World {
    /// One pass of a service, as the supervisor would make it.
    pub fn run_service(&mut self, name: &str) {
        let outcome = self.server.pass(name, self.now);
        self.observe();
        if let Err(error) = outcome {
            assert_disk_is_to_blame(name, &error);
        } else if name == DISPATCHER && !self.server.is_interrupted {
            promises::no_slot_is_wasted(&self.model, self.now.wall);
        }
    }

    /// One pass of a service that the seed picks.
    pub fn run_some_service(&mut self) {
        let name = self.random.choice(self.server.service_names()).unwrap();
        self.run_service(name);
    }

    /// One pass of each service, in an order that the seed picks.
    pub fn run_all_services(&mut self) {
        let mut names = self.server.service_names();
        self.random.shuffle(&mut names);
        for name in names {
            self.run_service(name);
        }
    }

    /// Gives a turn to one of the threads that can go on, if any can.
    pub fn run_some_thread(&mut self) {
        if let Some(thread) = self.random.choice(self.threads.ready(self.now)) {
            self.threads.give_turn(thread, self.now);
            self.observe();
        }
    }

    /// Gives turns until every thread waits for time or for a process.
    pub fn run_ready_threads(&mut self) {
        while !self.threads.ready(self.now).is_empty() {
            self.run_some_thread();
        }
    }
}

/// Time.
impl World {
    /// Less than a second goes by, which is no stall: no thread that could go on is left waiting.
    pub fn pass_time(&mut self) {
        self.run_ready_threads();
        let millis = self.random.u64(200..1000);
        self.set_clocks(Now {
            wall: self.now.wall + Span::from_millis(millis * WALL_CLOCK_SPEED),
            awake: self.now.awake + millis,
        });
        // The writer's own thread would take this turn, and rescue what has expired.
        self.look(|_| ());
        self.run_ready_threads();
    }

    /// Sets the wall clock, while no time goes by.
    pub fn set_wall_clock(&mut self, wall: Time) {
        self.set_clocks(Now { wall, ..self.now });
    }

    /// Sets both clocks. Keepers then end the processes that may no longer run.
    pub fn set_clocks(&mut self, now: Now) {
        self.now = now;
        self.latest_wall = self.latest_wall.max(now.wall);
        now.simulate();
        self.processes.stop_forbidden(now);
    }

    /// From now, the card's lease must last for a whole term.
    pub fn note_renewed(&mut self, card: CardId) {
        self.renewed.insert(card, self.now.awake);
    }

    /// The same for every lease. That is owed after any time in which no heartbeat could arrive.
    pub fn note_all_renewed(&mut self) {
        for renewed in self.renewed.values_mut() {
            *renewed = self.now.awake;
        }
    }
}

/// Asking things of the server.
impl World {
    /// Gives a command to the engine, as a client does.
    pub fn send(&mut self, command: Command) -> Result<Answer> {
        self.with_retries(|world, id| {
            let request = Request {
                actor: Actor::user("sim"),
                id: Some(id),
                command: command.clone(),
            };
            world.call(|host| host.board.engine.submit(request))
        })
    }

    /// A request that the server could not answer is sent again under the same id, or given up.
    pub fn with_retries<T>(
        &mut self,
        mut request: impl FnMut(&mut Self, String) -> Result<T>,
    ) -> Result<T> {
        self.requests += 1;
        let id = self.requests.to_string();
        loop {
            match request(self, id.clone()) {
                Err(error) if error.kind() == ErrorKind::Unavailable && self.random.bool() => {}
                answer => return answer,
            }
        }
    }

    /// Calls an operation that starts no process.
    pub fn call<T>(&mut self, operation: impl FnOnce(&Host) -> Result<T>) -> Result<T> {
        let answer = operation(&self.server.host);
        self.observe();
        answer.inspect_err(check_error_of_request)
    }

    /// Calls an operation that may run a `when` or a `check`. It gets a thread of the server, and
    /// the process may take longer than a lease lasts.
    pub fn call_slow<T: Send + 'static>(
        &mut self,
        operation: impl FnOnce(&Host) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = bounded(1);
        let host = self.server.host.clone();
        let serve = move || reply.send(operation(&host)).unwrap();
        let earlier_processes = self.processes.all().len();
        self.threads
            .spawn("request".to_owned(), Box::new(serve))
            .unwrap();
        self.threads.give_turn(self.threads.newest(), self.now);
        self.observe();
        loop {
            match answer.try_recv() {
                Ok(answer) => return answer.inspect_err(check_error_of_request),
                // The server has died, and taken the request's thread with it.
                Err(TryRecvError::Disconnected) => return Err(disk::failure()),
                Err(TryRecvError::Empty) => self.wait_for_steps(earlier_processes),
            }
        }
    }

    /// Lets time pass, or else ends each `when` and `check` from this place in the table on.
    fn wait_for_steps(&mut self, first: usize) {
        if !self.is_calm && self.random.u8(0..3) > 0 {
            return self.pass_time();
        }
        for process in &self.processes.all()[first..] {
            if process.step != Step::Work && process.is_alive() {
                let fails = !self.is_calm && self.random.u8(0..4) == 0;
                process.exit_with(i32::from(fails));
            }
        }
        self.run_ready_threads();
    }
}

/// Looking, and checking.
impl World {
    /// Reads the engine's state. That is a turn of the writer, so it may commit a rescue.
    pub fn look<T: Send + 'static>(&mut self, look: fn(&State) -> T) -> T {
        loop {
            match self.call(|host| host.board.engine.look(look)) {
                Ok(seen) => return seen,
                Err(error) => assert_disk_is_to_blame("a look", &error),
            }
        }
    }

    /// Every card, as the engine has it.
    pub fn statuses(&mut self) -> Vec<Status> {
        // A correction of the clock whose commit fails is made again at the next look.
        self.look(|_| ());
        self.look(|state| {
            (1..=state.card_count())
                .map(|id| state.status(id))
                .collect()
        })
    }

    /// Compares the engine's board with the model's.
    pub fn check_board(&mut self) {
        let statuses = self.statuses();
        promises::check_board(&self.model, &statuses);
    }

    /// Takes in whatever has reached the disk, and each process that has started.
    pub fn observe(&mut self) {
        for event in self.disk.take_new_events(self.model.events.len()) {
            self.take_in(event);
        }
        for process in self.processes.take_newly_started() {
            promises::check_start(&self.model, &self.processes.all(), &process);
        }
        // An attempt's thread contains its panics, which would otherwise pass unnoticed.
        if let Some(trouble) = self.server.host.attempts.trouble() {
            assert_disk_is_to_blame("an attempt", &trouble);
        }
        if self.disk.take_was_reopened() {
            self.note_all_renewed();
        }
        if self.disk.is_disconnected() {
            self.restart();
        }
    }

    fn take_in(&mut self, event: Event) {
        if std::env::var_os("RELEVO_TRACE").is_some() {
            println!("{} {}", self.now.awake, serde_json::json!(event));
        }
        let circumstances = Circumstances {
            awake: self.now.awake,
            renewed: &self.renewed,
            processes: &self.processes.all(),
            is_harness_broken: self.processes.is_harness_broken(),
        };
        promises::check_event(&self.model, &circumstances, &event);
        if let (Change::Claimed { .. }, Some(card)) = (&event.change, event.card) {
            self.note_renewed(card);
        }
        self.model.apply(event);
    }
}

/// A request may well be refused, but the server must be able to answer it.
fn check_error_of_request(error: &Error) {
    if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Damaged) {
        assert_disk_is_to_blame("a request", error);
    }
}

fn assert_disk_is_to_blame(what: &str, error: &Error) {
    assert!(
        disk::is_its_failure(error),
        "{what} failed by itself: {error}"
    );
}
