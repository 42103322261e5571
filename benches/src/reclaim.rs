//! Times the rescue of cards whose leases have run out.
//!
//! It uses the real writer on a real store, but moves the clock itself, so that no lease has to be
//! waited out.

use std::time::{Duration, Instant};

use relevo_core::internal::{Command, DEFAULT_QUEUE, Folder, Now, Request, Writer};
use relevo_core::{Actor, CardSpec, CardState, Span};
use tempfile::TempDir;

use crate::workload::{BATCH, batches, title};

const LEASE: Span = Span::from_secs(60);
const ENDLESS_LEASE: Span = Span::from_secs(u32::MAX as u64);

/// A board whose cards are claimed and rescued over and over.
pub struct Reclaimer {
    writer: Writer,
    now: Now,
    // These come last, so that they are dropped after the writer.
    _folder: Folder,
    _directory: TempDir,
}

impl Reclaimer {
    /// Half of the cards are out on leases that never expire, which a rescue must not have to look
    /// at.
    pub fn filled(cards: u64) -> Self {
        let mut board = Self::empty();
        let card = |number| CardSpec {
            max_attempts: Some(u16::MAX),
            ..CardSpec::titled(title(number))
        };
        for numbers in batches(cards) {
            let add = Command::add(numbers.map(card).collect(), None).unwrap();
            board.send(add);
            board.claim(BATCH / 2, ENDLESS_LEASE);
        }
        board
    }

    fn empty() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let folder = Folder::lock(directory.path(), true).unwrap();
        folder.create_log(Default::default()).unwrap();
        let log = folder.open_log().unwrap();
        let now = Now::read();
        Self {
            writer: Writer::open(log, Some(folder.cache_path()), now).unwrap(),
            now,
            _folder: folder,
            _directory: directory,
        }
    }

    /// Claims a batch, lets its leases run out, and returns how long the rescue took.
    pub fn cycle(&mut self) -> Duration {
        self.claim(BATCH, LEASE);
        let running_before = self.running();
        self.now.awake += 2 * LEASE.millis();
        let start = Instant::now();
        self.writer.process([].iter(), self.now).unwrap();
        let rescuing = start.elapsed();
        assert_eq!(running_before - self.running(), BATCH as u64);
        rescuing
    }

    fn running(&mut self) -> u64 {
        self.writer
            .read(self.now, |state| state.in_state(CardState::Running).len())
            .unwrap()
    }

    fn claim(&mut self, count: usize, lease: Span) {
        self.send(Command::Claim {
            flows: Vec::new(),
            queue: DEFAULT_QUEUE.into(),
            tags: Vec::new(),
            count,
            lease,
        });
    }

    fn send(&mut self, command: Command) {
        let request = Request::new(&Actor::worker("bench"), command);
        let mut answers = self.writer.process([request].iter(), self.now).unwrap();
        answers.remove(0).unwrap();
    }
}
