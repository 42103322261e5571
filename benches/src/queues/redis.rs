//! Redis Streams with a consumer group and `appendfsync always`. Every call is one pipeline.

use std::mem;
use std::ops::Range;
use std::process::Command;

use relevo_test_postgres::free_port;
use tempfile::TempDir;

use super::wire::Wire;
use crate::processes::Server;
use crate::workload::{Caller, Queue, title};

const STREAM: &str = "cards";
const GROUP: &str = "workers";

/// A running Redis with the stream.
pub struct Redis {
    port: u16,
    _server: Server,
    _folder: TempDir,
}

struct Client {
    wire: Wire,
    /// The ids of the entries that it has read and not acknowledged.
    held: Vec<String>,
}

impl Redis {
    /// Starts a server with an empty stream.
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        let mut command = Command::new("redis-server");
        command.current_dir(&folder);
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
        command.args(["--appendonly", "yes", "--appendfsync", "always"]);
        // Rewrites of its log and snapshots would slow it, and it is durable without them.
        command.args(["--auto-aof-rewrite-percentage", "0", "--save", ""]);
        let server = Server::start(&mut command, port);

        let mut wire = Wire::to(port);
        let create_group = ["XGROUP", "CREATE", STREAM, GROUP, "0", "MKSTREAM"];
        push_command(&mut wire, &create_group);
        wire.send();
        assert_eq!(wire.line(), "+OK");
        Self {
            port,
            _server: server,
            _folder: folder,
        }
    }
}

fn push_command(wire: &mut Wire, words: &[&str]) {
    let mut digits = itoa::Buffer::new();
    wire.push(&["*", digits.format(words.len()), "\r\n"]);
    for word in words {
        wire.push(&["$", digits.format(word.len()), "\r\n", word, "\r\n"]);
    }
}

/// Reads one reply, and shows `visit` each string and number in it, however deeply nested.
fn read_reply(wire: &mut Wire, visit: &mut impl FnMut(&str)) {
    match wire.line().split_at(1) {
        ("*", count) => {
            // An absent array has the count -1.
            for _ in 0..count.parse::<i64>().unwrap() {
                read_reply(wire, visit);
            }
        }
        ("$", "-1") => visit(""),
        ("$", _length) => visit(wire.line()),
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
        let mut wire = Wire::to(self.port);
        push_command(&mut wire, &["XINFO", "GROUPS", STREAM]);
        wire.send();
        let mut words = Vec::new();
        read_reply(&mut wire, &mut |word| words.push(word.to_owned()));
        let count = |name: &str| -> u64 {
            let position = words.iter().position(|word| word == name).unwrap();
            match words[position + 1].as_str() {
                // The count is absent until the group has read something.
                "" => 0,
                digits => digits.parse().unwrap(),
            }
        };
        count("entries-read") - count("pending")
    }
}

impl Client {
    fn push_acknowledgement(&mut self, ids: &[String]) {
        let mut words = vec!["XACK", STREAM, GROUP];
        words.extend(ids.iter().map(String::as_str));
        push_command(&mut self.wire, &words);
    }

    fn push_claim(&mut self, count: usize) {
        let count = count.to_string();
        let words = [
            "XREADGROUP",
            "GROUP",
            GROUP,
            "bench",
            "COUNT",
            &count,
            "STREAMS",
            STREAM,
            ">",
        ];
        push_command(&mut self.wire, &words);
    }

    /// The reply has the stream's name, and then each entry's id, field and value.
    fn read_claims(&mut self) {
        let mut position = 0;
        read_reply(&mut self.wire, &mut |word| {
            if position % 3 == 1 {
                self.held.push(word.to_owned());
            }
            position += 1;
        });
    }
}

impl Caller for Client {
    fn create(&mut self, numbers: Range<u64>) {
        let wire = &mut self.wire;
        for number in numbers.clone() {
            push_command(wire, &["XADD", STREAM, "*", "title", &title(number)]);
        }
        wire.send();
        for _ in numbers {
            read_reply(wire, &mut |_id| {});
        }
    }

    fn exchange(&mut self, count: usize) -> usize {
        let finished = mem::take(&mut self.held);
        if !finished.is_empty() {
            self.push_acknowledgement(&finished);
        }
        if count > 0 {
            self.push_claim(count);
        }
        self.wire.send();

        if !finished.is_empty() {
            read_reply(&mut self.wire, &mut |acknowledged| {
                assert_eq!(acknowledged.parse(), Ok(finished.len()));
            });
        }
        if count > 0 {
            self.read_claims();
        }
        self.held.len()
    }
}
