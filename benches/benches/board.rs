//! Dispatch and reclaim of 1024 cards, durable, on boards of three sizes.
//!
//! Neither should take longer on a larger board.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use relevo_benches::queues::Embedded;
use relevo_benches::reclaim::Reclaimer;
use relevo_benches::workload::{BATCH, Board, Queue, Shape};

const BOARD_SIZES: [u64; 3] = [10_000, 100_000, 1_000_000];

/// `fill` makes a board of some size, and `cycle` returns how long the measured part of one cycle on
/// it took.
fn on_each_size<B>(
    criterion: &mut Criterion,
    name: &str,
    fill: fn(u64) -> B,
    cycle: fn(&mut B) -> Duration,
) {
    let mut group = criterion.benchmark_group(name);
    group
        .throughput(Throughput::Elements(BATCH as u64))
        .sample_size(30)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    for cards in BOARD_SIZES {
        // It is filled on first use, so that a size which the command line leaves out costs nothing.
        let mut board = None;
        group.bench_function(BenchmarkId::from_parameter(cards), |bencher| {
            let board = board.get_or_insert_with(|| fill(cards));
            bencher.iter_custom(|times| (0..times).map(|_| cycle(board)).sum());
        });
    }
}

/// A new caller holds nothing to complete, so its first exchange only claims.
fn time_a_claim(board: &mut Board<Embedded>) -> Duration {
    let mut caller = board.queue.connect();
    let seconds = board.cycle(&mut *caller, BATCH);
    caller.exchange(0);
    Duration::from_secs_f64(seconds)
}

fn dispatch(criterion: &mut Criterion) {
    let fill = |cards| Board::filled(Embedded::new(Shape::Plain), cards);
    on_each_size(criterion, "dispatch", fill, time_a_claim);
}

fn reclaim(criterion: &mut Criterion) {
    on_each_size(criterion, "reclaim", Reclaimer::filled, Reclaimer::cycle);
}

criterion_group!(benches, dispatch, reclaim);
criterion_main!(benches);
