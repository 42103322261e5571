//! Whether awkward graphs cost in proportion to their size: the time for each card at full size, over that at a tenth.

use std::sync::Arc;
use std::time::Instant;

use relevo_core::internal::{Command, Verdict};
use relevo_core::{Actor, CardId, CardSpec, ClaimRequest, Engine, Wake};

type Shape = fn(&Engine, u32);

pub fn run() {
    let shapes: [(&str, u32, Shape); 4] = [
        ("a chain", 100_000, chain),
        ("one card's dependencies", 100_000, join),
        ("children", 10_000, children),
        ("children of a failed attempt", 10_000, dropped_children),
    ];
    for (name, size, shape) in shapes {
        let [small, large] = [size / 10, size].map(|size| {
            let mut times = [(); 3].map(|()| {
                // In memory, since a chain has a commit for each card and the disk would hide all else.
                let (engine, start) = (
                    Engine::simulated(Arc::new(relevo_core::internal::MemoryLog::default()))
                        .unwrap(),
                    Instant::now(),
                );
                shape(&engine, size);
                start.elapsed() / size
            });
            times.sort();
            times[1]
        });
        println!(
            "{name:<30} {size:>7}: {large:>8.1?} a card, {:.2}x that at a tenth of the size; 3x, {}",
            large.div_duration_f64(small),
            crate::figures::verdict(large <= 3 * small)
        );
    }
}

fn actor() -> Actor {
    Actor::worker("bench")
}

fn after(ids: impl Iterator<Item = CardId>) -> CardSpec {
    CardSpec {
        after: ids.map(|id| format!("k{id}").as_str().into()).collect(),
        ..CardSpec::titled("card")
    }
}

fn keyed(id: CardId, card: CardSpec) -> CardSpec {
    CardSpec {
        key: Some(format!("k{id}")),
        ..card
    }
}

fn finish_all(engine: &Engine) {
    let mut request = ClaimRequest::default();
    request.count = 100;
    while let claims @ [_, ..] = &engine.claim(&actor(), request.clone()).unwrap()[..] {
        engine
            .complete_all(claims.iter().map(|claim| &claim.token))
            .unwrap();
    }
    let counts = engine.counts().unwrap();
    assert_eq!(counts.pending + counts.waiting + counts.running, 0);
}

fn chain(engine: &Engine, size: u32) {
    engine
        .add_all(
            &actor(),
            (1..=size)
                .map(|id| keyed(id, after((id - 1..id).filter(|&id| id > 0))))
                .collect(),
        )
        .unwrap();
    engine
        .cancel(&actor(), 1)
        .and_then(|()| engine.why(size))
        .and_then(|_| engine.retry(&actor(), 1))
        .unwrap();
    finish_all(engine);
}

fn join(engine: &Engine, size: u32) {
    engine
        .add_all(
            &actor(),
            (1..=size)
                .map(|id| keyed(id, CardSpec::titled("card")))
                .chain([after(1..=size)])
                .collect(),
        )
        .unwrap();
    finish_all(engine);
}

fn with_children(engine: &Engine, size: u32, verdict: Verdict) {
    engine
        .add(
            &actor(),
            CardSpec {
                wake: Some(Wake::All),
                max_attempts: Some(1),
                ..CardSpec::titled("parent")
            },
        )
        .unwrap();
    let parent = engine.claim(&actor(), ClaimRequest::default()).unwrap()[0]
        .token
        .attempt();
    engine
        .command(
            &actor(),
            Command::add(vec![CardSpec::titled("child"); size as usize], Some(parent)).unwrap(),
        )
        .unwrap();
    engine
        .command(&actor(), Command::End(parent, verdict))
        .unwrap();
    finish_all(engine);
}

fn children(engine: &Engine, size: u32) {
    with_children(
        engine,
        size,
        Verdict::Waits {
            summary: None,
            outputs: Vec::new(),
        },
    );
}

fn dropped_children(engine: &Engine, size: u32) {
    with_children(engine, size, Verdict::Failed(Default::default()));
}
