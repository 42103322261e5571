//! Several servers on one PostgreSQL.

use std::collections::BTreeSet;

use relevo_test_postgres::{Postgres, free_port};
use rustix::process::Signal;
use serde_json::Value;

use crate::machines::*;
use crate::needs;
use crate::support::*;

struct Server {
    space: Space,
    url: String,
    process: Option<Process>,
}

impl Server {
    fn start(&mut self) {
        let listen = self.url.trim_start_matches("https://");
        self.process = Some(
            self.space
                .spawn(&["serve", "--only-tagged", "--listen", listen]),
        );
        until("it has started", || {
            self.space
                .read(".relevo/server.json")
                .contains(&format!(":{}}}", self.pid()))
        });
    }

    fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }
}

/// The first leads. Both they and the database speak TLS.
fn two_servers(primary: &Postgres, standby: impl FnOnce() -> Option<u16>) -> [Server; 2] {
    let spaces = [Space::bare("a"), Space::bare("b")];
    make_certificate(&spaces[0]);
    ["cert.pem", "key.pem"]
        .into_iter()
        .for_each(|name| spaces[1].write(name, spaces[0].read(name)));
    primary.use_tls(
        &spaces[0].root.join("cert.pem"),
        &spaces[0].root.join("key.pem"),
    );
    let hosts: Vec<_> = [primary.port]
        .into_iter()
        .chain(standby())
        .map(|port| format!("127.0.0.1:{port}"))
        .collect();
    spaces.map(|space| {
        let store = format!(
            "store.url = 'postgres://relevo@{}/postgres?sslrootcert=cert.pem'",
            hosts.join(",")
        );
        space.write("relevo.toml", format!("{TLS}\n{store}"));
        space.write(
            "flows/tick.md",
            "---\nschedule: '* * * * *'\ncatch_up: all\nrun: 'true'\nneeds: server\n---\n",
        );
        let mut server = Server {
            space,
            url: format!("https://127.0.0.1:{}", free_port()),
            process: None,
        };
        server.start();
        server
    })
}

fn leader(database: &Postgres) -> Option<String> {
    let row = database
        .client()
        .query_opt("SELECT leader FROM relevo_head WHERE lease > now()", &[])
        .unwrap();
    row.and_then(|row| row.get(0))
}

/// Cards to import, and what they must come to.
struct Workflow {
    lines: String,
    cards: usize,
    largest: u64,
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_workflow_of_made_up_data_reaches_its_value_through_every_fault() {
    run_through_every_fault(Workflow {
        lines: crate::graphs::lattice(6, 50),
        cards: 300,
        largest: 250,
    });
}

#[test]
#[ignore = "needs PostgreSQL and RELEVO_TEST_DATA"]
fn a_workflow_of_real_data_reaches_its_value_through_every_fault() {
    let folder = needs::real_data("graphs");
    let expected = std::fs::read_to_string(folder.join("expected.tsv")).unwrap();
    let row: Vec<_> = expected
        .lines()
        .find(|row| row.starts_with("montage"))
        .unwrap()
        .split('\t')
        .collect();
    run_through_every_fault(Workflow {
        lines: std::fs::read_to_string(folder.join(row[0])).unwrap(),
        cards: row[1].parse().unwrap(),
        largest: row[3].parse().unwrap(),
    });
}

/// The faults are a killed leader, a frozen one, a failover of the database and a worker cut off.
fn run_through_every_fault(workflow: Workflow) {
    let primary = Postgres::start();
    let mut standby = None;
    let [mut a, b] = two_servers(&primary, || {
        Some(standby.insert(primary.synchronous_standby()).port)
    });
    let (standby, urls) = (standby.unwrap(), [a.url.clone(), b.url.clone()]);
    let cables = urls.each_ref().map(|url| Cable::to(url));
    let client = elsewhere(&b.space, "ana", "owner", &urls);
    let machines = [
        ("w1", urls.clone()),
        ("w2", urls.clone()),
        ("w3", cables.each_ref().map(|cable| cable.url.clone())),
    ]
    .map(|(name, urls)| elsewhere(&a.space, name, "work", &urls));
    let start =
        |at: usize, flags: &[&str]| machines[at].spawn(&[&["worker", "-j", "3"], flags].concat());
    let _workers = [
        start(0, &["--tag", "long"]),
        start(1, &[]),
        start(2, &["--tag", "cut", "--lease", "30s"]),
    ];

    // One attempt stays in flight through every fault, and one is on the worker that will be cut off.
    let wait_at = |at: usize| {
        format!(
            "(cd {}; echo ran >> ran; {GATE}); echo 0 > $RELEVO_OUTPUT",
            machines[at].root.display()
        )
    };
    client.add(
        &wait_at(0),
        &["--key", "long", "--need", "long", "--output", "out/long"],
    );
    machines[0].awaited("ran");
    let Workflow {
        lines,
        cards,
        largest,
    } = workflow;
    client.write("cards.jsonl", lines);
    client.ok(&["import", "cards.jsonl"]);
    let mut acknowledged = Vec::new();
    let mut reach = |fifths: usize| {
        until("the work goes on", || {
            client.json(&["board"])["counts"]["done"].as_u64() >= Some((cards * fifths / 5) as u64)
        });
        client.ok(&["note", "long", &format!("at {fifths}")]);
        let events = client.lines(&["events"]);
        assert!(
            events.starts_with(&acknowledged),
            "an acknowledged event is lost"
        );
        acknowledged = events;
    };
    reach(1);
    assert_eq!(leader(&primary), Some(a.url.clone()));
    a.process.take().unwrap().end_by(Signal::KILL);
    until("the other leads", || {
        leader(&primary) == Some(b.url.clone())
    });
    a.start();
    reach(2);
    signal(b.pid(), Signal::STOP);
    until("the first leads again", || {
        leader(&primary) == Some(a.url.clone())
    });
    signal(b.pid(), Signal::CONT);
    reach(3);
    primary.kill();
    standby.set("synchronous_standby_names", "");
    standby.promote();
    reach(4);
    client.add(
        &wait_at(2),
        &["--key", "cut", "--need", "cut", "--output", "out/cut"],
    );
    machines[2].awaited("ran");
    cables.iter().for_each(|cable| cable.set_cut(true));
    client.wait_until("cut", "pending no_worker");
    cables.iter().for_each(|cable| cable.set_cut(false));
    [0, 2]
        .into_iter()
        .for_each(|at| machines[at].write("go", ""));
    ["long", "cut"]
        .into_iter()
        .for_each(|key| drop(client.ok(&["wait", key])));
    until("all are done", || {
        client
            .lines(&["list"])
            .iter()
            .all(|card| card["state"] == "done")
    });
    reach(5);

    let of_kind = |kind: &str, field: &str| -> Vec<Value> {
        acknowledged
            .iter()
            .filter(|event| event["kind"] == kind)
            .map(|event| event[field].clone())
            .collect()
    };
    for values in [
        of_kind("completed", "card"),
        of_kind("schedule_fired", "planned"),
    ] {
        assert!(
            !values.is_empty()
                && values
                    .iter()
                    .map(Value::to_string)
                    .collect::<BTreeSet<_>>()
                    .len()
                    == values.len()
        );
    }
    assert_eq!(
        [0, 2].map(|at| machines[at].read("ran")),
        ["ran\n", "ran\nran\n"]
    );
    for space in [&a.space, &b.space] {
        until("each server has every output", || {
            space.root.join("out").read_dir().unwrap().count() == cards + 2
        });
        assert_eq!(crate::graphs::largest_in(space), largest);
        space.ok(&["verify"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL and flock"]
fn a_follower_serves_reads_passes_writes_on_and_ends_no_attempt_twice() {
    needs::programs(&["flock"]);
    let database = Postgres::start();
    let [mut a, b] = two_servers(&database, || None);
    let (lock, marks) = (
        a.space.root.join("lock").display().to_string(),
        a.space.root.join("marks").display().to_string(),
    );
    let run = format!(
        "exec 9> {lock}; flock -n 9 || echo twin >> {marks}; echo $RELEVO_ATTEMPT | tee -a {marks}; [ $RELEVO_ATTEMPT != 1 ] || sleep 600"
    );
    let id = b.space.add(&run, &["--need", "server"]);
    until("the follower shows the leader's log", || {
        b.space.ok(&["logs", &id]) == "1"
    });
    assert!(
        b.space.json(&["events", "--card", &id])["actor"]
            .as_str()
            .unwrap()
            .starts_with("user:")
    );
    let reader = elsewhere(&a.space, "reader", "read", std::slice::from_ref(&b.url));
    assert_has(
        &reader.exits(3, &["cancel", &id]).err,
        &["the role `owner`"],
    );

    b.space.write("clash/inside", "");
    b.space.write("doc", "typed here");
    let outputs = "--need server --output clash --output doc --output tool"
        .split(' ')
        .collect::<Vec<_>>();
    b.space.ok(&[
        "wait",
        &a.space.add(
            "for file in clash doc tool; do echo '#!/bin/sh' > $file; done",
            &outputs,
        ),
    ]);
    until("the follower has the outputs", || {
        b.space.root.join("tool").exists()
    });
    assert!(
        std::process::Command::new(b.space.root.join("tool"))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(
        b.space.read(&format!(
            ".relevo/displaced/{:.12}/doc",
            blake3::hash(b"typed here").to_hex()
        )),
        "typed here"
    );

    signal(a.pid(), Signal::STOP);
    assert_eq!(reader.card(&id)["title"], "card");
    a.process.take().unwrap().end_by(Signal::KILL);
    b.space.ok(&["wait", &id]);
    assert_eq!(a.space.read("marks"), "1\n2\n");
    // With no server of its own, a command finds the leader through the database.
    a.space.ok(&["tokens", "revoke", "reader"]);
    reader.exits(3, &["board"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_stops_when_its_database_goes_back_in_time() {
    let primary = Postgres::start();
    let (space, earlier) = (Space::bare("a"), primary.copy());
    let settings = |ports: &[u16]| {
        let hosts: Vec<_> = ports
            .iter()
            .map(|port| format!("127.0.0.1:{port}"))
            .collect();
        space.write(
            "relevo.toml",
            format!(
                "store.url = 'postgres://relevo@{}/postgres'",
                hosts.join(",")
            ),
        );
    };
    settings(&[primary.port]);
    space.ok(&["add", "first"]);
    let behind = primary.copy();
    settings(&[earlier.port]);
    assert_has(&space.exits(5, &["board"]).err, &["holds no board"]);
    settings(&[primary.port, behind.port]);
    let mut server = space.serve();
    space.ok(&["add", "second"]);
    primary.kill();
    until("it gives up", || server.0.try_wait().unwrap().is_some());
    assert_eq!(server.0.wait().unwrap().code(), Some(5));
    assert_has(
        &space.exits(5, &["add", "third"]).err,
        &["ends at event 1, but once reached 2", "gone back in time"],
    );

    std::fs::remove_file(space.root.join(".relevo/head")).unwrap();
    let mut server = space.serve();
    space.ok(&["add", "third"]);
    behind
        .client()
        .batch_execute("DELETE FROM relevo_frames WHERE first > 1; UPDATE relevo_head SET seq = 1")
        .unwrap();
    until("it notices while it leads", || {
        server.0.try_wait().unwrap().is_some()
    });
    assert_eq!(server.0.wait().unwrap().code(), Some(5));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_board_moves_to_postgres_and_back_with_its_head_its_files_and_its_tokens() {
    let database = Postgres::start();
    let (space, other, store) = (
        Space::new(),
        Space::new(),
        format!("store.url = '{}'", database.url()),
    );
    space.add("echo one > out", &["--output", "out"]);
    space.ok(&["run"]);
    space.ok(&["add", "outside"]);
    space.ok(&["tokens", "create", "kept", "--role", "read"]);
    let (claim, head) = (
        space.json(&["claim", "--lease", "1h"]),
        space.json(&["verify"]),
    );
    space.write("relevo.toml", &store);
    assert_has(
        &space.exits(5, &["board"]).err,
        &["relevo store move postgres"],
    );
    assert_eq!(
        [
            space.json(&["store", "move", "postgres"]),
            space.json(&["verify"])
        ],
        [head.clone(), head]
    );
    other.write("relevo.toml", &store);
    assert_has(
        &other.exits(3, &["store", "move", "postgres"]).err,
        &["holds a board already"],
    );

    space.ok(&["complete", "--token", claim["token"].as_str().unwrap()]);
    space.add("echo two > out", &["--output", "out"]);
    space.ok(&["run"]);
    space.ok(&["backup", "../backup.tar"]);
    let (third, server) = (Space::bare("third"), space.serve());
    third.write("relevo.toml", &store);
    assert_has(
        &third.exits(3, &["store", "move", "redb"]).err,
        &["stop every server"],
    );
    server.end_by(Signal::TERM);
    let head = space.json(&["verify"]);
    assert_eq!(third.json(&["store", "move", "redb"]), head);
    assert_has(&space.exits(5, &["add", "late"]).err, &["moved out"]);
    third.write("relevo.toml", "# none");
    assert_eq!(third.json(&["verify"]), head);
    assert_eq!(
        [
            third.ok(&["cat", "out"]),
            third.ok(&["cat", "out", "--at", "4"])
        ],
        ["two", "one"]
    );
    assert_has(&third.ok(&["tokens"]), &["kept"]);
}
