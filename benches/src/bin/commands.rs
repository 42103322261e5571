//! Whole commands on a large board beside a small one, with no server up: their time and their peak memory.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clap::Parser;
use relevo_core::{Actor, CardSpec, ClaimRequest, Engine};

const SMALL: u32 = 1000;

#[derive(Parser)]
struct Args {
    /// Finished cards on the large board
    #[arg(long, default_value = "1000000")]
    cards: u32,
    /// The binary to measure
    #[arg(long, default_value = "target/release/relevo")]
    relevo: PathBuf,
}

fn main() {
    let args = Args::parse();
    let boards = [SMALL, args.cards].map(finished_board);
    println!("{:<44} {:>10} {:>10} {:>7} {:>9}", "", format!("{SMALL} cards"), args.cards, "ratio", "peak");
    let commands = [
        ("events --card 500", 21),
        ("show 500", 21),
        ("board", 21),
        ("stats --by day", 1),
        ("export --format jsonl", 1),
        ("export --format csv --table cards", 1),
        ("export --format parquet", 1),
        ("export --format parquet --table attempts", 1),
        ("export --format xes", 1),
    ];
    for (words, times) in commands {
        let mut runs: [Vec<_>; 2] = Default::default();
        for turn in 0..2 * times {
            runs[turn % 2].push(measure(&args.relevo, boards[turn % 2].path(), words));
        }
        let [(small, _), (large, peak)] = runs.map(|mut runs| {
            runs.sort();
            runs[times / 2]
        });
        println!(
            "{words:<44} {small:>10.1?} {large:>10.1?} {:>6.1}x {:>6} MB",
            large.div_duration_f64(small),
            peak / 1024
        );
    }
    flood(&args.relevo, boards[0].path());
}

/// The peak memory of a keeper whose worker prints without end, as the worker itself sees it.
fn flood(relevo: &Path, board: &Path) {
    let script =
        "for megabytes in 100 900; do yes | head -c ${megabytes}M; grep VmHWM /proc/$PPID/status >> peaks; done";
    for words in [&["add", "flood", "--run", script][..], &["run"]] {
        assert!(Command::new(relevo).arg("-C").arg(board).args(words).output().unwrap().status.success());
    }
    print!(
        "a keeper after 100 MB and after 1 GB of output:\n{}",
        std::fs::read_to_string(board.join("peaks")).unwrap()
    );
}

fn finished_board(cards: u32) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let (engine, actor) = (Engine::create(folder.path().join(".relevo")).unwrap(), Actor::worker("bench"));
    for first in (0..cards).step_by(1000) {
        let titles = (first..cards.min(first + 1000)).map(|number| CardSpec::titled(format!("{number:>40}")));
        engine.add_all(&actor, titles.collect()).unwrap();
        let mut request = ClaimRequest::default();
        request.count = 1000;
        let claims = engine.claim(&actor, request).unwrap();
        engine.complete_all(claims.iter().map(|claim| &claim.token)).unwrap();
    }
    folder
}

/// The time, and the peak resident memory in kB as last seen before it ended.
fn measure(relevo: &Path, board: &Path, words: &str) -> (Duration, u64) {
    let (start, mut peak) = (Instant::now(), 0);
    let mut child = Command::new(relevo)
        .arg("-C")
        .arg(board)
        .args(words.split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let high_water =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
        peak = high_water.unwrap_or(peak);
        std::thread::sleep(Duration::from_micros(500).max(start.elapsed() / 1000));
    }
    assert!(child.wait().unwrap().success(), "relevo {words} failed");
    (start.elapsed(), peak)
}
