//! Relevo through `relevo serve` and its HTTP API, with a token.

use std::borrow::Cow;
use std::ops::Range;

use relevo_test_postgres::free_port;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::wire::Wire;
use crate::processes::{Server, relevo, succeed};
use crate::workload::{Caller, Queue, title};

pub struct Http {
    port: u16,
    token: String,
    _server: (Server, TempDir),
}

struct Client<'a> {
    wire: Wire,
    token: &'a str,
    /// The `results` of the next exchange.
    held: String,
}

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
    #[serde(borrow, rename = "title")]
    _title: Cow<'a, str>,
}

impl Http {
    pub fn start(settings: &str) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        std::fs::write(folder.path().join("relevo.toml"), settings).unwrap();
        succeed(relevo(folder.path()).arg("init"));
        let mut serve = relevo(folder.path());
        // As docs/performance.md advises for a busy server.
        serve.env(
            "MALLOC_ARENA_MAX",
            std::env::var("MALLOC_ARENA_MAX").as_deref().unwrap_or("4"),
        );
        let server = Server::start(
            serve.args(["serve", &format!("--listen=127.0.0.1:{port}")]),
            port,
        );
        Self::greet(port);
        let token = std::fs::read_to_string(folder.path().join(".relevo/token")).unwrap();
        Self {
            port,
            token,
            _server: (server, folder),
        }
    }

    /// Returns once the server there answers.
    pub fn greet(port: u16) {
        Client {
            wire: Wire::to(port),
            token: "",
            held: String::new(),
        }
        .call("GET /v1/openapi.json", "");
    }

    fn client(&self) -> Client<'_> {
        Client {
            wire: Wire::to(self.port),
            token: &self.token,
            held: String::new(),
        }
    }
}

impl Client<'_> {
    fn call(&mut self, route: &str, body: &str) -> &str {
        let (wire, mut length) = (&mut self.wire, 0);
        wire.push(&[
            route,
            " HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ",
            self.token,
        ]);
        wire.push(&[
            "\r\nContent-Length: ",
            itoa::Buffer::new().format(body.len()),
            "\r\n\r\n",
            body,
        ]);
        wire.send();
        assert_eq!(wire.line(), "HTTP/1.1 200 OK");
        loop {
            match wire.line() {
                "" => return wire.text(length),
                header => {
                    length = header
                        .strip_prefix("content-length: ")
                        .map_or(length, |text| text.parse().unwrap())
                }
            }
        }
    }
}

impl Queue for Http {
    fn connect(&self) -> Box<dyn Caller + '_> {
        Box::new(self.client())
    }

    fn done(&self) -> u64 {
        let board: Value = serde_json::from_str(self.client().call("GET /v1/board", "")).unwrap();
        board["counts"]["done"].as_u64().unwrap()
    }
}

impl Caller for Client<'_> {
    fn create(&mut self, numbers: Range<u64>) {
        let cards = numbers.fold(String::new(), |cards, number| {
            cards + r#",{"title":""# + &title(number) + r#""}"#
        });
        self.call(
            "POST /v1/batches",
            &format!(r#"{{"cards":[{}]}}"#, &cards[1..]),
        );
    }

    fn exchange(&mut self, count: usize) -> usize {
        let results = self.held.trim_start_matches(',');
        let body =
            format!(r#"{{"results":[{results}],"claim":{{"count":{count},"compact":true}}}}"#);
        let Exchanged { results, claims } =
            serde_json::from_str(self.call("POST /v1/completions", &body)).unwrap();
        assert!(results.iter().all(|result| result.state == "done"));
        let held = claims.iter().fold(String::new(), |held, claim| {
            held + r#",{"token":""# + claim.token + r#""}"#
        });
        let count = claims.len();
        self.held = held;
        count
    }
}
