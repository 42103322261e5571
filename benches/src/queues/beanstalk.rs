//! beanstalkd, syncing every write to its log (`-f0`). It does not record claims. Every call is one pipeline.

use std::ops::Range;
use std::process::Command;

use relevo_test_postgres::free_port;
use tempfile::TempDir;

use super::wire::Wire;
use crate::processes::Server;
use crate::workload::{Board, Caller, Queue, title};

pub struct Beanstalk {
    port: u16,
    server: Option<Server>,
    folder: TempDir,
}

struct Client {
    wire: Wire,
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
        queue.start("-F");
        let mut board = Board::filled(queue, cards);
        board.queue.start("-f0");
        board
    }

    fn start(&mut self, syncing: &str) {
        (self.server, self.port) = (None, free_port());
        let mut command = Command::new("beanstalkd");
        command
            .args([
                "-l",
                "127.0.0.1",
                "-p",
                &self.port.to_string(),
                syncing,
                "-b",
            ])
            .arg(self.folder.path());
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
        numbers.clone().for_each(|number| {
            self.wire
                .push(&["put 0 0 60 40\r\n", &title(number), "\r\n"])
        });
        self.wire.send();
        numbers.for_each(|_| assert!(self.wire.line().starts_with("INSERTED")));
    }

    fn exchange(&mut self, count: usize) -> usize {
        self.held
            .iter()
            .for_each(|id| self.wire.push(&["delete ", id, "\r\n"]));
        (0..count).for_each(|_| self.wire.push(&["reserve\r\n"]));
        self.wire.send();
        self.held
            .drain(..)
            .for_each(|_| assert_eq!(self.wire.line(), "DELETED"));
        for _ in 0..count {
            self.held
                .push(self.wire.line().split(' ').nth(1).unwrap().to_owned());
            self.wire.line();
        }
        count
    }
}
