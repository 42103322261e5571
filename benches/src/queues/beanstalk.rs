//! beanstalkd, syncing every write to its log. It does not record claims. Every call is one pipeline.

use std::ops::Range;
use std::process::Command;

use relevo_test_postgres::free_port;
use tempfile::TempDir;

use super::wire::Wire;
use crate::processes::Server;
use crate::workload::{Board, Caller, Queue, title};

const NEVER_SYNC: &str = "-F";
const ALWAYS_SYNC: &str = "-f0";

/// A running beanstalkd.
pub struct Beanstalk {
    port: u16,
    server: Option<Server>,
    folder: TempDir,
}

struct Client {
    wire: Wire,
    /// The ids of the jobs that it has reserved.
    held: Vec<String>,
}

impl Beanstalk {
    /// It is filled without syncs, which would take minutes, and then started again with them.
    pub fn filled(cards: u64) -> Board<Self> {
        let mut queue = Self {
            port: 0,
            server: None,
            folder: tempfile::tempdir().unwrap(),
        };
        queue.restart(NEVER_SYNC);
        let mut board = Board::filled(queue, cards);
        board.queue.restart(ALWAYS_SYNC);
        board
    }

    fn restart(&mut self, sync_flag: &str) {
        // The old server has to be gone before the new one opens its log.
        self.server = None;
        self.port = free_port();
        let mut command = Command::new("beanstalkd");
        command.args(["-l", "127.0.0.1", "-p", &self.port.to_string()]);
        command.args([sync_flag, "-b"]).arg(self.folder.path());
        self.server = Some(Server::start(&mut command, self.port));
    }
}

impl Queue for Beanstalk {
    fn connect(&self) -> Box<dyn Caller + '_> {
        Box::new(Client {
            wire: Wire::to(self.port),
            held: Vec::new(),
        })
    }

    fn done(&self) -> u64 {
        let mut wire = Wire::to(self.port);
        wire.push(&["stats\r\n"]);
        wire.send();
        loop {
            if let Some(count) = wire.line().strip_prefix("cmd-delete: ") {
                return count.parse().unwrap();
            }
        }
    }
}

impl Caller for Client {
    fn create(&mut self, numbers: Range<u64>) {
        let wire = &mut self.wire;
        for number in numbers.clone() {
            // The numbers are the priority, the delay, the lease in seconds and the title's length.
            wire.push(&["put 0 0 60 40\r\n", &title(number), "\r\n"]);
        }
        wire.send();
        for _ in numbers {
            assert!(wire.line().starts_with("INSERTED"));
        }
    }

    fn exchange(&mut self, count: usize) -> usize {
        let wire = &mut self.wire;
        for id in &self.held {
            wire.push(&["delete ", id, "\r\n"]);
        }
        for _ in 0..count {
            wire.push(&["reserve\r\n"]);
        }
        wire.send();

        for _ in self.held.drain(..) {
            assert_eq!(wire.line(), "DELETED");
        }
        for _ in 0..count {
            // The answer is `RESERVED ID LENGTH`, and then a line with the title.
            let id = wire.line().split(' ').nth(1).unwrap();
            self.held.push(id.to_owned());
            wire.line();
        }
        count
    }
}
