//! Relevo through `relevo serve` and its HTTP API, with a token.
//!
//! The client writes its HTTP and its JSON by hand, to be as thin as those of the peers.

use std::borrow::Cow;
use std::fs;
use std::ops::Range;

use relevo_test_postgres::free_port;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::wire::Wire;
use crate::processes::{Server, relevo, succeed};
use crate::workload::{Caller, Queue, title};

/// A running `relevo serve`.
pub struct Http {
    port: u16,
    token: String,
    _server: Server,
    /// It is dropped after the server.
    pub workspace: TempDir,
}

struct Client<'a> {
    wire: Wire,
    token: &'a str,
    /// The JSON objects that go in the `results` of the next exchange.
    held: String,
}

/// The answer to `POST /v1/completions`.
#[derive(Deserialize)]
struct Exchanged<'a> {
    #[serde(borrow)]
    results: Vec<Accepted<'a>>,
    claims: Vec<Claim<'a>>,
}

#[derive(Deserialize)]
struct Accepted<'a> {
    state: &'a str,
}

#[derive(Deserialize)]
struct Claim<'a> {
    token: &'a str,
    /// A real worker would need the title, so it is parsed too.
    #[serde(borrow, rename = "title")]
    _title: Cow<'a, str>,
}

impl Http {
    /// Starts a server in a new workspace, with this text as its `relevo.toml`.
    pub fn start(settings: &str) -> Self {
        let workspace = tempfile::tempdir().unwrap();
        fs::write(workspace.path().join("relevo.toml"), settings).unwrap();
        succeed(relevo(workspace.path()).arg("init"));
        Self::serving(workspace)
    }

    /// Starts a server in a workspace that has a board.
    pub fn serving(workspace: TempDir) -> Self {
        let port = free_port();
        let server = Server::relevo(workspace.path(), port);
        Self::greet(port);
        Self {
            port,
            token: fs::read_to_string(workspace.path().join(".relevo/token")).unwrap(),
            _server: server,
            workspace,
        }
    }

    /// Returns once the server on this port answers.
    pub fn greet(port: u16) {
        Client::new(port, "").call("GET /v1/openapi.json", "");
    }
}

impl<'a> Client<'a> {
    fn new(port: u16, token: &'a str) -> Self {
        Self {
            wire: Wire::to(port),
            token,
            held: String::new(),
        }
    }

    /// `route` is a method and a path. Returns the body of the answer, which must be a success.
    fn call(&mut self, route: &str, body: &str) -> &str {
        let wire = &mut self.wire;
        let mut digits = itoa::Buffer::new();
        wire.push(&[route, " HTTP/1.1\r\nHost: localhost\r\n"]);
        wire.push(&["Authorization: Bearer ", self.token, "\r\n"]);
        wire.push(&["Content-Length: ", digits.format(body.len()), "\r\n\r\n"]);
        wire.push(&[body]);
        wire.send();

        assert_eq!(wire.line(), "HTTP/1.1 200 OK");
        let mut length = 0;
        loop {
            let header = wire.line();
            if header.is_empty() {
                return wire.text(length);
            }
            if let Some(value) = header.strip_prefix("content-length: ") {
                length = value.parse().unwrap();
            }
        }
    }
}

/// Adds an object with one field to a list of them. The value must need no escaping.
fn push_object(list: &mut String, field: &str, value: &str) {
    if !list.is_empty() {
        list.push(',');
    }
    list.extend([r#"{""#, field, r#"":""#, value, r#""}"#]);
}

impl Queue for Http {
    fn connect(&self) -> Box<dyn Caller + '_> {
        Box::new(Client::new(self.port, &self.token))
    }

    fn done(&self) -> u64 {
        let mut client = Client::new(self.port, &self.token);
        let board: Value = serde_json::from_str(client.call("GET /v1/board", "")).unwrap();
        board["counts"]["done"].as_u64().unwrap()
    }
}

impl Caller for Client<'_> {
    fn create(&mut self, numbers: Range<u64>) {
        let mut cards = String::new();
        for number in numbers {
            push_object(&mut cards, "title", &title(number));
        }
        self.call("POST /v1/batches", &format!(r#"{{"cards":[{cards}]}}"#));
    }

    fn exchange(&mut self, count: usize) -> usize {
        let held = &self.held;
        let body = format!(r#"{{"results":[{held}],"claim":{{"count":{count},"compact":true}}}}"#);
        let answer = self.call("POST /v1/completions", &body);
        let Exchanged { results, claims } = serde_json::from_str(answer).unwrap();
        assert!(results.iter().all(|result| result.state == "done"));

        let mut held = String::new();
        for claim in &claims {
            push_object(&mut held, "token", claim.token);
        }
        let claimed = claims.len();
        self.held = held;
        claimed
    }
}
