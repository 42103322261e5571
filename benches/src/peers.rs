//! Durable lifecycles beside the peers', in interleaved runs.

use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::Duration;

use relevo_test_postgres::Postgres;

use crate::chart::{self, Bar};
use crate::figures::{Sample, median, seconds, verdict};
use crate::queues::{Beanstalk, Embedded, Http, Redis, SkipLocked, Sqlite, tuned_postgres};
use crate::workload::{BATCH, Board, Queue, Run, Shape};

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

struct Work {
    name: &'static str,
    callers: usize,
    batch: usize,
    ours: Side,
    /// Each with the multiple of its rate to reach.
    peers: &'static [(Side, f64)],
}

#[rustfmt::skip]
const WORK: [Work; 6] = [
    Work { name: "HTTP, batches, 4 clients", callers: 4, batch: BATCH, ours: Side::Http, peers: &[(Side::Redis, 2.0), (Side::PostgreSQL, 8.0)] },
    Work { name: "HTTP, a card a call, 64 clients", callers: 64, batch: 1, ours: Side::Http, peers: &[(Side::Redis, 1.0), (Side::Beanstalkd, 3.0), (Side::PostgreSQL, 4.0)] },
    Work { name: "in process, batches, 1 caller", callers: 1, batch: BATCH, ours: Side::Embedded, peers: &[(Side::SQLite, 4.0)] },
    Work { name: "in process, batches, 4 callers", callers: 4, batch: BATCH, ours: Side::Embedded, peers: &[(Side::SQLite, 6.0)] },
    Work { name: "in process, a card a call, 1 caller", callers: 1, batch: 1, ours: Side::Embedded, peers: &[(Side::SQLite, 0.8)] },
    Work { name: "HTTP, batches, log in PostgreSQL", callers: 4, batch: BATCH, ours: Side::HttpOnPostgres, peers: &[(Side::PostgreSQL, 3.0)] },
];

impl Side {
    /// With the database that it needs besides.
    fn filled(self, cards: u64) -> (Box<Board<dyn Queue>>, Option<Postgres>) {
        let database = matches!(self, Self::HttpOnPostgres).then(tuned_postgres);
        let settings = database
            .as_ref()
            .map(|database| format!("store.url = '{}'", database.url()));
        let board: Box<Board<dyn Queue>> = match self {
            Self::Embedded => Box::new(Board::filled(Embedded::new(Shape::Plain), cards)),
            Self::Http | Self::HttpOnPostgres => Box::new(Board::filled(
                Http::start(&settings.unwrap_or_default()),
                cards,
            )),
            Self::Redis => Box::new(Board::filled(Redis::start(), cards)),
            Self::PostgreSQL => Box::new(Board::filled(SkipLocked::start(), cards)),
            Self::Beanstalkd => Box::new(Beanstalk::filled(cards)),
            Self::SQLite => Box::new(Board::filled(Sqlite::new(), cards)),
        };
        (board, database)
    }
}

pub fn run(args: &Args) {
    println!("One synced write takes {:.2} ms.\n", sync_floor());
    println!(
        "| Work | Queue | Lifecycles /s | p50, p99 (ms) | Relevo's ratio (range) | Target |\n|---|---|---|---|---|---|"
    );
    let bars: Vec<_> = WORK
        .iter()
        .filter(|work| work.name.contains(&args.only))
        .flat_map(|work| compare(args, work))
        .collect();
    args.chart
        .iter()
        .for_each(|path| std::fs::write(path, chart::svg(&bars)).unwrap());
}

fn compare(args: &Args, work: &Work) -> Vec<Bar> {
    let peers = if args.alone { &[] } else { work.peers };
    let sides = [work.ours]
        .into_iter()
        .chain(peers.iter().map(|(peer, _)| *peer));
    let mut sides: Vec<_> = sides
        .map(|side| (side.filled(args.backlog), Vec::new()))
        .collect();
    // The order turns, so that what one side still writes after its run does not always fall on the same other.
    for round in 0..args.rounds {
        let (last, first) = {
            let at = round % sides.len();
            sides.split_at_mut(at)
        };
        for ((board, _), runs) in first.iter_mut().chain(last) {
            runs.push(board.run(work.callers, work.batch, Duration::from_millis(args.millis)));
        }
    }
    let rates = |runs: &[Run]| runs.iter().map(|run| run.rate).collect::<Vec<_>>();
    let figures = |runs: &[Run]| {
        let latency: Sample = runs
            .iter()
            .flat_map(|run| run.milliseconds.clone())
            .collect();
        format!(
            "{:.0} | {:.1}, {:.1}",
            median(&rates(runs)),
            latency.median(),
            latency.percentile(99)
        )
    };
    let ours = &sides[0].1;
    println!("| {} | **Relevo** | {} | | |", work.name, figures(ours));
    let row = |(&(peer, target), (_, runs)): (&(Side, f64), &(_, Vec<Run>))| {
        let ratio = Sample::ratios(&rates(ours), &rates(runs));
        println!(
            "| | {peer:?} | {} | {} | {target}x, {} |",
            figures(runs),
            ratio.as_ratio(),
            verdict(ratio.median() >= target)
        );
        Bar {
            label: format!("{}: {peer:?}", work.name),
            ratio,
        }
    };
    peers.iter().zip(&sides[1..]).map(row).collect()
}

/// The least that a commit can cost on this disk: one block, written in place and synced.
fn sync_floor() -> f64 {
    let file = tempfile::tempfile().unwrap();
    let write = || {
        file.write_all_at(&[1; 4096], 0)
            .and_then(|()| file.sync_data())
            .unwrap()
    };
    (0..500)
        .map(|_| 1e3 * seconds(write))
        .collect::<Sample>()
        .median()
}
