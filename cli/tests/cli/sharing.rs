//! Several processes, one store.

use std::collections::BTreeSet;

use rustix::process::Signal;

use crate::support::{GATE, Process, Space, assert_has, json_lines};

#[test]
fn a_second_server_exits_and_names_the_first() {
    let space = Space::new();
    let first = space.serve();
    assert_has(
        &space.exits(3, &["serve"]).err,
        &[&format!("pid {}", first.pid())],
    );
    assert_eq!(
        json_lines(&space.read(".relevo/server.json"))[0]["pid"],
        first.pid()
    );
}

/// Runs fifty `add`s at once, and `meanwhile` beside them. Returns the ids that they printed.
fn add_fifty(space: &Space, meanwhile: impl FnOnce()) -> Vec<String> {
    std::thread::scope(|scope| {
        let adds: Vec<_> = (0..50)
            .map(|_| scope.spawn(|| space.ok(&["add", "job"])))
            .collect();
        meanwhile();
        adds.into_iter().map(|add| add.join().unwrap()).collect()
    })
}

#[test]
fn fifty_commands_at_once_all_succeed_with_the_server_down_starting_up_stopping_and_killed() {
    let space = Space::new();
    let mut ids = BTreeSet::new();
    ids.extend(add_fifty(&space, || {}));

    let mut started = None;
    ids.extend(add_fifty(&space, || started = Some(space.serve())));
    let server = started.unwrap();
    ids.extend(add_fifty(&space, || {}));
    ids.extend(add_fifty(&space, || {
        assert_eq!(server.end_by(Signal::TERM), Some(0));
    }));

    let server = space.serve();
    ids.extend(add_fifty(&space, || {
        server.end_by(Signal::KILL);
    }));
    assert_eq!(ids.len(), 250);
    assert_eq!(space.lines(&["list"]).len(), 250);
}

#[test]
fn run_follows_a_server_and_takes_over_if_it_goes() {
    let space = Space::new();
    let server = space.serve();
    space.add(&format!("echo > started; {GATE}"), &[]);
    space.add("exit 7", &["--after", "1"]);
    space.awaited("started");
    let mut run = Process::start(space.command(&["run"]).stderr(space.create("said")));
    assert!(space.awaited("said").starts_with("following"));

    server.end_by(Signal::TERM);
    space.write("go", "");
    assert_eq!(run.wait(), Some(1));
    assert_eq!(space.stands("2"), "failed exit_status");
}
