//! One run: its clock, its engine, and the faults that befall them.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use relevo_core::internal::*;
use relevo_core::{Engine, Log, Result};
use relevo_definitions::workspace::Workspace;
use relevo_host::alerts;
use relevo_host::board::OpenBoard;
use relevo_host::services::scheduler::Scheduler;
use relevo_host::supervisor::Service;
use relevo_protocol::holder::Role;

use crate::disk::{Disk, Fault};
use crate::model::Model;
use crate::workers::Worker;

pub const HARNESS: &str = "h";
pub const PERIOD: Span = Span::from_secs(1200);
const MOST_ROUNDS_TO_SETTLE: usize = 3000;

pub struct World<'a> {
    pub workspace: &'a Arc<Workspace>,
    pub random: fastrand::Rng,
    pub now: Now,
    /// The latest that the wall clock has ever shown.
    pub latest: Time,
    pub disk: Arc<Disk>,
    pub engine: Engine,
    pub model: Model,
    pub workers: Vec<Worker>,
    /// When each leased card last had its lease renewed, as far as the world can know.
    pub renewed: BTreeMap<CardId, u64>,
    pub is_calm: bool,

    requests: u64,
}

pub fn workspace(folder: &Path) -> Arc<Workspace> {
    let flow = |catch_up| {
        format!(
            "---\nschedule: '*/20 * * * *'\ntimezone: UTC\ncatch_up: {catch_up}\nsteps:\n  a: {{run: x}}\n  b: {{queue: default, after: a}}\n---"
        )
    };
    let settings = format!(
        "harness = '{HARNESS}'\nharnesses.{HARNESS}.command = ['x']\nalerts.low_disk_mib = 0"
    );
    for (path, text) in [
        ("relevo.toml", settings),
        ("agents/director.md", "---\n---\n".to_owned()),
        ("flows/all.md", flow("all")),
        ("flows/latest.md", flow("latest")),
    ] {
        fs::create_dir_all(folder.join(path).parent().unwrap())
            .and_then(|()| fs::write(folder.join(path), text))
            .unwrap();
    }
    Arc::new(Workspace::at(folder).unwrap())
}

impl<'a> World<'a> {
    pub fn new(workspace: &'a Arc<Workspace>, seed: u64) -> Self {
        let (disk, now) = (
            Arc::new(Disk::default()),
            Now {
                wall: Time::from_millis(1_800_000_000_000),
                awake: 0,
            },
        );
        now.simulate();
        let (engine, flow) = (
            Engine::simulated(disk.clone()).unwrap(),
            ["all", "latest"][seed as usize % 2],
        );
        let (model, workers, renewed) = Default::default();
        let mut world = Self {
            workspace,
            random: fastrand::Rng::with_seed(seed),
            now,
            latest: now.wall,
            disk,
            engine,
            model,
            workers,
            renewed,
            is_calm: false,
            requests: 0,
        };
        let schedule = Some("*/20 * * * * UTC".to_owned());
        world
            .send(
                Command::trigger(
                    Change::FlowNoticed {
                        flow: flow.to_owned(),
                        schedule,
                        watch: None,
                        files: Vec::new(),
                    },
                    None,
                )
                .unwrap(),
            )
            .unwrap();
        world
    }

    pub fn step(&mut self) {
        match self.random.u8(0..100) {
            0..12 => self.add_card(),
            12..22 => self.steer(),
            22..33 => self.claim(),
            33..46 => self.dispatch(),
            46..78 => self.work(),
            78..88 => self.pass(),
            88..91 => self.run_services(),
            91..95 => {
                *self.disk.fault.lock().unwrap() = self
                    .random
                    .choice([Fault::NothingStored, Fault::StoredUnseen])
            }
            95..97 => self.crash(),
            97 => self.stall(),
            98 if self.random.bool() => self.visit_the_future(),
            _ => {
                let (jump, forward) = (
                    Span::from_secs(self.random.u64(0..7200)),
                    self.random.bool(),
                );
                self.set_clock(
                    if forward {
                        self.now.wall + jump
                    } else {
                        self.now.wall - jump
                    },
                    self.now.awake,
                );
            }
        }
        self.check_board();
    }

    /// Faults stop, people do what is asked of them, and workers do their work.
    pub fn calm_down(&mut self) {
        (self.is_calm, *self.disk.fault.lock().unwrap()) = (true, None);
        self.set_clock(self.latest, self.now.awake);
        self.run_services();
        let (last, first_due) = (
            self.model.firings.iter().max(),
            self.model.events[0].time + PERIOD,
        );
        assert!(
            last.map_or(first_due, |&last| first_due.max(last + PERIOD)) > self.latest,
            "the schedule has stopped after {last:?}"
        );
        for _ in 0..MOST_ROUNDS_TO_SETTLE {
            self.unblock_everything();
            self.dispatch();
            self.claim();
            self.finish_all_work();
            self.pass();
            self.check_board();
            if self.model.cards.iter().all(|(id, card)| {
                (card.state.has_ended() && !card.kept) || self.model.is_stuck(*id)
            }) {
                return self.crash();
            }
        }
        panic!(
            "no progress: {:#?}",
            self.statuses()
                .into_iter()
                .filter(|card| !card.state.has_ended())
                .collect::<Vec<_>>()
        );
    }

    /// As a client does it: a request whose answer is lost is sent again under the same id, or given up.
    pub fn send(&mut self, command: Command) -> Result<Answer> {
        self.requests += 1;
        let request = Request {
            actor: Actor::user("sim"),
            id: Some(self.requests.to_string()),
            command,
        };
        loop {
            let answer = self.engine.submit(request.clone());
            self.read_log();
            if !answer
                .as_ref()
                .is_err_and(|error| error.kind() == relevo_core::ErrorKind::Unavailable)
                || self.random.bool()
            {
                return answer;
            }
        }
    }

    /// From the disk, not from the engine.
    pub fn read_log(&mut self) {
        let mut events = Vec::new();
        let collect = |event| {
            events.push(event);
            ControlFlow::Continue(())
        };
        Log::over(self.disk.stored.clone())
            .scan(self.model.events.len() as Seq, collect)
            .unwrap();
        for event in events {
            self.check_event(&event);
            self.model.apply(&event);
        }
        if self.disk.reopened.swap(0, Ordering::Relaxed) > 0 {
            self.renew_all();
        }
    }

    pub fn statuses(&mut self) -> Vec<Status> {
        let statuses = self
            .engine
            .look(|state| {
                (1..=state.card_count())
                    .map(|id| state.status(id))
                    .collect()
            })
            .unwrap();
        self.read_log();
        statuses
    }

    fn set_clock(&mut self, wall: Time, awake: u64) {
        (self.now, self.latest) = (Now { wall, awake }, self.latest.max(wall));
        self.now.simulate();
    }

    /// The wall clock runs fast, so that schedules fire and delays end within a short run.
    fn pass(&mut self) {
        let millis = self.random.u64(200..1000);
        self.set_clock(
            self.now.wall + Span::from_millis(millis * 120),
            self.now.awake + millis,
        );
        self.statuses();
    }

    /// The clock is hours ahead while some work is done, and is then put right.
    fn visit_the_future(&mut self) {
        let true_time = self.now.wall;
        let jump = Span::from_secs(self.random.u64(4 * 3600..6 * 3600));
        self.set_clock(true_time + jump, self.now.awake);
        self.run_services();
        self.dispatch();
        (0..3).for_each(|_| self.work());
        self.set_clock(true_time, self.now.awake);
        self.nothing_waits_for_the_false_clock();
    }

    /// The whole machine freezes for longer than a lease.
    fn stall(&mut self) {
        self.set_clock(self.now.wall + Span::from_secs(30), self.now.awake + 30_000);
        self.renew_all();
    }

    fn renew_all(&mut self) {
        self.renewed
            .values_mut()
            .for_each(|time| *time = self.now.awake);
    }

    /// The engine loses all but its disk. Keepers and outside workers live on.
    fn crash(&mut self) {
        let before = self.statuses();
        self.engine = Engine::simulated(self.disk.clone()).unwrap();
        self.renew_all();
        let after = self.statuses();
        assert_eq!(before, after, "the rebuilt board differs from the live one");
    }

    fn run_services(&mut self) {
        if self.is_calm || self.random.bool() {
            let _ = self.send(Command::Announce(Change::HarnessUp {
                harness: HARNESS.to_owned(),
            }));
        }
        // A pass that meets a failing disk is simply repeated later.
        let blobs = Arc::new(Blobs::in_store(&self.workspace.store));
        let board = OpenBoard::new(
            self.engine.clone(),
            self.workspace.clone(),
            blobs,
            Role::Serve,
        );
        let _ = Scheduler(Arc::new(board)).run_once(self.now);
        let _ = alerts::pass(&self.engine, self.workspace);
        self.read_log();
    }
}
