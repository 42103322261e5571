//! Command cards from end to end: their rate beside xargs and GNU parallel, the time to start a dependent, and a flood.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::figures::{Sample, median, seconds, verdict};
use crate::processes::{relevo, succeed};

#[derive(clap::Args)]
pub struct Args {
    /// Commands in one run
    #[arg(long, default_value_t = 1000)]
    count: usize,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

pub fn run(&Args { count, rounds }: &Args) {
    let peers = [
        ("xargs -P2 -n1 sh -c true", 0.5),
        ("parallel -j2 true", 2.0),
    ];
    let (mut ours, mut theirs) = (Vec::new(), [Vec::new(), Vec::new()]);
    for _ in 0..rounds {
        ours.push(
            count as f64 / work_through((0..count).map(|_| json!({"title": "t", "run": "true"}))).1,
        );
        for ((peer, _), rates) in peers.iter().zip(&mut theirs) {
            let script = format!("seq {count} | {peer}");
            rates.push(
                count as f64 / seconds(|| drop(succeed(Command::new("sh").args(["-c", &script])))),
            );
        }
    }
    println!("| Runner | Commands /s | Relevo's ratio (range) | Target |\n|---|---|---|---|");
    println!(
        "| `relevo import` and `relevo run -j2` | {:.0} | | |",
        median(&ours)
    );
    for ((peer, target), rates) in peers.into_iter().zip(theirs) {
        let ratio = Sample::ratios(&ours, &rates);
        println!(
            "| `{peer}` | {:.0} | {} | {target}x, {} |",
            median(&rates),
            ratio.as_ratio(),
            verdict(ratio.median() >= target)
        );
    }
    chain(count);
    flood();
}

/// Returns the workspace, and the seconds that it took to import and run them.
fn work_through(cards: impl ExactSizeIterator<Item = Value>) -> (TempDir, f64) {
    let (folder, count) = (tempfile::tempdir().unwrap(), cards.len());
    let (file, command) = (folder.path().join("cards.jsonl"), || relevo(folder.path()));
    fs::write(
        &file,
        cards.map(|card| format!("{card}\n")).collect::<String>(),
    )
    .unwrap();
    succeed(command().arg("init"));
    let time = seconds(|| {
        drop([
            succeed(command().arg("import").arg(&file)),
            succeed(command().args(["run", "-j2"])),
        ])
    });
    let board: Value = serde_json::from_str(&succeed(command().args(["board", "--json"]))).unwrap();
    assert_eq!(board["counts"]["done"], count);
    (folder, time)
}

/// Each command notes the time, so a gap holds the end of one process, both commits, and the start of the next.
fn chain(count: usize) {
    let link = |number: usize| {
        let after: Vec<_> = number
            .checked_sub(1)
            .map(|before| format!("k{before}"))
            .into_iter()
            .collect();
        json!({"title": "t", "run": "exec date +%s%N >> times", "key": format!("k{number}"), "after": after})
    };
    let times =
        fs::read_to_string(work_through((0..count).map(link)).0.path().join("times")).unwrap();
    let times: Vec<u64> = times.lines().map(|time| time.parse().unwrap()).collect();
    let gaps: Sample = times
        .windows(2)
        .map(|pair| (pair[1] - pair[0]) as f64 / 1e6)
        .collect();
    let (middle, slow) = (gaps.median(), gaps.percentile(99));
    println!(
        "\nFrom a command to its dependent: {middle:.1} ms, p99 {slow:.1}; 5 ms, {}",
        verdict(middle <= 5.0)
    );
}

/// The peak memory of a keeper whose worker prints without end, as the worker itself sees it.
fn flood() {
    let script = "for size in 100M 900M; do yes | head -c $size; grep VmHWM /proc/$PPID/status >> peaks; done";
    let (folder, _) = work_through([json!({"title": "flood", "run": script})].into_iter());
    let peaks = fs::read_to_string(folder.path().join("peaks")).unwrap();
    let peaks: Vec<f64> = peaks
        .split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect();
    let (early, late) = (peaks[0] / 1e3, peaks[1] / 1e3);
    println!(
        "A keeper after 100 MB of output: {early:.0} MB; after 1 GB: {late:.0}; flat, {}",
        verdict(late <= 1.1 * early)
    );
}
