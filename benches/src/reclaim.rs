//! The real writer on a real store, with a clock that the benchmark moves so that no lease is waited out.

use std::time::{Duration, Instant};

use relevo_core::internal::{Command, DEFAULT_QUEUE, Folder, Now, Request, Writer};
use relevo_core::{Actor, CardSpec, CardState, Span};
use tempfile::TempDir;

use crate::workload::{BATCH, title};

const LEASE: Span = Span::from_secs(60);

pub struct Reclaimer {
    writer: Writer,
    now: Now,
    _store: (Folder, TempDir),
}

impl Reclaimer {
    /// Half of the cards are out on leases that do not expire, which a reclaim must not have to look at.
    pub fn filled(cards: u64) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let folder = Folder::lock(directory.path(), true).unwrap();
        folder.create_log(Default::default()).unwrap();
        let now = Now::read();
        let writer =
            Writer::open(folder.open_log().unwrap(), Some(folder.cache_path()), now).unwrap();
        let mut board = Self {
            writer,
            now,
            _store: (folder, directory),
        };
        for first in (0..cards).step_by(BATCH) {
            let card = |number| CardSpec {
                max_attempts: Some(u16::MAX),
                ..CardSpec::titled(title(number))
            };
            board.send(
                Command::add(
                    (first..cards.min(first + BATCH as u64)).map(card).collect(),
                    None,
                )
                .unwrap(),
            );
            board.claim(BATCH / 2, Span::from_secs(u32::MAX.into()));
        }
        board
    }

    /// Claims a batch, lets its leases lapse, and returns how long the rescue took.
    pub fn cycle(&mut self) -> Duration {
        self.claim(BATCH, LEASE);
        let running = self.running();
        self.now.awake += 2 * LEASE.millis();
        let start = Instant::now();
        self.writer.process([].iter(), self.now).unwrap();
        let rescuing = start.elapsed();
        assert_eq!(running - self.running(), BATCH as u64);
        rescuing
    }

    fn running(&mut self) -> u64 {
        self.writer
            .read(self.now, |state| state.in_state(CardState::Running).len())
            .unwrap()
    }

    fn claim(&mut self, count: usize, lease: Span) {
        self.send(Command::Claim {
            queue: DEFAULT_QUEUE.into(),
            tags: Vec::new(),
            count,
            lease,
        });
    }

    fn send(&mut self, command: Command) {
        let request = Request::new(&Actor::worker("bench"), command);
        self.writer
            .process([request].iter(), self.now)
            .unwrap()
            .remove(0)
            .unwrap();
    }
}
