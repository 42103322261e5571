//! What is measured through the binary, on boards whose cards have all ended.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use relevo_core::{Engine, Span, Time};
use relevo_test_postgres::free_port;
use tempfile::TempDir;

use super::pair::Pair;
use crate::figures::{Sample, verdict};
use crate::processes::{Cost, Server, measure, relevo};
use crate::queues::Http;

/// Commands that should hardly depend on the size of the board. `FROM` and `TO` stand for the
/// millisecond of the lone event.
const LOOKUPS: [&str; 8] = [
    "show 500",
    "why 500",
    "board",
    "list --limit 50",
    "events --card 500",
    "events --actor user:ana",
    "events --actor user:bo",
    "events --since FROM --until TO",
];

/// Commands that read every card, and so have no target.
const EXPORTS: [&str; 5] = [
    "stats --by day",
    "export --format jsonl",
    "export --format csv --table cards",
    "export --format parquet",
    "export --format xes",
];

/// A board that no process has open.
pub struct Workspace {
    pub folder: TempDir,
    /// The time of the only event of `user:ana`, which lies in the middle of the log.
    pub lone_event: Time,
}

impl Workspace {
    fn cost_of(&self, words: &str) -> Cost {
        let from = self.lone_event;
        let to = from + Span::from_millis(1);
        let words = words
            .replace("FROM", &from.to_string())
            .replace("TO", &to.to_string());
        measure(relevo(self.folder.path()).args(words.split(' ')))
    }

    /// The time until a new server answers, and its memory by then.
    fn cost_of_start_up(&self) -> Cost {
        let port = free_port();
        let start = Instant::now();
        let server = Server::relevo(self.folder.path(), port);
        Http::greet(port);
        let cost = Cost {
            seconds: start.elapsed().as_secs_f64(),
            megabytes: server.peak_megabytes(),
        };
        server.stop_cleanly();
        cost
    }
}

/// Starts the table of commands, and prints a row for each lookup.
pub fn compare_lookups(workspaces: &Pair<Workspace>) {
    println!("| With no server | Small board | Large board | Ratio | Peak |");
    println!("|---|---|---|---|---|");
    for words in LOOKUPS {
        let costs = workspaces.measure(21, |workspace| workspace.cost_of(words));
        print_row(words, &costs, Some(2.0));
    }
}

/// Adds a row to that table for each export.
pub fn time_exports(workspaces: &Pair<Workspace>) {
    for words in EXPORTS {
        let costs = workspaces.measure(1, |workspace| workspace.cost_of(words));
        print_row(words, &costs, None);
    }
}

fn print_row(words: &str, costs: &Pair<Vec<Cost>>, most_slowdown: Option<f64>) {
    let Pair { small, large } = median_milliseconds(costs);
    let slowdown = large / small;
    let target = match most_slowdown {
        Some(most) => format!("; {most}x, {}", verdict(slowdown <= most)),
        None => String::new(),
    };
    let peak = costs.large.last().unwrap().megabytes;
    println!(
        "| `{words}` | {small:.1} ms | {large:.1} ms | {slowdown:.2}x{target} | {peak:.0} MB |"
    );
}

fn median_milliseconds(costs: &Pair<Vec<Cost>>) -> Pair<f64> {
    costs.as_ref().map(|costs| {
        let milliseconds: Sample = costs.iter().map(|cost| 1e3 * cost.seconds).collect();
        milliseconds.median()
    })
}

/// Compares the time and the memory that a server needs to start.
pub fn compare_start_up(workspaces: &Pair<Workspace>) {
    let costs = workspaces.measure(9, Workspace::cost_of_start_up);
    let Pair { small, large } = median_milliseconds(&costs);
    println!(
        "A server answers after {large:.0} ms, and {small:.0}; 2x, {}",
        verdict(large / small <= 2.0)
    );
    let Pair { small, large } = costs.map(|costs| costs[0].megabytes);
    println!(
        "  in {large:.0} MB, and {small:.0}; 2x, {}",
        verdict(large / small <= 2.0)
    );
}

/// Times a replay of the whole log, and measures its size.
pub fn time_rebuild(workspace: &Path, baseline: Option<&Path>) {
    let Cost { seconds, megabytes } = measure(relevo(workspace).arg("rebuild"));
    let store = workspace.join(".relevo");
    let head = Engine::open(&store).unwrap().log().head().unwrap();
    let events = head.seq() as f64;
    println!(
        "{events} events rebuilt at {:.2}M/s, in {megabytes:.0} MB",
        events / seconds / 1e6
    );
    if let Some(baseline) = baseline {
        compare_rebuilds(workspace, baseline);
    }

    // redb extends its file by leaving a hole, so the file's length would overstate its size.
    let blocks = store.join("events.redb").metadata().unwrap().blocks();
    let bytes = 512.0 * blocks as f64;
    println!(
        "The log takes {:.1} bytes an event on the disk; 64, {}",
        bytes / events,
        verdict(bytes / events <= 64.0)
    );
}

/// The two programs take turns, so that a change in the machine's load cancels out.
fn compare_rebuilds(workspace: &Path, baseline: &Path) {
    let seconds_to_rebuild = |program: &dyn Fn() -> Command| {
        // Neither can use the other's snapshot, and must not be timed while it makes its own.
        measure(program().arg("board"));
        measure(program().arg("rebuild")).seconds
    };
    let earlier_release = || {
        let mut command = Command::new(baseline);
        command.arg("-C").arg(workspace);
        command
    };
    let mut theirs = Vec::new();
    let mut ours = Vec::new();
    for _ in 0..3 {
        theirs.push(seconds_to_rebuild(&earlier_release));
        ours.push(seconds_to_rebuild(&|| relevo(workspace)));
    }
    let ratio = Sample::ratios(&theirs, &ours);
    println!(
        "  {} as fast as the baseline; 3x, {}",
        ratio.as_ratio(),
        verdict(ratio.median() >= 3.0)
    );
}
