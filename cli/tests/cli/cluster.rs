//! Several servers on one PostgreSQL.

use std::collections::HashSet;
use std::process::Command;

use relevo_test_postgres::{Postgres, free_port};
use rustix::process::Signal;
use serde_json::Value;

use crate::graphs::{Workflow, largest_in};
use crate::machines::{Cable, TLS, elsewhere, make_certificate};
use crate::needs;
use crate::support::{GATE, Process, Space, assert_has, signal, succeed, text, until, words};

/// A server that keeps its workspace and its address when it is killed and started again.
struct Server {
    process: Option<Process>,
    space: Space,
    url: String,
}

impl Server {
    /// Starts a server on the board in these databases. The first to start leads.
    ///
    /// It has a flow that fires every minute, and leaves other work to workers.
    fn on(databases: &[&Postgres], name: &str, certificate: &Space) -> Self {
        let space = Space::bare(name);
        space.write("cert.pem", certificate.read("cert.pem"));
        space.write("key.pem", certificate.read("key.pem"));
        let store = url_of_all(databases) + "?sslrootcert=cert.pem";
        space.write("relevo.toml", format!("{TLS}\nstore.url = '{store}'"));
        space.write(
            "flows/tick.md",
            "---\nschedule: '* * * * *'\ncatch_up: all\nrun: 'true'\nneeds: server\n---\n",
        );
        let url = format!("https://127.0.0.1:{}", free_port());
        let mut server = Self {
            process: None,
            space,
            url,
        };
        server.start();
        server
    }

    fn start(&mut self) {
        let address = self.url.trim_start_matches("https://");
        let flags = ["--only-tagged", "--listen", address];
        self.process = Some(self.space.serve_with(&flags));
    }

    fn signal(&self, how: Signal) {
        signal(self.process.as_ref().unwrap().pid(), how);
    }

    fn kill(&mut self) {
        self.process.take().unwrap().end_by(Signal::KILL);
    }

    /// Whether it holds the lease in this database.
    fn leads(&self, database: &Postgres) -> bool {
        let query = "SELECT FROM relevo_head WHERE lease > now() AND leader = $1";
        let row = database.client().query_opt(query, &[&self.url]).unwrap();
        row.is_some()
    }
}

/// A URL that tries these databases in turn.
fn url_of_all(databases: &[&Postgres]) -> String {
    let address = |database: &&Postgres| format!("127.0.0.1:{}", database.port);
    let hosts: Vec<_> = databases.iter().map(address).collect();
    format!("postgres://relevo@{}/postgres", hosts.join(","))
}

/// A database that speaks TLS, and a folder with its certificate, which the servers use too.
fn database_with_tls() -> (Postgres, Space) {
    let certificate = Space::bare("certificate");
    make_certificate(&certificate);
    let database = Postgres::start();
    database.use_tls(
        &certificate.root.join("cert.pem"),
        &certificate.root.join("key.pem"),
    );
    (database, certificate)
}

/// Follows a workflow's progress as a client, and checks that no event it has seen is ever lost.
struct Witness<'a> {
    client: &'a Space,
    cards: usize,
    seen: Vec<Value>,
}

impl Witness<'_> {
    /// Waits until this many fifths of the cards are done, and then writes and reads once.
    fn wait_for_fifths(&mut self, fifths: usize) {
        let wanted = (self.cards * fifths / 5) as u64;
        until("the work goes on", || {
            self.client.json(&["board"])["counts"]["done"].as_u64() >= Some(wanted)
        });
        self.client.ok(&["note", "long", &format!("at {fifths}")]);
        let events = self.client.lines(&["events"]);
        assert!(
            events.starts_with(&self.seen),
            "an acknowledged event is lost"
        );
        self.seen = events;
    }

    /// There must be events of this kind, and no two with the same value in this field.
    #[track_caller]
    fn assert_once_for_each(&self, kind: &str, field: &str) {
        let mut values = HashSet::new();
        for event in self.seen.iter().filter(|event| event["kind"] == kind) {
            assert!(values.insert(event[field].to_string()), "twice: {event}");
        }
        assert!(!values.is_empty(), "there is no {kind}");
    }
}

/// Adds a card that only the worker with this tag can take, and returns once it waits at the gate
/// in that worker's folder. The tag is also its key.
fn start_waiting_card(client: &Space, tag: &str, machine: &Space) {
    let folder = machine.root.display();
    let run = format!("(cd {folder}; echo ran >> ran; {GATE}); echo 0 > $RELEVO_OUTPUT");
    let output = format!("out/{tag}");
    client.add(&run, &["--key", tag, "--need", tag, "--output", &output]);
    machine.awaited("ran");
}

/// The faults are a killed leader, a frozen one, a failover of the database and a worker cut off.
fn run_through_every_fault(workflow: &Workflow) {
    let (primary, certificate) = database_with_tls();
    let standby = primary.synchronous_standby();
    let mut a = Server::on(&[&primary, &standby], "a", &certificate);
    let b = Server::on(&[&primary, &standby], "b", &certificate);
    let urls = [a.url.clone(), b.url.clone()];
    let cables = [Cable::to(&a.url), Cable::to(&b.url)];
    let cable_urls = [cables[0].url.clone(), cables[1].url.clone()];
    let client = elsewhere(&b.space, "ana", "owner", &urls);
    let steady = elsewhere(&a.space, "w1", "work", &urls);
    let plain = elsewhere(&a.space, "w2", "work", &urls);
    let cut_off = elsewhere(&a.space, "w3", "work", &cable_urls);
    let _workers = [
        steady.spawn(&words("worker -j 3 --tag long")),
        plain.spawn(&words("worker -j 3")),
        cut_off.spawn(&words("worker -j 3 --tag cut --lease 30s")),
    ];

    // This attempt stays in flight through every fault.
    start_waiting_card(&client, "long", &steady);
    workflow.import_into(&client);
    let mut witness = Witness {
        client: &client,
        cards: workflow.cards,
        seen: Vec::new(),
    };

    witness.wait_for_fifths(1);
    assert!(a.leads(&primary));

    a.kill();
    until("the other leads", || b.leads(&primary));
    a.start();

    witness.wait_for_fifths(2);
    b.signal(Signal::STOP);
    until("the first leads again", || a.leads(&primary));
    b.signal(Signal::CONT);

    witness.wait_for_fifths(3);
    primary.kill();
    standby.set("synchronous_standby_names", "");
    standby.promote();

    witness.wait_for_fifths(4);
    start_waiting_card(&client, "cut", &cut_off);
    for cable in &cables {
        cable.cut();
    }
    client.wait_until("cut", "pending no_worker");
    for cable in &cables {
        cable.mend();
    }

    steady.write("go", "");
    cut_off.write("go", "");
    client.ok(&["wait", "long"]);
    client.ok(&["wait", "cut"]);
    until("all are done", || {
        let cards = client.lines(&["list"]);
        cards.iter().all(|card| card["state"] == "done")
    });
    witness.wait_for_fifths(5);

    witness.assert_once_for_each("completed", "card");
    witness.assert_once_for_each("schedule_fired", "planned");
    assert_eq!(steady.read("ran"), "ran\n");
    assert_eq!(cut_off.read("ran"), "ran\nran\n");

    for space in [&a.space, &b.space] {
        until("each server has every output", || {
            space.count_in("out") == workflow.cards + 2
        });
        assert_eq!(largest_in(space), workflow.largest);
        space.ok(&["verify"]);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_workflow_of_made_up_data_reaches_its_value_through_every_fault() {
    run_through_every_fault(&Workflow::lattice(6, 50));
}

#[test]
#[ignore = "needs PostgreSQL and RELEVO_TEST_DATA"]
fn a_workflow_of_real_data_reaches_its_value_through_every_fault() {
    run_through_every_fault(&Workflow::real()["montage.jsonl"]);
}

#[test]
#[ignore = "needs PostgreSQL and flock"]
fn a_follower_serves_reads_passes_writes_on_and_ends_no_attempt_twice() {
    needs::programs(&["flock"]);
    let (database, certificate) = database_with_tls();
    let mut leader = Server::on(&[&database], "a", &certificate);
    let follower = Server::on(&[&database], "b", &certificate);

    // Each attempt takes a lock that a twin could not get. The first stays until it is ended.
    let root = leader.space.root.display();
    let run = format!(
        "exec 9> {root}/lock; flock -n 9 || echo twin >> {root}/marks
        echo $RELEVO_ATTEMPT | tee -a {root}/marks
        [ $RELEVO_ATTEMPT != 1 ] || sleep 600"
    );
    let id = follower.space.add(&run, &["--need", "server"]);
    until("the follower shows the leader's log", || {
        follower.space.ok(&["logs", &id]) == "1"
    });

    // A write that is passed on keeps its author, and that author's rights.
    let created = follower.space.json(&["events", "--card", &id]);
    assert!(text(&created["actor"]).starts_with("user:"));

    let reader = elsewhere(
        &leader.space,
        "reader",
        "read",
        std::slice::from_ref(&follower.url),
    );
    assert_has(
        &reader.exits(3, &["cancel", &id]).err,
        &["the role `owner`"],
    );

    assert_outputs_are_copied(&leader.space, &follower.space);

    leader.signal(Signal::STOP);
    assert_eq!(reader.card(&id)["title"], "card");

    leader.kill();
    follower.space.ok(&["wait", &id]);
    assert_eq!(leader.space.read("marks"), "1\n2\n");

    // With no server of its own, a command finds the leader through the database.
    leader.space.ok(&["tokens", "revoke", "reader"]);
    reader.exits(3, &["board"]);
}

/// Outputs reach the follower although one cannot be written there, and a person's file is set
/// aside.
fn assert_outputs_are_copied(leader: &Space, follower: &Space) {
    follower.write("clash/inside", "");
    follower.write("doc", "typed here");
    let id = leader.add(
        "for file in clash doc tool; do echo '#!/bin/sh' > $file; done",
        &words("--need server --output clash --output doc --output tool"),
    );
    follower.ok(&["wait", &id]);

    let tool = follower.root.join("tool");
    until("the follower has the outputs", || tool.exists());
    succeed(&mut Command::new(tool));
    let hash = blake3::hash(b"typed here").to_hex();
    assert_eq!(
        follower.read(&format!(".relevo/displaced/{hash:.12}/doc")),
        "typed here"
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_server_stops_when_its_database_goes_back_in_time() {
    let primary = Postgres::start();
    let space = Space::bare("a");
    let earlier = primary.copy();
    let connect_to = |databases: &[&Postgres]| {
        let url = url_of_all(databases);
        space.write("relevo.toml", format!("store.url = '{url}'"));
    };
    connect_to(&[&primary]);
    space.ok(&["add", "first"]);
    let behind = primary.copy();

    // A copy from before there was a board.
    connect_to(&[&earlier]);
    assert_has(&space.exits(5, &["board"]).err, &["holds no board"]);

    // A failover to a copy that lacks the last event.
    connect_to(&[&primary, &behind]);
    let mut server = space.serve();
    space.ok(&["add", "second"]);
    primary.kill();
    until("it gives up", || server.has_ended());
    assert_eq!(server.wait(), Some(5));
    assert_has(
        &space.exits(5, &["add", "third"]).err,
        &["ends at event 1, but once reached 3", "gone back in time"],
    );

    // The owner accepts the loss. Then events vanish under the running server.
    std::fs::remove_file(space.root.join(".relevo/head")).unwrap();
    let mut server = space.serve();
    space.ok(&["add", "third"]);
    let go_back = "DELETE FROM relevo_frames WHERE first > 1; UPDATE relevo_head SET seq = 1";
    behind.client().batch_execute(go_back).unwrap();
    until("it notices while it leads", || server.has_ended());
    assert_eq!(server.wait(), Some(5));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_board_moves_to_postgres_and_back_with_its_head_its_files_and_its_tokens() {
    let database = Postgres::start();
    let space = Space::new();
    let other = Space::new();
    let store = format!("store.url = '{}'", database.url());
    space.add("echo one > out", &["--output", "out"]);
    space.ok(&["run"]);
    space.ok(&["add", "outside"]);
    space.ok(&["tokens", "create", "kept", "--role", "read"]);
    let claim = space.json(&["claim", "--lease", "1h"]);
    let head = space.json(&["verify"]);
    space.write("relevo.toml", &store);
    assert_has(
        &space.exits(5, &["board"]).err,
        &["relevo store move postgres"],
    );
    assert_eq!(space.json(&["store", "move", "postgres"]), head);
    assert_eq!(space.json(&["verify"]), head);

    other.write("relevo.toml", &store);
    assert_has(
        &other.exits(3, &["store", "move", "postgres"]).err,
        &["holds a board already"],
    );

    space.ok(&["complete", "--token", text(&claim["token"])]);
    space.add("echo two > out", &["--output", "out"]);
    space.ok(&["run"]);
    space.ok(&["backup", "../backup.tar"]);
    let third = Space::bare("third");
    let server = space.serve();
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
    assert_eq!(third.ok(&["cat", "out"]), "two");
    assert_eq!(third.ok(&["cat", "out", "--at", "4"]), "one");
    assert_has(&third.ok(&["tokens"]), &["kept"]);
}
