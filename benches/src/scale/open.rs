//! What is measured while this process has the boards open: dispatch and rescue.

use std::thread;
use std::time::Duration;

use relevo_core::internal::{Source, awake_ms};
use relevo_core::{Actor, CardSpec, Claim, ClaimRequest, Engine, Span};

use super::closed::Workspace;
use super::pair::Pair;
use crate::figures::{Sample, median, seconds, verdict};
use crate::queues::{Embedded, Sqlite};
use crate::workload::{BATCH, Board, CHAIN_WIDTH, Queue, Shape, latencies, rates};

/// The size of the small board.
pub const SMALL_CARDS: u64 = 100_000;
const MOST_SLOWDOWN: f64 = 1.3;
const MOST_SLOWDOWN_AT_P99: f64 = 1.5;
/// Long enough to claim a tenth of ten million cards before the first lease runs out.
const TIME_TO_CLAIM_MS: u64 = 8000;
/// The engine refuses a larger claim.
const LARGEST_CLAIM: u64 = 16_384;

/// Compares the rate and the latency of lifecycles.
pub fn compare_dispatch(boards: &Pair<Board<Embedded>>) {
    let runs = boards.measure(9, |board| board.run(1, BATCH, Duration::from_millis(700)));

    let Pair { small, large } = runs.as_ref().map(|runs| rates(runs));
    let slowdown = Sample::ratios(&small, &large);
    println!(
        "Lifecycles /s: {:.0}, and {:.0} with {SMALL_CARDS}: slower by {}, {}",
        median(&large),
        median(&small),
        slowdown.as_ratio(),
        verdict(slowdown.median() <= MOST_SLOWDOWN)
    );

    let Pair { small, large } = runs.map(|runs| latencies(&runs).percentile(99));
    println!(
        "p99 of completing and claiming a batch: {large:.1} ms, and {small:.1}: {:.2}x, {}",
        large / small,
        verdict(large / small <= MOST_SLOWDOWN_AT_P99)
    );
}

/// Lets `count` leases run out at one moment, and times their rescue while another worker claims.
pub fn time_rescue(engine: &Engine, count: u64, shape: Shape) {
    let leased = lease_and_let_expire(engine, count);
    match shape {
        // No more than this many chained cards are ever ready.
        Shape::Chained => assert_eq!(leased, count.min(CHAIN_WIDTH)),
        Shape::Plain | Shape::Keyed => assert_eq!(leased, count),
    }

    let seq_before = last_seq(engine);
    let mut served = Vec::new();
    let mut longest_wait: f64 = 0.0;
    let ours = seconds(|| {
        while engine.counts().unwrap().running > served.len() as u64 {
            let wait = seconds(|| served.extend(claim(engine, 1, Span::from_secs(600))));
            longest_wait = longest_wait.max(wait);
        }
    });
    assert_eq!(
        last_seq(engine) - seq_before,
        leased + served.len() as u64,
        "an event for each rescue and claim"
    );
    let tokens = served.iter().map(|claim| &claim.token);
    engine.complete_all(tokens).unwrap();

    let sqlite = Board::filled(Sqlite::new(), leased).queue;
    let theirs = sqlite.rescue_all(leased);
    println!(
        "{leased} leases rescued in {ours:.2} s, by SQLite in {theirs:.2}: {:.1}x; 5x, {}",
        theirs / ours,
        verdict(theirs / ours >= 5.0)
    );
    println!(
        "  {} claims were served meanwhile, the slowest in {:.0} ms; {}",
        served.len(),
        1e3 * longest_wait,
        verdict(served.len() > 1)
    );
}

/// Claims up to `count` cards with leases that end together, and sleeps until then. Returns how many
/// it got.
fn lease_and_let_expire(engine: &Engine, count: u64) -> u64 {
    let end = awake_ms() + TIME_TO_CLAIM_MS;
    let mut leased = 0;
    loop {
        let wanted = LARGEST_CLAIM.min(count - leased);
        let lease = Span::from_millis(end - awake_ms());
        let claims = claim(engine, wanted as usize, lease);
        if claims.is_empty() {
            break;
        }
        leased += claims.len() as u64;
    }
    let deadline = engine.look(|state| state.next_lease_deadline()).unwrap();
    thread::sleep(Duration::from_millis(deadline.unwrap() - awake_ms()));
    leased
}

fn claim(engine: &Engine, count: usize, lease: Span) -> Vec<Claim> {
    let mut request = ClaimRequest::default();
    request.count = count;
    request.lease = lease;
    engine.claim(&Actor::worker("bench"), request).unwrap()
}

fn last_seq(engine: &Engine) -> u64 {
    engine.log().head().unwrap().seq()
}

/// Adds the events that the lookups search for, finishes every card, and closes the board.
pub fn drain(board: Board<Embedded>) -> Workspace {
    let queue = board.queue;
    let engine = &queue.engine;
    // The pauses give this event a millisecond to itself.
    let pause = Duration::from_millis(2);
    thread::sleep(pause);
    let lone_card = CardSpec::titled("alone");
    let lone_id = engine.add(&Actor::user("ana"), lone_card).unwrap();
    let lone_event = engine.card(lone_id).unwrap().created;
    thread::sleep(pause);
    let many = vec![CardSpec::titled("one of many"); 10_000];
    engine.add_all(&Actor::user("bo"), many).unwrap();

    let mut caller = queue.connect();
    while caller.exchange(8 * BATCH) > 0 {
        // Completing these before the next claim lets their dependents become ready.
        caller.exchange(0);
    }
    drop(caller);
    Workspace {
        folder: queue.folder,
        lone_event,
    }
}
