//! `relevo health` and the canary tell the truth, also when the server or its store is broken.

use rustix::process::Signal;
use serde_json::json;

use crate::inbox::{Inbox, Received, reply};
use crate::support::{Space, assert_has, column, signal, until};

#[test]
fn the_canary_is_refreshed_and_pinged_only_while_the_machinery_works() {
    let space = Space::new();
    let inbox = Inbox::new();
    let watcher = Inbox::new();
    let good = inbox.settings(&format!(
        "canary_url = '{}/ping'\nalerts.remind = '1s'",
        watcher.url
    ));
    space.write("relevo.toml", &good);
    let _server = space.serve();
    until("it is pinged", || watcher.all().len() >= 2);

    // Two reminders show that rounds still pass while the canary stays as it is.
    space.write("relevo.toml", "nonsense");
    until("a reminder has come", || inbox.alerts().len() >= 2);
    let cold_canary = space.read(".relevo/canary");
    let pings = watcher.all().len();
    let told = inbox.alerts().len();
    until("another has come", || inbox.alerts().len() > told);
    assert_eq!(space.read(".relevo/canary"), cold_canary);
    assert_eq!(watcher.all().len(), pings);

    space.write("relevo.toml", &good);
    space.rounds(1);
    watcher.answer(|_| reply(404, "no such check"));
    until("that is noticed", || {
        space.health() == "degraded canary_cold"
    });
}

#[test]
fn a_live_server_that_cannot_start_attempts_lets_the_canary_go_cold() {
    let space = Space::new();
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings("alerts.remind = '1s'"));
    let _server = space.serve();
    space.write(".relevo/attempts", "a file where the folder should be");
    space.add("true", &[]);
    inbox.expect(&["alert_raised dispatch_failing"]);

    let cold = space.read(".relevo/canary");
    until("a reminder has come", || inbox.alerts().len() >= 2);
    assert_eq!(space.read(".relevo/canary"), cold);
    assert_eq!(space.health(), "degraded dispatch_failing");

    std::fs::remove_file(space.root.join(".relevo/attempts")).unwrap();
    space.ok(&["wait", "1"]);
    space.rounds(1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_store_that_takes_no_writes_is_reported_although_the_log_cannot_say_so() {
    let space = Space::new();
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings(""));
    let server = space.serve();

    server.limit_file_size(Some(0));
    inbox.expect(&["alert_raised store_failing"]);
    assert_eq!(space.health(), "down store_failing");

    server.limit_file_size(None);
    inbox.expect(&["alert_raised store_failing", "alert_cleared store_failing"]);
    assert_eq!(space.health(), "ok");
}

#[test]
fn health_answers_when_the_server_is_dead_or_frozen_and_notifies_once() {
    let space = Space::new();
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings(""));
    space.serve().end_by(Signal::KILL);
    assert_eq!(space.health(), "down no_server");

    for _ in 0..2 {
        space.exits(2, &["health", "--notify"]);
    }
    let server = space.serve();
    for _ in 0..2 {
        space.exits(0, &["health", "--notify"]);
    }
    signal(server.pid(), Signal::STOP);
    let frozen = format!("server_frozen: `relevo serve` (pid {})", server.pid());
    assert_has(&space.exits(2, &["health", "--notify"]).out, &[&frozen]);

    let messages: Vec<_> = inbox.all().iter().map(Received::json).collect();
    assert_eq!(
        column(&messages, "title"),
        json!([
            "Relevo is down in vault",
            "Relevo is back in vault",
            "Relevo is down in vault"
        ])
    );
}

/// Cost is counted in bytes read from the store, which does not depend on the machine's speed.
#[cfg(target_os = "linux")]
#[test]
fn an_idle_board_with_a_million_old_events_writes_none_and_reads_none_of_them() {
    use relevo_core::{Actor, CardSpec, ClaimRequest, Engine};

    let space = Space::new();
    let engine = Engine::open(space.root.join(".relevo")).unwrap();
    let actor = Actor::worker("w");
    let mut request = ClaimRequest::default();
    request.count = 10_000;
    while engine.log().head().unwrap().seq() < 1_000_000 {
        let cards = vec![CardSpec::titled("old"); request.count];
        engine.add_all(&actor, cards).unwrap();
        let claims = engine.claim(&actor, request.clone()).unwrap();
        let tokens = claims.iter().map(|claim| &claim.token);
        engine.complete_all(tokens).unwrap();
    }
    drop(engine);
    // The index of the past reads each event once, and this question has it do that now.
    space.ok(&["events", "--file", "a.md"]);

    space.write("relevo.toml", "round = '100ms'");
    let server = space.serve();
    let last_event = space.json(&["board"])["seq"].clone();
    space.rounds(30);
    assert_eq!(space.lines(&["list", "--state", "pending"]).len(), 0);
    assert_eq!(space.json(&["board"])["seq"], last_event);
    assert_eq!(space.health(), "ok");

    let counters = space.read(&format!("/proc/{}/io", server.pid()));
    let read = counters
        .lines()
        .find_map(|line| line.strip_prefix("rchar: "));
    let read: u64 = read.unwrap().parse().unwrap();
    let log = space.root.join(".relevo/events.redb").metadata().unwrap();
    assert!(read < log.len() / 20, "it read {read} bytes");
}

#[test]
fn a_log_deleted_under_a_live_server_is_noticed_and_nothing_more_is_accepted() {
    let space = Space::new();
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings(""));
    let _server = space.serve();
    std::fs::remove_file(space.root.join(".relevo/events.redb")).unwrap();
    space.exits(5, &["add", "lost"]);
    inbox.expect(&["alert_raised store_failing"]);
    assert_eq!(space.health(), "down store_failing");
}
