//! Whether awkward graphs cost in proportion to their size.
//!
//! Each graph is built and worked through at its full size and at a tenth of it. The time for one
//! card should be about the same in both.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::internal::{Command, MemoryLog, Verdict};
use relevo_core::{Actor, CardId, CardRef, CardSpec, ClaimRequest, Engine, Reason, Wake};

use crate::figures::verdict;

struct Graph {
    name: &'static str,
    full_size: u32,
    /// Adds a graph of this size, and ends all of its cards.
    work_through: fn(&Engine, u32),
}

const GRAPHS: [Graph; 4] = [
    Graph {
        name: "a chain",
        full_size: 100_000,
        work_through: chain,
    },
    Graph {
        name: "one card's dependencies",
        full_size: 100_000,
        work_through: join,
    },
    Graph {
        name: "children",
        full_size: 10_000,
        work_through: children,
    },
    Graph {
        name: "children of a failed attempt",
        full_size: 10_000,
        work_through: dropped_children,
    },
];

/// Runs the benchmark and prints its figures.
pub fn run() {
    for graph in &GRAPHS {
        let name = graph.name;
        let size = graph.full_size;
        let small = time_for_a_card(graph, size / 10);
        let large = time_for_a_card(graph, size);
        println!(
            "{name:<30} {size:>7}: {large:>8.1?} a card, {:.2}x that at a tenth of the size; 3x, {}",
            large.div_duration_f64(small),
            verdict(large <= 3 * small)
        );
    }
}

/// The median of three runs.
fn time_for_a_card(graph: &Graph, size: u32) -> Duration {
    let mut times = Vec::new();
    for _ in 0..3 {
        // The log is in memory. A chain has a commit for each card, so a disk would hide all else.
        let engine = Engine::simulated(Arc::new(MemoryLog::default())).unwrap();
        let start = Instant::now();
        (graph.work_through)(&engine, size);
        times.push(start.elapsed() / size);
    }
    times.sort();
    times[1]
}

fn actor() -> Actor {
    Actor::worker("bench")
}

/// Cards of one batch can name each other only by key.
fn keyed(id: CardId) -> CardSpec {
    CardSpec {
        key: Some(format!("k{id}")),
        ..CardSpec::titled("card")
    }
}

fn key_of(id: CardId) -> CardRef {
    format!("k{id}").as_str().into()
}

fn finish_all(engine: &Engine) {
    let mut request = ClaimRequest::default();
    request.count = 100;
    loop {
        let claims = engine.claim(&actor(), request.clone()).unwrap();
        if claims.is_empty() {
            break;
        }
        let tokens = claims.iter().map(|claim| &claim.token);
        engine.complete_all(tokens).unwrap();
    }
    let counts = engine.counts().unwrap();
    assert_eq!(counts.pending + counts.waiting + counts.running, 0);
}

/// Each card comes after the one before it.
fn chain(engine: &Engine, size: u32) {
    let link = |id| CardSpec {
        after: vec![key_of(id - 1)],
        ..keyed(id)
    };
    let mut cards = vec![keyed(1)];
    cards.extend((2..=size).map(link));
    engine.add_all(&actor(), cards).unwrap();

    // Cancelling the first card makes every other one stuck, and retrying it frees them all.
    engine.cancel(&actor(), 1).unwrap();
    engine.why(size).unwrap();
    engine.retry(&actor(), 1).unwrap();
    finish_all(engine);
}

/// One card comes after all the others.
fn join(engine: &Engine, size: u32) {
    let mut cards: Vec<_> = (1..=size).map(keyed).collect();
    cards.push(CardSpec {
        after: (1..=size).map(key_of).collect(),
        ..CardSpec::titled("card")
    });
    engine.add_all(&actor(), cards).unwrap();
    finish_all(engine);
}

fn children(engine: &Engine, size: u32) {
    let waits = Verdict::Waits {
        summary: None,
        outputs: Vec::new(),
    };
    parent_with_children(engine, size, waits);
}

fn dropped_children(engine: &Engine, size: u32) {
    parent_with_children(engine, size, Verdict::Failed(Reason::default()));
}

/// An attempt adds the children, and then ends with this verdict.
fn parent_with_children(engine: &Engine, size: u32, ending: Verdict) {
    let parent = CardSpec {
        wake: Some(Wake::All),
        max_attempts: Some(1),
        ..CardSpec::titled("parent")
    };
    engine.add(&actor(), parent).unwrap();
    let claims = engine.claim(&actor(), ClaimRequest::default()).unwrap();
    let attempt = claims[0].token.attempt();

    let children = vec![CardSpec::titled("child"); size as usize];
    let add = Command::add(children, Some(attempt)).unwrap();
    engine.command(&actor(), add).unwrap();
    let end = Command::End(attempt, ending);
    engine.command(&actor(), end).unwrap();
    finish_all(engine);
}
