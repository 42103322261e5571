//! One large board through its life, beside a small one: filled, worked, rescued, drained, asked and rebuilt.

use std::path::Path;
use std::time::{Duration, Instant};

use relevo_core::internal::{Source, awake_ms};
use relevo_core::{Actor, CardSpec, ClaimRequest, Engine, Span, Time};
use relevo_test_postgres::free_port;
use tempfile::TempDir;

use crate::figures::{Sample, median, seconds, verdict};
use crate::processes::{Server, measure, memory, relevo};
use crate::queues::{Embedded, Http, Sqlite};
use crate::workload::{BATCH, Board, CHAIN_WIDTH, Queue, Shape};

const SMALL: u64 = 100_000;
const MOST_SLOWDOWN: f64 = 1.3;
/// Long enough to claim a tenth of ten million cards before the first expires.
const TIME_TO_CLAIM_MS: u64 = 8000;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 10_000_000)]
    cards: u64,
    #[arg(long, value_enum, default_value = "plain")]
    shape: Shape,
    /// Also times stats and exports, which read every card
    #[arg(long)]
    exports: bool,
}

pub fn run(
    &Args {
        cards,
        shape,
        exports,
    }: &Args,
) {
    let start = Instant::now();
    let large = Board::filled(Embedded::new(shape), cards);
    let (peak, most) = (
        memory("self", "VmHWM").unwrap_or(f64::NAN),
        150.0 + 64.0 * cards as f64 / 1e6,
    );
    println!(
        "{cards} {shape:?} cards added in {:.1?}; peak memory {peak:.0} MB; {most:.0} MB, {}",
        start.elapsed(),
        verdict(peak <= most)
    );
    let small = Board::filled(Embedded::new(shape), SMALL);
    dispatch([&small, &large]);
    rescue(&large.queue.engine, cards / 10, shape == Shape::Chained);
    let [small, large] = [small, large].map(drain);

    ask([&small, &large], exports);
    start_up([small.0.path(), large.0.path()]);
    rebuild(large.0.path());
}

fn dispatch(boards: [&Board<Embedded>; 2]) {
    let rounds: Vec<_> = (0..9)
        .map(|_| boards.map(|board| board.run(1, BATCH, Duration::from_millis(700))))
        .collect();
    let rates = [0, 1].map(|side| {
        rounds
            .iter()
            .map(|runs| runs[side].rate)
            .collect::<Vec<_>>()
    });
    let slowdown = Sample::ratios(&rates[0], &rates[1]);
    let [small, large] = rates.each_ref().map(|rates| median(rates));
    let met = verdict(slowdown.median() <= MOST_SLOWDOWN);
    println!(
        "Lifecycles /s: {large:.0}, and {small:.0} with {SMALL}: slower by {}, {met}",
        slowdown.as_ratio()
    );
    let slowest = |side: usize| {
        rounds
            .iter()
            .flat_map(|runs| runs[side].milliseconds.clone())
            .collect::<Sample>()
            .percentile(99)
    };
    let [small, large] = [0, 1].map(slowest);
    println!(
        "p99 of completing and claiming a batch: {large:.1} ms, and {small:.1}: {:.2}x, {}",
        large / small,
        verdict(large / small <= MOST_SLOWDOWN)
    );
}

/// The leases end at one moment, and another worker claims throughout.
fn rescue(engine: &Engine, count: u64, is_chained: bool) {
    let claim = |count, lease| {
        let mut request = ClaimRequest::default();
        (request.count, request.lease) = (count, Span::from_millis(lease));
        engine.claim(&Actor::worker("bench"), request).unwrap()
    };
    let (end, mut leased) = (awake_ms() + TIME_TO_CLAIM_MS, 0);
    while let more @ 1.. = claim((count - leased).min(16_384) as usize, end - awake_ms()).len() {
        leased += more as u64;
    }
    let due = engine
        .look(|state| state.next_lease_deadline())
        .unwrap()
        .unwrap();
    std::thread::sleep(Duration::from_millis(due - awake_ms()));
    assert_eq!(
        leased,
        count.min(if is_chained { CHAIN_WIDTH } else { count })
    );
    let before = engine.log().head().unwrap().seq();
    let (mut waits, mut served) = (Vec::new(), Vec::new());
    let ours = seconds(|| {
        while engine.counts().unwrap().running > served.len() as u64 {
            waits.push(1e3 * seconds(|| served.extend(claim(1, 600_000))));
        }
    });
    assert_eq!(
        engine.log().head().unwrap().seq() - before,
        leased + served.len() as u64,
        "an event for each rescue and claim"
    );
    engine
        .complete_all(served.iter().map(|claim| &claim.token))
        .unwrap();
    let theirs = Board::filled(Sqlite::new(), leased)
        .queue
        .rescue_all(leased);
    let longest = waits.iter().copied().fold(0.0, f64::max);
    println!(
        "{leased} leases rescued in {ours:.2} s, by SQLite in {theirs:.2}: {:.1}x; 5x, {}",
        theirs / ours,
        verdict(theirs / ours >= 5.0)
    );
    println!(
        "  {} claims were served meanwhile, the slowest in {longest:.0} ms; {}",
        served.len(),
        verdict(served.len() > 1)
    );
}

/// Returns the closed workspace, and the time of an event of `user:ana` that stands alone in the middle of its log.
fn drain(board: Board<Embedded>) -> (TempDir, Time) {
    let (queue, pause) = (board.queue, || std::thread::sleep(Duration::from_millis(2)));
    pause();
    let card = queue
        .engine
        .add(&Actor::user("ana"), CardSpec::titled("alone"))
        .unwrap();
    let time = queue.engine.card(card).unwrap().created;
    pause();
    queue
        .engine
        .add_all(
            &Actor::user("bo"),
            vec![CardSpec::titled("one of many"); 10_000],
        )
        .unwrap();
    let mut caller = queue.connect();
    while caller.exchange(8 * BATCH) + caller.exchange(0) > 0 {}
    drop(caller);
    (queue.folder, time)
}

fn ask(boards: [&(TempDir, Time); 2], exports: bool) {
    let brief = [
        "show 500",
        "why 500",
        "board",
        "list --limit 50",
        "events --card 500",
        "events --actor user:ana",
        "events --actor user:bo",
        "events --since FROM --until TO",
    ];
    let long = [
        "stats --by day",
        "export --format jsonl",
        "export --format csv --table cards",
        "export --format parquet",
        "export --format xes",
    ];
    println!(
        "| With no server | Small board | Large board | Ratio | Peak |\n|---|---|---|---|---|"
    );
    for (words, times) in brief
        .map(|words| (words, 21))
        .into_iter()
        .chain(long.map(|words| (words, 1)).into_iter().filter(|_| exports))
    {
        let once = |(folder, time): &(TempDir, Time)| {
            let words = words
                .replace("FROM", &time.to_string())
                .replace("TO", &(*time + Span::from_millis(1)).to_string());
            measure(relevo(folder.path()).args(words.split(' ')))
        };
        let runs: Vec<_> = (0..times).map(|_| boards.map(once)).collect();
        let [small, large] = [0, 1].map(|side| {
            runs.iter()
                .map(|run| 1e3 * run[side].0)
                .collect::<Sample>()
                .median()
        });
        let target = if times > 1 {
            format!("; 2x, {}", verdict(large / small <= 2.0))
        } else {
            String::new()
        };
        println!(
            "| `{words}` | {small:.1} ms | {large:.1} ms | {:.2}x{target} | {:.0} MB |",
            large / small,
            runs[times - 1][1].1
        );
    }
}

/// Of a server on a board whose cards have all ended.
fn start_up(workspaces: [&Path; 2]) {
    let once = |workspace| {
        let (port, start) = (free_port(), Instant::now());
        let server = Server::start(
            relevo(workspace).args(["serve", &format!("--listen=127.0.0.1:{port}")]),
            port,
        );
        Http::greet(port);
        (1e3 * start.elapsed().as_secs_f64(), server.stop_cleanly())
    };
    let runs: Vec<_> = (0..9).map(|_| workspaces.map(once)).collect();
    let [small, large] = [0, 1].map(|side| {
        runs.iter()
            .map(|run| run[side].0)
            .collect::<Sample>()
            .median()
    });
    println!(
        "A server answers after {large:.0} ms, and {small:.0}; 2x, {}",
        verdict(large / small <= 2.0)
    );
    let [(_, small), (_, large)] = runs[0];
    println!(
        "  in {large:.0} MB, and {small:.0}; 2x, {}",
        verdict(large / small <= 2.0)
    );
}

fn rebuild(workspace: &Path) {
    let (time, peak) = measure(relevo(workspace).arg("rebuild"));
    let store = workspace.join(".relevo");
    let events = Engine::open(&store).unwrap().log().head().unwrap().seq() as f64;
    println!(
        "{events} events rebuilt at {:.2}M/s, in {peak:.0} MB; 3M/s, {}",
        events / time / 1e6,
        verdict(events / time >= 3e6)
    );
    // redb extends its file by leaving a hole.
    let bytes = 512.0
        * std::os::unix::fs::MetadataExt::blocks(&store.join("events.redb").metadata().unwrap())
            as f64;
    println!(
        "The log takes {:.1} bytes an event on the disk; 64, {}",
        bytes / events,
        verdict(bytes / events <= 64.0)
    );
}
