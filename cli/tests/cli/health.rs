use relevo_core::{Actor, CardSpec, ClaimRequest, Engine};
use rustix::process::Signal;

use crate::inbox::*;
use crate::support::*;

#[test]
fn the_canary_is_refreshed_and_pinged_only_while_the_machinery_works() {
    let (space, inbox, watcher) = (Space::new(), Inbox::new(), Inbox::new());
    let good = inbox.settings(&format!(
        "canary_url = '{}/ping'\nalerts.remind = '1s'",
        watcher.url
    ));
    space.write("relevo.toml", &good);
    let _server = space.serve();
    until("it is pinged", || watcher.all().len() >= 2);
    space.write("relevo.toml", "nonsense");
    until("a reminder has come", || inbox.alerts().len() >= 2);
    let cold = (space.read(".relevo/canary"), watcher.all().len());
    let told = inbox.alerts().len();
    until("another has come", || inbox.alerts().len() > told);
    assert_eq!((space.read(".relevo/canary"), watcher.all().len()), cold);
    space.write("relevo.toml", &good);
    space.rounds(1);
    watcher.answer(|_| reply(404, "no such check"));
    until("that is noticed", || {
        space.health() == "degraded canary_cold"
    });
}

#[test]
fn a_live_server_that_cannot_start_attempts_lets_the_canary_go_cold() {
    let (space, inbox) = (Space::new(), Inbox::new());
    space.write("relevo.toml", inbox.settings("alerts.remind = '1s'"));
    let _server = space.serve();
    space.write(".relevo/attempts", "a file where the folder should be");
    space.add("true", &[]);
    inbox.expect(&["alert_raised dispatch_failing"]);
    let cold = space.read(".relevo/canary");
    until("a reminder has come", || inbox.alerts().len() >= 2);
    assert_eq!(
        (space.read(".relevo/canary"), space.health().as_str()),
        (cold, "degraded dispatch_failing")
    );
    std::fs::remove_file(space.root.join(".relevo/attempts")).unwrap();
    space.ok(&["wait", "1"]);
    space.rounds(1);
}

#[cfg(target_os = "linux")]
#[test]
fn a_store_that_takes_no_writes_is_reported_although_the_log_cannot_say_so() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let (space, inbox) = (Space::new(), Inbox::new());
    space.write("relevo.toml", inbox.settings(""));
    let server = space.serve();
    let limit = |current| {
        prlimit(
            Pid::from_raw(server.0.id() as i32),
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap()
    };
    limit(Some(0));
    inbox.expect(&["alert_raised store_failing"]);
    assert_eq!(space.health(), "down store_failing");
    limit(None);
    inbox.expect(&["alert_raised store_failing", "alert_cleared store_failing"]);
    assert_eq!(space.health(), "ok");
}

#[test]
fn health_answers_when_the_server_is_dead_or_frozen_and_notifies_once() {
    let (space, inbox) = (Space::new(), Inbox::new());
    space.write("relevo.toml", inbox.settings(""));
    space.serve().end_by(Signal::KILL);
    assert_eq!(space.health(), "down no_server");
    (0..2).for_each(|_| drop(space.exits(2, &["health", "--notify"])));
    let server = space.serve();
    (0..2).for_each(|_| drop(space.exits(0, &["health", "--notify"])));
    signal(server.0.id(), Signal::STOP);
    assert!(
        space
            .exits(2, &["health", "--notify"])
            .out
            .contains(&format!(
                "server_frozen: `relevo serve` (pid {})",
                server.0.id()
            ))
    );
    let titles: Vec<_> = inbox
        .all()
        .iter()
        .map(|received| received.json()["title"].clone())
        .collect();
    assert_eq!(
        titles,
        [
            "Relevo is down in vault",
            "Relevo is back in vault",
            "Relevo is down in vault"
        ]
    );
}

/// Cost is counted in bytes read from the store, which does not depend on the machine's speed.
#[cfg(target_os = "linux")]
#[test]
fn an_idle_board_with_a_million_old_events_writes_none_and_reads_none_of_them() {
    let (space, actor) = (Space::new(), Actor::worker("w"));
    let engine = Engine::open(space.root.join(".relevo")).unwrap();
    let mut request = ClaimRequest::default();
    request.count = 10_000;
    while engine.log().head().unwrap().seq() < 1_000_000 {
        engine
            .add_all(&actor, vec![CardSpec::titled("old"); request.count])
            .unwrap();
        engine
            .complete_all(
                engine
                    .claim(&actor, request.clone())
                    .unwrap()
                    .iter()
                    .map(|claim| &claim.token),
            )
            .unwrap();
    }
    drop(engine);
    space.write("relevo.toml", "round = '100ms'");
    let (server, seq) = (space.serve(), space.json(&["board"])["seq"].clone());
    space.rounds(30);
    assert_eq!(
        (
            space.lines(&["list", "--state", "pending"]).len(),
            &space.json(&["board"])["seq"],
            space.health().as_str()
        ),
        (0, &seq, "ok")
    );
    let counters = std::fs::read_to_string(format!("/proc/{}/io", server.0.id())).unwrap();
    let read: u64 = counters
        .lines()
        .find_map(|line| line.strip_prefix("rchar: "))
        .unwrap()
        .parse()
        .unwrap();
    assert!(
        read < space
            .root
            .join(".relevo/events.redb")
            .metadata()
            .unwrap()
            .len()
            / 20,
        "it read {read} bytes"
    );
}

#[test]
fn a_log_deleted_under_a_live_server_is_noticed_and_nothing_more_is_accepted() {
    let (space, inbox) = (Space::new(), Inbox::new());
    space.write("relevo.toml", inbox.settings(""));
    let _server = space.serve();
    std::fs::remove_file(space.root.join(".relevo/events.redb")).unwrap();
    space.exits(5, &["add", "lost"]);
    inbox.expect(&["alert_raised store_failing"]);
    assert_eq!(space.health(), "down store_failing");
}
