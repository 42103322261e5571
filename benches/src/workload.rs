use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub const BATCH: usize = 1024;
/// In the chained shape each card depends on the one this far back, so that many are ready at any time.
const CHAIN_WIDTH: u64 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Shape {
    Plain,
    Keyed,
    /// Keyed, and with one dependency.
    Chained,
}

impl Shape {
    pub fn key(self, number: u64) -> Option<String> {
        (self != Self::Plain).then(|| format!("job-{number}"))
    }

    pub fn dependency(self, number: u64) -> Option<String> {
        number.checked_sub(CHAIN_WIDTH).filter(|_| self == Self::Chained).and_then(|earlier| self.key(earlier))
    }
}

pub fn title(number: u64) -> String {
    format!("resize image {number}")
}

/// Each call is durable when it returns.
pub trait Queue: Sync {
    type Claim;
    fn create(&self, numbers: Range<u64>);
    fn claim(&self, count: usize) -> Vec<Self::Claim>;
    fn complete(&self, claims: &[Self::Claim]);
    fn done(&self) -> u64;
}

/// A queue that stays at one depth: every lifecycle adds a card and finishes the oldest.
pub struct Board<Q> {
    pub queue: Q,
    created: AtomicU64,
}

impl<Q: Queue> Board<Q> {
    pub fn filled(queue: Q, cards: u64) -> Self {
        (0..cards).step_by(BATCH).for_each(|first| queue.create(first..cards.min(first + BATCH as u64)));
        Self { queue, created: cards.into() }
    }

    /// Lifecycles a second.
    pub fn run(&self, callers: usize, batch: usize, length: Duration) -> f64 {
        let (created, done, start) = (self.created.load(Ordering::Relaxed), self.queue.done(), Instant::now());
        std::thread::scope(|scope| {
            for _ in 0..callers {
                scope.spawn(|| {
                    while start.elapsed() < length {
                        self.cycle(batch);
                    }
                });
            }
        });
        let elapsed = start.elapsed();
        let lifecycles = self.created.load(Ordering::Relaxed) - created;
        assert_eq!(self.queue.done() - done, lifecycles, "the queue's own count of done cards must agree");
        lifecycles as f64 / elapsed.as_secs_f64()
    }

    /// Takes one batch through its life, and returns how long the claim took.
    pub fn cycle(&self, batch: usize) -> Duration {
        let first = self.created.fetch_add(batch as u64, Ordering::Relaxed);
        self.queue.create(first..first + batch as u64);
        let start = Instant::now();
        let claims = self.queue.claim(batch);
        let claiming = start.elapsed();
        assert_eq!(claims.len(), batch);
        self.queue.complete(&claims);
        claiming
    }
}
