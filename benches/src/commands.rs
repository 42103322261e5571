//! Command cards from end to end, through the binary.
//!
//! It measures their rate beside xargs and GNU parallel, the time from one command to the one that
//! depends on it, and the memory of a keeper that is flooded with output.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::figures::{Sample, median, seconds, verdict};
use crate::processes::{relevo, succeed};

/// The command line of `commands`.
#[derive(clap::Args)]
pub struct Args {
    /// Commands in one run
    #[arg(long, default_value_t = 1000)]
    count: usize,
    /// Runs of each side; medians are reported
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

/// Another way to run many commands, two at a time.
struct Peer {
    /// It runs `true` once for each line of its input.
    command: &'static str,
    /// The multiple of its rate that Relevo should reach.
    target: f64,
}

const PEERS: [Peer; 2] = [
    Peer {
        command: "xargs -P2 -n1 sh -c true",
        target: 0.6,
    },
    Peer {
        command: "parallel -j2 true",
        target: 2.0,
    },
];

/// A workspace whose cards are all done.
struct Finished {
    workspace: TempDir,
    /// How long it took to import and run them.
    seconds: f64,
}

impl Finished {
    /// A file that the cards wrote.
    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.workspace.path().join(name)).unwrap()
    }
}

/// Runs the benchmark and prints its figures.
pub fn run(args: &Args) {
    // They are removed last. For some seconds after many files are deleted, ext4 is slow to make new ones.
    let _workspaces = compare_rates(args.count, args.rounds);
    time_a_chain(args.count);
    flood_a_keeper();
}

/// Returns the workspaces that it has used.
fn compare_rates(count: usize, rounds: usize) -> Vec<TempDir> {
    let mut workspaces = Vec::new();
    let cards = vec![json!({"title": "t", "run": "true"}); count];
    let mut ours = Vec::new();
    let mut theirs = PEERS.map(|_| Vec::new());
    for _ in 0..rounds {
        let finished = work_through(&cards);
        ours.push(count as f64 / finished.seconds);
        workspaces.push(finished.workspace);
        for (peer, rates) in PEERS.iter().zip(&mut theirs) {
            rates.push(rate_of(peer, count));
        }
    }

    println!("| Runner | Commands /s | Relevo's ratio (range) | Target |\n|---|---|---|---|");
    let our_rate = median(&ours);
    println!("| `relevo import` and `relevo run -j2` | {our_rate:.0} | | |");
    for (Peer { command, target }, rates) in PEERS.into_iter().zip(theirs) {
        let ratio = Sample::ratios(&ours, &rates);
        println!(
            "| `{command}` | {:.0} | {} | {target}x, {} |",
            median(&rates),
            ratio.as_ratio(),
            verdict(ratio.median() >= target)
        );
    }
    workspaces
}

/// Commands a second.
fn rate_of(peer: &Peer, count: usize) -> f64 {
    let script = format!("seq {count} | {}", peer.command);
    let time = seconds(|| {
        succeed(Command::new("sh").args(["-c", &script]));
    });
    count as f64 / time
}

/// Imports the cards into a new workspace, and runs them two at a time.
fn work_through(cards: &[Value]) -> Finished {
    let workspace = tempfile::tempdir().unwrap();
    let command = || relevo(workspace.path());
    let file = workspace.path().join("cards.jsonl");
    let lines: String = cards.iter().map(|card| format!("{card}\n")).collect();
    fs::write(&file, lines).unwrap();
    succeed(command().arg("init"));

    let seconds = seconds(|| {
        succeed(command().arg("import").arg(&file));
        succeed(command().args(["run", "-j2"]));
    });

    let board = succeed(command().args(["board", "--json"]));
    let board: Value = serde_json::from_str(&board).unwrap();
    assert_eq!(board["counts"]["done"], cards.len());
    Finished { workspace, seconds }
}

/// Each command notes the time. So the gap between two holds the end of one process, both commits,
/// and the start of the next.
fn time_a_chain(count: usize) {
    let cards: Vec<_> = (0..count).map(chain_link).collect();
    let times = work_through(&cards).read("times");
    let nanoseconds: Vec<u64> = times.lines().map(|time| time.parse().unwrap()).collect();
    let gaps: Sample = nanoseconds
        .windows(2)
        .map(|pair| (pair[1] - pair[0]) as f64 / 1e6)
        .collect();
    println!(
        "\nFrom a command to its dependent: {:.1} ms, p99 {:.1}; 5 ms, {}",
        gaps.median(),
        gaps.percentile(99),
        verdict(gaps.median() <= 5.0)
    );
}

fn chain_link(number: usize) -> Value {
    let after = match number {
        0 => Vec::new(),
        _ => vec![format!("k{}", number - 1)],
    };
    json!({
        "title": "t",
        "run": "exec date +%s%N >> times",
        "key": format!("k{number}"),
        "after": after,
    })
}

/// The command prints a gigabyte, and twice notes the peak memory of its parent, the keeper.
fn flood_a_keeper() {
    let script = "for size in 100M 900M; do \
                  yes | head -c $size; grep VmHWM /proc/$PPID/status >> peaks; done";
    let peaks = work_through(&[json!({"title": "flood", "run": script})]).read("peaks");
    // A line is like `VmHWM: 5120 kB`.
    let megabytes = |line: &str| {
        let kilobytes = line.split_whitespace().nth(1).unwrap();
        kilobytes.parse::<f64>().unwrap() / 1e3
    };
    let peaks: Vec<_> = peaks.lines().map(megabytes).collect();
    let early = peaks[0];
    let late = peaks[1];
    println!(
        "A keeper after 100 MB of output: {early:.0} MB; after 1 GB: {late:.0}; flat, {}",
        verdict(late <= 1.1 * early)
    );
}
