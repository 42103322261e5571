//! The real journal and real redb, over a disk that loses power.
//!
//! Each seed makes a machine and crashes it several times, at random points of its commits, its
//! recovery and its closing. Afterwards the log must have every commit that was acknowledged, and no
//! part of any commit. `RELEVO_CRASHES=10000` runs that many crashes.

mod disk;

use std::env;
use std::ops::ControlFlow;
use std::sync::Arc;

use fastrand::Rng;
use relevo_core::internal::{Command, DEFAULT_QUEUE, Journaled, Now, RedbLog, Request, Writer};
use relevo_core::{Actor, CardSpec, Change, Event, Head, Log, Result, Span};

use crate::disk::{Faults, File, Power};

const CRASHES_A_MACHINE: u64 = 10;
/// The journal is small, so that it is often emptied.
const JOURNAL_BYTES: u64 = 64 << 10;

/// What the crashes have exercised. A test that exercised too little must not pass.
#[derive(Default)]
struct Coverage {
    crashes_in_recovery: u64,
    acknowledged_commits: u64,
    commits_failed_with_power: u64,
}

/// A store's two files, which lose power together.
struct Machine {
    seed: u64,
    random: Rng,
    power: Arc<Power>,
    log_file: File,
    journal_file: File,
    /// The head of the last commit that the writer answered for.
    acknowledged: Head,
}

impl Machine {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let power = Arc::new(Power::endless());
        let log_file = File::new(random.fork(), power.clone());
        let journal_file = File::new(random.fork(), power.clone());
        RedbLog::create_on(log_file.clone(), Default::default()).unwrap();
        Self {
            seed,
            random,
            power,
            log_file,
            journal_file,
            acknowledged: Head::default(),
        }
    }

    /// Cuts the power if it is still on, and brings it back with these faults.
    fn restart(&self, faults: Faults) {
        self.power.last_for(faults.operations);
        self.log_file.restart(faults);
        self.journal_file.restart(faults);
    }

    fn open(&self) -> Result<(Log, Writer)> {
        let redb = RedbLog::on_backend(self.log_file.clone())?;
        let journaled = Journaled::open(redb, self.journal_file.clone(), JOURNAL_BYTES)?;
        let log = Log::over(Arc::new(journaled));
        let writer = Writer::open(log.clone(), None, Now::default())?;
        Ok((log, writer))
    }

    /// Starts on a faulty disk, and commits until the power goes.
    fn work_and_crash(&mut self, coverage: &mut Coverage) {
        let faults = random_faults(&mut self.random);
        self.restart(faults);
        // The disk is allowed to fail here. `check` finds out whether that did any harm.
        let Ok((log, mut writer)) = self.open() else {
            coverage.crashes_in_recovery += 1;
            return;
        };
        for _ in 0..self.random.u8(..200) {
            if !self.power.is_on() {
                break;
            }
            let request = random_request(&mut self.random);
            if writer.process([request].iter(), Now::default()).is_ok() {
                self.acknowledged = writer.head();
                coverage.acknowledged_commits += 1;
            } else if self.power.is_on() {
                coverage.commits_failed_with_power += 1;
            }
        }
        // The power may also go while it closes.
        if self.random.bool() {
            log.close();
        }
        self.power.cut();
    }

    /// Starts on a sound disk, and checks what has survived.
    fn check(&self) {
        let seed = self.seed;
        self.restart(Faults::NONE);
        let (log, _writer) = self
            .open()
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(
            log.passed_through(self.acknowledged).unwrap(),
            "seed {seed}: acknowledged events are lost"
        );
        assert_eq!(
            missing_from_last_batch(&log),
            0,
            "seed {seed}: part of a commit survived"
        );
        // This run is not allowed a clean close either.
        self.power.cut();
    }
}

fn random_faults(random: &mut Rng) -> Faults {
    // Power that lasts for only a few operations goes during recovery.
    let operations = if random.u8(0..4) == 0 {
        random.u64(1..10)
    } else {
        random.u64(10..300)
    };
    Faults {
        operations,
        failure_odds: random.choice([30, u64::MAX]).unwrap(),
        spare_sectors: random.choice([100, usize::MAX, usize::MAX]).unwrap(),
    }
}

/// Adds or claims a batch of cards. Each card's title is the size of its batch, so that a batch
/// which survived only in part can be noticed.
fn random_request(random: &mut Rng) -> Request {
    let size = if random.u8(0..8) == 0 {
        random.usize(100..400)
    } else {
        random.usize(1..4)
    };
    let command = if random.u8(0..3) == 0 {
        Command::Claim {
            flows: Vec::new(),
            queue: DEFAULT_QUEUE.into(),
            tags: Vec::new(),
            count: size,
            lease: Span::from_secs(60),
        }
    } else {
        let card = CardSpec::titled(format!("{size:>100}"));
        Command::add(vec![card; size], None).unwrap()
    };
    Request::new(&Actor::user("test"), command)
}

/// How many more cards the last batch in the log should have.
fn missing_from_last_batch(log: &Log) -> usize {
    let mut missing = 0;
    let count = |event: Event| {
        if let Change::Created { fields, .. } = event.change {
            if missing == 0 {
                missing = fields.title.trim().parse().unwrap();
            }
            missing -= 1;
        }
        ControlFlow::Continue(())
    };
    log.scan(0, count).unwrap();
    missing
}

#[test]
fn the_acknowledged_prefix_survives_every_crash() {
    let crashes = env::var("RELEVO_CRASHES").map_or(500, |count| count.parse().unwrap());
    let mut coverage = Coverage::default();
    for seed in 0..crashes / CRASHES_A_MACHINE {
        let mut machine = Machine::new(seed);
        for _ in 0..CRASHES_A_MACHINE {
            machine.work_and_crash(&mut coverage);
            // A check repairs the files, so some crashes are left to pile up until the next one.
            if machine.random.u8(0..3) > 0 {
                machine.check();
            }
        }
        machine.check();
    }

    let Coverage {
        crashes_in_recovery,
        acknowledged_commits,
        commits_failed_with_power,
    } = coverage;
    println!(
        "{crashes} crashes, {crashes_in_recovery} of them during recovery; {acknowledged_commits} \
         commits acknowledged, {commits_failed_with_power} failed with the power on"
    );
    assert!(crashes_in_recovery > 0);
    assert!(commits_failed_with_power > 0);
    assert!(acknowledged_commits > crashes);
}
