//! Durable lifecycles, beside those of the peers.
//!
//! For each kind of work, every queue is filled to the same depth, and then they take turns at short
//! runs. Rates are compared within each round, so that a change in the machine's load cancels out.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use relevo_test_postgres::Postgres;

use crate::chart::{self, Bar};
use crate::figures::{Sample, median, seconds, verdict};
use crate::queues::{Beanstalk, Embedded, Http, Redis, SkipLocked, Sqlite, tuned_postgres};
use crate::workload::{BATCH, Board, Queue, Run, Shape, latencies, rates};

/// The command line of `peers`.
#[derive(clap::Args)]
pub struct Args {
    /// Pending cards in every queue throughout
    #[arg(long, default_value_t = 100_000)]
    backlog: u64,
    /// Runs of each side; medians are reported
    #[arg(long, default_value_t = 7)]
    rounds: usize,
    /// Length of one run, in milliseconds
    #[arg(long, default_value_t = 1000)]
    millis: u64,
    /// Only the kinds of work with this in their names
    #[arg(long, default_value = "")]
    only: String,
    /// Runs no peer, for a profiler
    #[arg(long)]
    alone: bool,
    /// Draws the ratios in this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
}

/// A queue that can be measured. A peer is printed under its name here.
#[derive(Clone, Copy, Debug)]
enum Side {
    Embedded,
    Http,
    HttpOnPostgres,
    Redis,
    PostgreSQL,
    Beanstalkd,
    SQLite,
}

/// The multiple of a peer's rate that Relevo should reach.
struct Target {
    peer: Side,
    ratio: f64,
}

const fn target(ratio: f64, peer: Side) -> Target {
    Target { peer, ratio }
}

/// One way to use a queue.
struct Work {
    name: &'static str,
    callers: usize,
    /// How many cards a call carries.
    batch: usize,
    ours: Side,
    targets: &'static [Target],
}

const WORK: [Work; 7] = [
    Work {
        name: "HTTP, batches, 4 clients",
        callers: 4,
        batch: BATCH,
        ours: Side::Http,
        targets: &[target(3.0, Side::Redis), target(8.0, Side::PostgreSQL)],
    },
    Work {
        name: "HTTP, a card a call, 64 clients",
        callers: 64,
        batch: 1,
        ours: Side::Http,
        targets: &[
            target(1.0, Side::Redis),
            target(3.0, Side::Beanstalkd),
            target(4.0, Side::PostgreSQL),
        ],
    },
    Work {
        name: "HTTP, a card a call, 1 client",
        callers: 1,
        batch: 1,
        ours: Side::Http,
        targets: &[target(1.0, Side::Redis)],
    },
    Work {
        name: "in process, batches, 1 caller",
        callers: 1,
        batch: BATCH,
        ours: Side::Embedded,
        targets: &[target(5.0, Side::SQLite)],
    },
    Work {
        name: "in process, batches, 4 callers",
        callers: 4,
        batch: BATCH,
        ours: Side::Embedded,
        targets: &[target(6.0, Side::SQLite)],
    },
    Work {
        name: "in process, a card a call, 1 caller",
        callers: 1,
        batch: 1,
        ours: Side::Embedded,
        targets: &[target(1.2, Side::SQLite)],
    },
    Work {
        name: "HTTP, batches, log in PostgreSQL",
        callers: 4,
        batch: BATCH,
        ours: Side::HttpOnPostgres,
        targets: &[target(4.0, Side::PostgreSQL)],
    },
];

/// A filled queue, with its runs so far.
struct Contender {
    board: Box<Board<dyn Queue>>,
    runs: Vec<Run>,
    /// Where Relevo keeps its log, if not in its folder. It is dropped after the board.
    _database: Option<Postgres>,
}

impl Contender {
    fn filled(side: Side, cards: u64) -> Self {
        let mut database = None;
        let board: Box<Board<dyn Queue>> = match side {
            Side::Embedded => Box::new(Board::filled(Embedded::new(Shape::Plain), cards)),
            Side::Http => Box::new(Board::filled(Http::start(""), cards)),
            Side::HttpOnPostgres => {
                let url = database.insert(tuned_postgres()).url();
                let settings = format!("store.url = '{url}'");
                Box::new(Board::filled(Http::start(&settings), cards))
            }
            Side::Redis => Box::new(Board::filled(Redis::start(), cards)),
            Side::PostgreSQL => Box::new(Board::filled(SkipLocked::start(), cards)),
            Side::Beanstalkd => Box::new(Beanstalk::filled(cards)),
            Side::SQLite => Box::new(Board::filled(Sqlite::new(), cards)),
        };
        Self {
            board,
            runs: Vec::new(),
            _database: database,
        }
    }

    /// The table's cells for its rate and its latency.
    fn cells(&self) -> String {
        let latency = latencies(&self.runs);
        format!(
            "{:.0} | {:.1}, {:.1}",
            median(&rates(&self.runs)),
            latency.median(),
            latency.percentile(99)
        )
    }
}

/// Runs the benchmark and prints its figures.
pub fn run(args: &Args) {
    println!("One synced write takes {:.2} ms.\n", sync_floor_ms());
    println!("| Work | Queue | Lifecycles /s | p50, p99 (ms) | Relevo's ratio (range) | Target |");
    println!("|---|---|---|---|---|---|");
    let mut bars = Vec::new();
    for work in &WORK {
        if work.name.contains(&args.only) {
            bars.extend(compare(args, work));
        }
    }
    if let Some(path) = &args.chart {
        fs::write(path, chart::svg(&bars)).unwrap();
    }
}

/// Measures one kind of work and prints its rows. Returns a bar for each peer.
fn compare(args: &Args, work: &Work) -> Vec<Bar> {
    let targets = if args.alone { &[] } else { work.targets };
    let mut contenders = vec![Contender::filled(work.ours, args.backlog)];
    for target in targets {
        contenders.push(Contender::filled(target.peer, args.backlog));
    }
    take_turns(&mut contenders, args, work);

    let ours = &contenders[0];
    println!("| {} | **Relevo** | {} | | |", work.name, ours.cells());
    let mut bars = Vec::new();
    for (target, theirs) in targets.iter().zip(&contenders[1..]) {
        let peer = target.peer;
        let ratio = Sample::ratios(&rates(&ours.runs), &rates(&theirs.runs));
        println!(
            "| | {peer:?} | {} | {} | {}x, {} |",
            theirs.cells(),
            ratio.as_ratio(),
            target.ratio,
            verdict(ratio.median() >= target.ratio)
        );
        let label = format!("{}: {peer:?}", work.name);
        bars.push(Bar { label, ratio });
    }
    bars
}

/// Each round starts with another contender, so that what one still writes after its run does not
/// always slow the same other.
fn take_turns(contenders: &mut [Contender], args: &Args, work: &Work) {
    let length = Duration::from_millis(args.millis);
    let count = contenders.len();
    for round in 0..args.rounds {
        for turn in 0..count {
            let contender = &mut contenders[(round + turn) % count];
            let run = contender.board.run(work.callers, work.batch, length);
            contender.runs.push(run);
        }
    }
}

/// The least that a commit can cost on this disk: one block, written in place and synced.
fn sync_floor_ms() -> f64 {
    let file = tempfile::tempfile().unwrap();
    let write = || {
        file.write_all_at(&[1; 4096], 0).unwrap();
        file.sync_data().unwrap();
    };
    let milliseconds: Sample = (0..500).map(|_| 1e3 * seconds(write)).collect();
    milliseconds.median()
}
