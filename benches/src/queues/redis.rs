//! Redis Streams with a consumer group and `appendfsync always`. Every call is one pipeline.

use std::ops::Range;
use std::process::Command;

use relevo_test_postgres::free_port;
use tempfile::TempDir;

use super::wire::Wire;
use crate::processes::Server;
use crate::workload::{Caller, Queue, title};

pub struct Redis {
    port: u16,
    _server: (Server, TempDir),
}

struct Client {
    wire: Wire,
    held: Vec<String>,
}

impl Redis {
    pub fn start() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let flags = format!("--bind 127.0.0.1 --port {port} --appendonly yes --appendfsync always");
        let mut command = Command::new("redis-server");
        command
            .args(flags.split(' '))
            .args(["--auto-aof-rewrite-percentage", "0", "--save", ""]);
        let (server, mut wire) = (
            Server::start(command.current_dir(&folder), port),
            Wire::to(port),
        );
        push(
            &mut wire,
            &["XGROUP", "CREATE", "cards", "workers", "0", "MKSTREAM"],
        );
        wire.send();
        assert_eq!(wire.line(), "+OK");
        Self {
            port,
            _server: (server, folder),
        }
    }
}

fn push(wire: &mut Wire, words: &[&str]) {
    let mut number = itoa::Buffer::new();
    wire.push(&["*", number.format(words.len()), "\r\n"]);
    words
        .iter()
        .for_each(|word| wire.push(&["$", number.format(word.len()), "\r\n", word, "\r\n"]));
}

/// Shows `visit` each string and number of one reply.
fn read(wire: &mut Wire, visit: &mut impl FnMut(&str)) {
    match wire.line().split_at(1) {
        ("*", count) => (0..count.parse::<i64>().unwrap()).for_each(|_| read(wire, visit)),
        ("$", "-1") => visit(""),
        ("$", _) => visit(wire.line()),
        ("-", error) => panic!("Redis: {error}"),
        (_, value) => visit(value),
    }
}

impl Queue for Redis {
    fn connect(&self) -> Box<dyn Caller + '_> {
        Box::new(Client {
            wire: Wire::to(self.port),
            held: Vec::new(),
        })
    }

    fn done(&self) -> u64 {
        let (mut wire, mut words) = (Wire::to(self.port), Vec::new());
        push(&mut wire, &["XINFO", "GROUPS", "cards"]);
        wire.send();
        read(&mut wire, &mut |word| words.push(word.to_owned()));
        let count = |name| {
            words[words.iter().position(|word| word == name).unwrap() + 1]
                .parse()
                .unwrap_or(0u64)
        };
        count("entries-read") - count("pending")
    }
}

impl Caller for Client {
    fn create(&mut self, numbers: Range<u64>) {
        numbers.clone().for_each(|number| {
            push(
                &mut self.wire,
                &["XADD", "cards", "*", "title", &title(number)],
            )
        });
        self.wire.send();
        numbers.for_each(|_| read(&mut self.wire, &mut |_| {}));
    }

    fn exchange(&mut self, count: usize) -> usize {
        let (wire, held) = (&mut self.wire, std::mem::take(&mut self.held));
        if !held.is_empty() {
            push(
                wire,
                &["XACK", "cards", "workers"]
                    .into_iter()
                    .chain(held.iter().map(String::as_str))
                    .collect::<Vec<_>>(),
            );
        }
        if count > 0 {
            push(
                wire,
                &[
                    "XREADGROUP",
                    "GROUP",
                    "workers",
                    "bench",
                    "COUNT",
                    &count.to_string(),
                    "STREAMS",
                    "cards",
                    ">",
                ],
            );
        }
        wire.send();
        if !held.is_empty() {
            read(wire, &mut |acknowledged| {
                assert_eq!(acknowledged.parse(), Ok(held.len()))
            });
        }
        if count > 0 {
            // The stream's name, then each entry's id, field and value.
            let mut places = 0..;
            read(wire, &mut |word| {
                self.held.extend(
                    places
                        .next()
                        .filter(|at| at % 3 == 1)
                        .map(|_| word.to_owned()),
                )
            });
        }
        self.held.len()
    }
}
