//! Compares durable lifecycles with SQLite's, in interleaved runs, and exits 1 if a target is missed.

use std::process::{Command, ExitCode};
use std::time::Duration;

use clap::Parser;
use relevo_benches::reclaim::Reclaimer;
use relevo_benches::relevo::Relevo;
use relevo_benches::sqlite::Sqlite;
use relevo_benches::workload::{BATCH, Board, Shape};

/// Callers, batch size, and the least multiple of SQLite's rate that plain cards must reach.
const WORKLOADS: [(usize, usize, f64); 3] = [(1, BATCH, 3.0), (4, BATCH, 5.0), (64, 1, 10.0)];
const SMALL_BOARD: u64 = 10_000;
const MOST_SLOWDOWN: f64 = 1.5;
const MOST_MEGABYTES: f64 = 250.0;

#[derive(Parser)]
struct Args {
    /// Pending cards on the board throughout
    #[arg(long, default_value_t = 1_000_000)]
    cards: u64,
    /// Runs of each workload; the median is reported
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Length of one run, in milliseconds
    #[arg(long, default_value_t = 1000)]
    millis: u64,
    #[arg(long, value_enum, default_values = ["plain", "keyed", "chained"])]
    shape: Vec<Shape>,
    /// Runs Relevo alone and prints its peak memory in kB; also the way to profile it
    #[arg(long)]
    alone: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    if args.alone {
        run_alone(&args);
        return ExitCode::SUCCESS;
    }
    println!(
        "| cards | callers | batch | Relevo /s | SQLite /s | ratio (range) | target |\n|---|---|---|---|---|---|---|"
    );
    let mut met: Vec<_> = args.shape.iter().map(|&shape| compare(&args, shape)).collect();
    met.push(scaling(&args));
    met.extend(args.shape.iter().map(|&shape| memory(&args, shape)));
    if met.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn compare(args: &Args, shape: Shape) -> bool {
    let (relevo, sqlite) =
        (Board::filled(Relevo::new(shape), args.cards), Board::filled(Sqlite::new(shape), args.cards));
    let length = Duration::from_millis(args.millis);
    let mut met = true;
    for (callers, batch, target) in WORKLOADS {
        let pair = |_| (relevo.run(callers, batch, length), sqlite.run(callers, batch, length));
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..args.rounds).map(pair).unzip();
        let ratios = sorted(ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect());
        let (ratio, low, high) = (ratios[ratios.len() / 2], ratios[0], ratios[ratios.len() - 1]);
        let target = if shape == Shape::Plain {
            format!("{target}x {}", verdict(ratio >= target, &mut met))
        } else {
            String::new()
        };
        let (ours, theirs) = (median(ours), median(theirs));
        println!(
            "| {shape:?} | {callers} | {batch} | {ours:.0} | {theirs:.0} | {ratio:.1}x ({low:.1}–{high:.1}) | {target} |"
        );
    }
    met
}

fn scaling(args: &Args) -> bool {
    let sizes = [SMALL_BOARD, args.cards];
    let (claimers, mut reclaimers) =
        (sizes.map(|n| Board::filled(Relevo::new(Shape::Plain), n)), sizes.map(Reclaimer::filled));
    let claims = (0..args.rounds * 40).map(|_| claimers.each_ref().map(|board| board.cycle(BATCH))).collect();
    let reclaims = (0..args.rounds * 40).map(|_| reclaimers.each_mut().map(Reclaimer::cycle)).collect();
    let mut met = true;
    println!();
    for (name, pairs) in [("claim", claims), ("reclaim", reclaims)] as [(_, Vec<[Duration; 2]>); 2] {
        let [small, large] =
            [0, 1].map(|at| median(pairs.iter().map(|pair| pair[at].as_secs_f64() * 1e6 / BATCH as f64).collect()));
        let (ratio, cards) = (large / small, args.cards);
        let verdict = verdict(ratio <= MOST_SLOWDOWN, &mut met);
        println!(
            "{name}: {small:.2} µs a card with {SMALL_BOARD} cards, {large:.2} with {cards}: {ratio:.2}x; at most {MOST_SLOWDOWN}x {verdict}"
        );
    }
    met
}

/// In a process of its own, so that SQLite's memory is not counted.
fn memory(args: &Args, shape: Shape) -> bool {
    let flags = [
        format!("--cards={}", args.cards),
        format!("--millis={}", args.millis),
        format!("--shape={shape:?}").to_lowercase(),
    ];
    let output =
        Command::new(std::env::current_exe().unwrap()).args(["--alone", "--rounds=1"]).args(flags).output().unwrap();
    let Ok(kilobytes) = String::from_utf8_lossy(&output.stdout).trim().parse::<f64>() else {
        println!("peak memory: not measured; it is read from /proc");
        return output.status.success();
    };
    let (megabytes, mut met) = (kilobytes * 1024.0 / 1e6, true);
    let target = if shape == Shape::Plain {
        format!("; under {MOST_MEGABYTES} MB {}", verdict(megabytes < MOST_MEGABYTES, &mut met))
    } else {
        String::new()
    };
    println!("peak memory, {shape:?}: {megabytes:.0} MB{target}");
    met
}

fn run_alone(args: &Args) {
    let board = Board::filled(Relevo::new(args.shape[0]), args.cards);
    for (callers, batch, _) in WORKLOADS.repeat(args.rounds) {
        eprintln!("{callers} x {batch}: {:.0}/s", board.run(callers, batch, Duration::from_millis(args.millis)));
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    println!("{}", status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap_or_default());
}

fn verdict(passed: bool, all_met: &mut bool) -> &'static str {
    *all_met &= passed;
    if passed { "met" } else { "MISSED" }
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

fn median(values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    sorted(values)[middle]
}
