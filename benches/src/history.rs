//! Questions about the past, on a long log beside a short one, and exports beside DuckDB.
//!
//! Both boards do the same work each day, and the long one has done it for more days. Every card
//! writes a file of its own.

use std::path::{Path, PathBuf};
use std::process::Command as Process;
use std::time::Duration;

use relevo_core::internal::{Command, DEFAULT_QUEUE, Folder, Now, Request, Verdict, Writer};
use relevo_core::{Actor, CardSpec, Engine, FileRecord, Span, Time};
use tempfile::TempDir;

use crate::figures::{Sample, seconds, verdict};
use crate::processes::{measure, relevo, spawn_quietly, succeed};
use crate::queues::Http;
use crate::workload::{BATCH, Board, title};

/// With three events each, a day has about ten thousand.
const CARDS_A_DAY: u64 = 3333;
const SHORT_DAYS: u64 = 10;
const DAY: Span = Span::from_secs(86_400);
const ROUNDS: usize = 11;

/// The command line of `history`.
#[derive(clap::Args)]
pub struct Args {
    /// Days on the long board, of ten thousand events each
    #[arg(long, default_value_t = 1000)]
    days: u64,
    /// A Python that has DuckDB
    #[arg(long, default_value = "python3")]
    python: PathBuf,
}

/// A closed board that has worked for some days.
struct History {
    workspace: TempDir,
    days: u64,
    began: Time,
}

/// Runs the benchmark and prints its figures.
pub fn run(args: &Args) {
    let short = History::of(SHORT_DAYS);
    let long = History::of(args.days);
    short.seconds_for("board --at FROM");
    println!(
        "The first question makes the index, in {:.1} s.\n",
        long.seconds_for("board --at FROM")
    );

    println!("| With no server | Short log | Long log | Ratio | Target |\n|---|---|---|---|---|");
    for words in [
        "board --at FROM",
        "lineage FILE",
        "events --file FILE",
        "stats --since FROM --until TO",
    ] {
        let (shorts, longs): (Vec<_>, Vec<_>) = (0..ROUNDS)
            .map(|_| (short.seconds_for(words), long.seconds_for(words)))
            .unzip();
        let ratio = Sample::ratios(&longs, &shorts);
        let milliseconds = |times: Vec<f64>| 1e3 * Sample::from_iter(times).median();
        println!(
            "| `{words}` | {:.0} ms | {:.0} ms | {} | 2x, {} |",
            milliseconds(shorts),
            milliseconds(longs),
            ratio.as_ratio(),
            verdict(ratio.median() <= 2.0)
        );
    }
    compare_exports(&long, &args.python);
    dispatch_beside_readers(long);
}

/// Compares the rate of batches over HTTP with and without an export and a query of all stats.
fn dispatch_beside_readers(history: History) {
    let board = Board::filled(Http::serving(history.workspace), 100_000);
    let rate = || board.run(4, BATCH, Duration::from_secs(1)).rate;
    let mut alone = Vec::new();
    let mut beside = Vec::new();
    for _ in 0..3 {
        alone.push(rate());
    }

    let workspace = board.queue.workspace.path();
    let mut readers =
        ["export", "stats"].map(|command| spawn_quietly(relevo(workspace).arg(command)));
    for _ in 0..3 {
        beside.push(rate());
    }
    for reader in &mut readers {
        assert!(
            reader.try_wait().unwrap().is_none(),
            "the log is too short to keep a reader busy"
        );
        reader.kill().unwrap();
        reader.wait().unwrap();
    }

    let share = Sample::ratios(&beside, &alone);
    println!(
        "\nBeside an export and a query of stats, dispatch keeps {} of its rate; 0.5x, {}",
        share.as_ratio(),
        verdict(share.median() >= 0.5)
    );
}

/// DuckDB converts our Parquet file to each format. Both sides use two threads.
fn compare_exports(history: &History, python: &Path) {
    let folder = history.workspace.path();
    println!("\n| Export | Relevo | DuckDB | Ratio | Target |\n|---|---|---|---|---|");
    for (ending, format) in [("parquet", "parquet"), ("jsonl", "json")] {
        let file = folder.join(format!("ours.{ending}"));
        let ours = measure(relevo(folder).args(["export", "--to"]).arg(&file)).seconds;
        // Our JSON Lines have no column that repeats the whole row.
        let columns = if ending == "jsonl" {
            "* exclude (json)"
        } else {
            "*"
        };
        let query = format!(
            "set threads = 2; copy (select {columns} from 'ours.parquet') to 'theirs' (format {format})"
        );
        let script = "import duckdb, sys; duckdb.sql(sys.argv[1])";
        let theirs = seconds(|| {
            drop(succeed(
                Process::new(python)
                    .current_dir(folder)
                    .args(["-c", script, &query]),
            ))
        });
        println!(
            "| {ending} | {ours:.1} s | {theirs:.1} s | {:.2}x | 2x, {} |",
            ours / theirs,
            verdict(ours <= 2.0 * theirs)
        );
    }
}

impl History {
    fn of(days: u64) -> Self {
        let workspace = tempfile::tempdir().unwrap();
        let store = workspace.path().join(".relevo");
        drop(Engine::create(&store).unwrap());
        let folder = Folder::lock(&store, false).unwrap();
        let log = folder.open_log().unwrap();
        let mut now = Now::read();
        let began = now.wall - Span::from_millis(days * DAY.millis());
        now.wall = began;
        let mut writer = Writer::open(log.clone(), Some(folder.cache_path()), now).unwrap();
        for day in 0..days {
            work_a_day(&mut writer, day, now);
            now.wall = now.wall + DAY;
            if day.is_multiple_of(20) {
                writer.snapshot();
            }
        }
        writer.snapshot();
        drop(writer);
        log.close();
        Self {
            workspace,
            days,
            began,
        }
    }

    /// `FROM` and `TO` stand for the ends of a day in the middle, and `FILE` for a file of that day.
    fn seconds_for(&self, words: &str) -> f64 {
        let day = self.days / 2;
        let from = self.began + Span::from_millis(day * DAY.millis());
        let words = words
            .replace("FROM", &from.to_string())
            .replace("TO", &(from + DAY).to_string())
            .replace("FILE", &output(day * CARDS_A_DAY).path);
        measure(
            relevo(self.workspace.path())
                .current_dir(self.workspace.path())
                .args(words.split(' ')),
        )
        .seconds
    }
}

fn work_a_day(writer: &mut Writer, day: u64, now: Now) {
    let numbers = day * CARDS_A_DAY..(day + 1) * CARDS_A_DAY;
    let mut send = |commands: Vec<Command>| {
        let actor = Actor::worker("bench");
        let requests: Vec<_> = commands
            .into_iter()
            .map(|command| Request::new(&actor, command))
            .collect();
        let answers = writer.process(requests.iter(), now).unwrap();
        answers.into_iter().map(Result::unwrap).next_back().unwrap()
    };
    let card = |number| CardSpec {
        outputs: vec![output(number).path],
        ..CardSpec::titled(title(number))
    };
    send(vec![
        Command::add(numbers.clone().map(card).collect(), None).unwrap(),
    ]);
    let claim = Command::Claim {
        flows: Vec::new(),
        queue: DEFAULT_QUEUE.into(),
        tags: Vec::new(),
        count: CARDS_A_DAY as usize,
        lease: DAY,
    };
    let grants = send(vec![claim]).into_grants();
    let done = |number| Verdict::Done {
        summary: None,
        outputs: vec![output(number)],
        verified: true,
    };
    send(
        grants
            .iter()
            .zip(numbers)
            .map(|(grant, number)| Command::End(grant.attempt, done(number)))
            .collect(),
    );
}

fn output(number: u64) -> FileRecord {
    FileRecord {
        path: format!("out/{number}.md"),
        hash: format!("{number:064x}"),
        bytes: 100,
    }
}
