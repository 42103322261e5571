//! Dispatch and reclaim of 1024 cards, durable, on boards of three sizes.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use relevo_benches::queues::Embedded;
use relevo_benches::reclaim::Reclaimer;
use relevo_benches::workload::{BATCH, Board, Queue, Shape};

fn on_each_size<B>(
    criterion: &mut Criterion,
    name: &str,
    fill: fn(u64) -> B,
    cycle: fn(&mut B) -> Duration,
) {
    let mut group = criterion.benchmark_group(name);
    group
        .throughput(Throughput::Elements(BATCH as u64))
        .sample_size(30);
    group
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    for cards in [10_000, 100_000, 1_000_000] {
        let mut board = None;
        group.bench_function(BenchmarkId::from_parameter(cards), |bencher| {
            let board = board.get_or_insert_with(|| fill(cards));
            bencher.iter_custom(|times| (0..times).map(|_| cycle(board)).sum());
        });
    }
}

fn dispatch(criterion: &mut Criterion) {
    on_each_size(
        criterion,
        "dispatch",
        |cards| Board::filled(Embedded::new(Shape::Plain), cards),
        |board| {
            let mut caller = board.queue.connect();
            let claiming = board.cycle(&mut *caller, BATCH);
            caller.exchange(0);
            Duration::from_secs_f64(claiming)
        },
    );
}

fn reclaim(criterion: &mut Criterion) {
    on_each_size(criterion, "reclaim", Reclaimer::filled, Reclaimer::cycle);
}

criterion_group!(benches, dispatch, reclaim);
criterion_main!(benches);
