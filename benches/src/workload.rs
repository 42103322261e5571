//! The lifecycle that every queue is put through: create, claim, complete.
//!
//! A [`Board`] is a queue that has been filled. Its callers each add as many cards as they finish,
//! so it stays at one depth however long it runs.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::figures::{Sample, seconds};

/// How many cards a call carries, when they go in batches.
pub const BATCH: usize = 1024;
/// In the chained shape each card depends on the one this far back, so that many are ready at any
/// time.
pub const CHAIN_WIDTH: u64 = 65_536;

/// What the cards have besides their titles.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Shape {
    Plain,
    Keyed,
    /// Keyed, and with one dependency.
    Chained,
}

impl Shape {
    /// The key of the card with this number.
    pub fn key(self, number: u64) -> Option<String> {
        match self {
            Self::Plain => None,
            Self::Keyed | Self::Chained => Some(format!("job-{number}")),
        }
    }

    /// The key of the card that this one comes after.
    pub fn dependency(self, number: u64) -> Option<String> {
        if self != Self::Chained || number < CHAIN_WIDTH {
            return None;
        }
        self.key(number - CHAIN_WIDTH)
    }
}

/// A title of forty characters. It avoids `format!`, whose cost would count against every queue.
pub fn title(number: u64) -> String {
    let mut buffer = itoa::Buffer::new();
    let ten_digits = buffer.format(1_000_000_000 + number);
    ["resize the uploaded image no. ", ten_digits].concat()
}

/// The numbers of this many cards, a batch at a time.
pub fn batches(cards: u64) -> impl Iterator<Item = Range<u64>> {
    let firsts = (0..cards).step_by(BATCH);
    firsts.map(move |first| first..cards.min(first + BATCH as u64))
}

/// Relevo, or one of its peers.
pub trait Queue: Sync {
    /// A new connection, which holds no cards.
    fn connect(&self) -> Box<dyn Caller + '_>;
    /// How many cards are done, by the queue's own count.
    fn done(&self) -> u64;
}

/// One connection to a queue. Each call is durable when it returns.
pub trait Caller: Send {
    /// Adds the cards with these numbers.
    fn create(&mut self, numbers: Range<u64>);
    /// Completes the cards that it holds and claims `count` more, with their titles, in one round
    /// trip. Returns how many it got.
    fn exchange(&mut self, count: usize) -> usize;
}

/// A queue that stays at one depth: every lifecycle adds a card and finishes the oldest.
pub struct Board<Q: ?Sized> {
    /// How many cards have been added, which is also the number of the next.
    created: AtomicU64,
    pub queue: Q,
}

/// What one run measured.
pub struct Run {
    /// Lifecycles a second.
    pub rate: f64,
    /// How long each exchange took.
    pub milliseconds: Vec<f64>,
}

/// The rate of each run, in order.
pub fn rates(runs: &[Run]) -> Vec<f64> {
    runs.iter().map(|run| run.rate).collect()
}

/// The milliseconds of every exchange in these runs.
pub fn latencies(runs: &[Run]) -> Sample {
    let milliseconds = runs.iter().flat_map(|run| &run.milliseconds);
    milliseconds.copied().collect()
}

impl<Q: Queue> Board<Q> {
    /// Adds this many cards to an empty queue.
    pub fn filled(queue: Q, cards: u64) -> Self {
        let mut caller = queue.connect();
        for numbers in batches(cards) {
            caller.create(numbers);
        }
        drop(caller);
        Self {
            queue,
            created: cards.into(),
        }
    }
}

impl<Q: Queue + ?Sized> Board<Q> {
    /// Has this many callers work for `length`, each on a thread and with `batch` cards a call.
    pub fn run(&self, callers: usize, batch: usize, length: Duration) -> Run {
        let callers: Vec<_> = (0..callers).map(|_| self.queue.connect()).collect();
        let created_before = self.created.load(Ordering::Relaxed);
        let done_before = self.queue.done();

        let start = Instant::now();
        let mut milliseconds = Vec::new();
        thread::scope(|scope| {
            let mut threads = Vec::new();
            for caller in callers {
                threads.push(scope.spawn(move || self.work_until(caller, batch, start + length)));
            }
            for thread in threads {
                milliseconds.extend(thread.join().unwrap());
            }
        });
        let elapsed = start.elapsed();

        let lifecycles = self.created.load(Ordering::Relaxed) - created_before;
        assert_eq!(
            self.queue.done() - done_before,
            lifecycles,
            "the queue's own count of done cards must agree"
        );
        Run {
            rate: lifecycles as f64 / elapsed.as_secs_f64(),
            milliseconds,
        }
    }

    /// Returns the milliseconds of each exchange.
    fn work_until(&self, mut caller: Box<dyn Caller + '_>, batch: usize, end: Instant) -> Vec<f64> {
        let mut milliseconds = Vec::new();
        while Instant::now() < end {
            milliseconds.push(1e3 * self.cycle(&mut *caller, batch));
        }
        // This completes the last batch.
        caller.exchange(0);
        milliseconds
    }

    /// Adds a batch and exchanges one. Returns the seconds that the exchange took.
    pub fn cycle(&self, caller: &mut dyn Caller, batch: usize) -> f64 {
        let first = self.created.fetch_add(batch as u64, Ordering::Relaxed);
        caller.create(first..first + batch as u64);
        seconds(|| assert_eq!(caller.exchange(batch), batch))
    }
}
