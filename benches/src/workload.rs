//! The lifecycle that every queue is put through: create, claim, complete.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::figures::seconds;

pub const BATCH: usize = 1024;
/// In the chained shape each card depends on the one this far back, so that many are ready at any time.
pub const CHAIN_WIDTH: u64 = 65_536;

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
        number
            .checked_sub(CHAIN_WIDTH)
            .filter(|_| self == Self::Chained)
            .and_then(|earlier| self.key(earlier))
    }
}

/// Forty characters.
pub fn title(number: u64) -> String {
    [
        "resize the uploaded image no. ",
        itoa::Buffer::new().format(1_000_000_000 + number),
    ]
    .concat()
}

pub trait Queue: Sync {
    fn connect(&self) -> Box<dyn Caller + '_>;
    /// By the queue's own count.
    fn done(&self) -> u64;
}

/// Each call is durable when it returns.
pub trait Caller: Send {
    fn create(&mut self, numbers: Range<u64>);
    /// Completes what it holds and claims `count` more, with their titles, in one round trip. Returns how many it got.
    fn exchange(&mut self, count: usize) -> usize;
}

/// A queue that stays at one depth: every lifecycle adds a card and finishes the oldest.
pub struct Board<Q: ?Sized> {
    created: AtomicU64,
    pub queue: Q,
}

pub struct Run {
    /// Lifecycles a second.
    pub rate: f64,
    /// Of each exchange.
    pub milliseconds: Vec<f64>,
}

impl<Q: Queue> Board<Q> {
    pub fn filled(queue: Q, cards: u64) -> Self {
        let mut caller = queue.connect();
        (0..cards)
            .step_by(BATCH)
            .for_each(|first| caller.create(first..cards.min(first + BATCH as u64)));
        drop(caller);
        Self {
            queue,
            created: cards.into(),
        }
    }
}

impl<Q: Queue + ?Sized> Board<Q> {
    pub fn run(&self, callers: usize, batch: usize, length: Duration) -> Run {
        let callers: Vec<_> = (0..callers).map(|_| self.queue.connect()).collect();
        let (created, done, start) = (
            self.created.load(Ordering::Relaxed),
            self.queue.done(),
            Instant::now(),
        );
        let work = |mut caller: Box<dyn Caller + '_>| {
            let mut milliseconds = Vec::new();
            while start.elapsed() < length {
                milliseconds.push(1e3 * self.cycle(&mut *caller, batch));
            }
            caller.exchange(0);
            milliseconds
        };
        let milliseconds = std::thread::scope(|scope| {
            let threads: Vec<_> = callers
                .into_iter()
                .map(|caller| scope.spawn(|| work(caller)))
                .collect();
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap())
                .collect()
        });
        let (elapsed, lifecycles) = (
            start.elapsed(),
            self.created.load(Ordering::Relaxed) - created,
        );
        assert_eq!(
            self.queue.done() - done,
            lifecycles,
            "the queue's own count of done cards must agree"
        );
        Run {
            rate: lifecycles as f64 / elapsed.as_secs_f64(),
            milliseconds,
        }
    }

    /// Adds a batch and exchanges one. Returns the seconds that the exchange took.
    pub fn cycle(&self, caller: &mut dyn Caller, batch: usize) -> f64 {
        let first = self.created.fetch_add(batch as u64, Ordering::Relaxed);
        caller.create(first..first + batch as u64);
        seconds(|| assert_eq!(caller.exchange(batch), batch))
    }
}
