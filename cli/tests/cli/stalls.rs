//! Something slow or broken delays only its own work, wherever the attempt runs.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::http::Api;
use crate::machines::{TLS, elsewhere, make_certificate, url_of};
use crate::support::{GATE, Process, Space, assert_has, until};

/// A server with these settings, and the folder of a remote worker for it.
struct Pair {
    board: Space,
    far: Space,
    _server: Process,
}

impl Pair {
    fn new(settings: &str) -> Self {
        let board = Space::new();
        make_certificate(&board);
        board.write("relevo.toml", format!("{settings}\n{TLS}"));
        let server = board.spawn(&["serve", "--only-tagged"]);
        let far = elsewhere(&board, "far", "work", &[url_of(&board)]);
        Self {
            board,
            far,
            _server: server,
        }
    }
}

#[test]
fn a_slow_when_of_one_remote_card_delays_no_other() {
    let Pair {
        board,
        far,
        _server,
    } = Pair::new("");
    let _worker = far.spawn(&["worker", "-j", "2"]);
    let slow = board.add("true", &["--when", &format!("echo yes > asked; {GATE}")]);
    board.awaited("asked");

    let quick = board.add("true", &[]);
    board.wait_until(&quick, "done");
    assert_eq!(board.stands(&slow), "running running");
    board.write("go", "");
    board.wait_until(&slow, "done");
    assert_eq!(board.card(&slow)["attempts"], 1);
}

#[test]
fn every_lease_of_a_batch_is_kept_while_one_of_its_cards_is_checked() {
    let space = Space::new();
    let _server = space.serve();
    let api = Api::of(&space);
    let check = format!("echo yes > checking; {GATE}");
    for card in [
        json!({ "title": "slow", "check": check }),
        json!({ "title": "behind it", "check": "true" }),
        json!({ "title": "next" }),
    ] {
        api.ok("POST /v1/cards", card);
    }
    api.ok(
        "POST /v1/cards",
        json!({ "title": "clock", "queue": "other" }),
    );
    let claims = api.ok("POST /v1/claims", json!({ "count": 2, "lease": "3s" }));
    let batch = json!({
        "results": [{ "token": claims[0]["token"] }, { "token": claims[1]["token"] }],
        "claim": { "lease": "3s" },
    });

    let answer = std::thread::scope(|scope| {
        let completing = scope.spawn(|| api.ok("POST /v1/completions", batch));
        space.awaited("checking");
        // A longer lease that nobody keeps runs out, so those of the batch would have too.
        api.ok(
            "POST /v1/claims",
            json!({ "queue": "other", "lease": "4s" }),
        );
        until("the clock's lease has run out", || {
            space.story("4").contains("rescued")
        });
        space.write("go", "");
        completing.join().unwrap()
    });
    assert_eq!(
        answer["results"],
        json!([{ "state": "done" }, { "state": "done" }])
    );
    assert_eq!(answer["claims"][0]["id"], 3);
    assert_eq!(answer["claims"][0]["attempt"], 1);
}

#[test]
fn the_hooks_of_one_claim_do_not_wait_for_each_other() {
    let space = Space::new();
    // Each passes only once the other has begun.
    for (own, other) in [("a", "b"), ("b", "a")] {
        let when = format!("touch {own}; until [ -e {other} ]; do sleep 0.02; done");
        space.ok(&["add", own, "--when", &when, "--timeout", "60s"]);
    }
    assert_eq!(space.lines(&["claim", "--count", "2"]).len(), 2);
}

#[test]
fn an_unreadable_secret_blocks_a_card_at_no_cost_here_outside_and_on_a_worker() {
    let settings = "round = '1s'\nsecrets.KEY = { file = 'key' }";
    let Pair {
        board,
        far,
        _server,
    } = Pair::new(settings);
    far.write("relevo.toml", settings);
    let _worker = far.spawn(&["worker"]);
    let uses_it = "test -n \"$KEY\"";
    let once = ["--secret", "KEY", "--max-attempts", "1"];
    let here = board.add(uses_it, &[&once[..], &["--need", "server"]].concat());
    let remote = board.add(uses_it, &once);
    let checked_here = board.add("true", &[&once[..], &["--check", uses_it]].concat());
    let outside = board.ok(&[&["add", "outside", "--check", uses_it], &once[..]].concat());
    board.exits(4, &["claim"]);

    for card in [&here, &remote, &checked_here, &outside] {
        board.wait_until(card, "blocked secret_missing");
    }
    let blocked = board.lines(&["events", "--card", &remote, "--kind", "blocked"]);
    assert_has(
        &blocked[0].to_string(),
        &["on the worker `far`", "the secret KEY cannot be read"],
    );

    board.write("key", "hunter2-on-the-server");
    far.write("key", "hunter2-on-the-worker");
    let claim = board.json(&["claim", "--wait", "60s"]);
    board.ok(&["complete", "--token", claim["token"].as_str().unwrap()]);
    for card in [&here, &remote, &checked_here, &outside] {
        board.wait_until(card, "done");
    }
}

#[test]
fn exports_that_nobody_reads_keep_nobody_from_the_stats() {
    let space = Space::new();
    let body = "word ".repeat(4000);
    let cards: String = (0..1500)
        .map(|_| format!("{}\n", json!({ "title": "card", "body": body })))
        .collect();
    space.write("cards.jsonl", cards);
    space.ok(&["import", "cards.jsonl"]);
    let _server = space.serve();
    let address = url_of(&space).replace("http://", "");
    let token = space.read(".relevo/token");

    // More of them than there are turns for long reads, and each larger than a socket's buffers.
    let mut readers = Vec::new();
    for _ in 0..3 {
        let mut reader = TcpStream::connect(&address).unwrap();
        let head = format!("Host: localhost\r\nAuthorization: Bearer {}", token.trim());
        write!(
            reader,
            "GET /v1/export?format=jsonl HTTP/1.1\r\n{head}\r\n\r\n"
        )
        .unwrap();
        let mut status = [0; 12];
        reader.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 200");
        readers.push(reader);
    }
    let stats = Api::of(&space).request("GET /v1/stats").send().unwrap();
    assert_eq!(stats.status(), 200);
}

#[test]
fn a_background_job_that_fails_is_told_and_cards_still_run() {
    let space = Space::new();
    let channel = "[channels.phone]\nkind = 'command'\ncommand = 'cat >> told'";
    space.write(
        "relevo.toml",
        format!("mirror = true\nround = '100ms'\n{channel}"),
    );
    space.write("board", "a file where the folder should be");
    let _server = space.serve();
    until("the owner is told", || {
        space
            .read("told")
            .contains("the engine's mirror is failing")
    });
    assert_eq!(space.health(), "degraded chore_failing");
    assert_eq!(space.json(&["alerts"])["key"], "service:mirror");
    let card = space.add("true", &[]);
    space.wait_until(&card, "done");

    std::fs::remove_file(space.root.join("board")).unwrap();
    until("all is well", || space.health() == "ok");
    space.rounds(1);
}
