//! The engine dies, restarts, or cannot write.

use rustix::process::Signal;

use crate::support::{GATE, Space, assert_has, assert_has_none, is_alive, until};

/// Adds a card that notes its pid in `starts`, waits at the gate, and then reports and writes.
fn gated(space: &Space) -> String {
    let run = format!(
        "echo $$ >> starts; echo before; {GATE}
        relevo milestone 'still here'; echo after; echo result > out.md"
    );
    space.add(&run, &["--output", "out.md", "--check", "true"])
}

/// The card of [`gated`] must have run once, with nothing lost.
fn assert_kept(space: &Space, id: &str) {
    assert_eq!(space.story(id), "created claimed milestone completed");
    assert_eq!(space.read("starts").lines().count(), 1);
    assert_eq!(space.ok(&["logs", id]), "before\nafter");
}

#[test]
fn an_attempt_goes_on_through_a_restart_or_a_kill_of_the_server() {
    for how in [Signal::TERM, Signal::KILL] {
        let space = Space::new();
        let server = space.serve();
        let id = gated(&space);
        space.awaited("starts");
        server.end_by(how);
        let _server = space.serve();
        space.write("go", "");
        space.ok(&["wait", &id]);
        assert_kept(&space, &id);
    }
}

#[test]
fn a_result_reached_while_no_engine_ran_is_collected() {
    let space = Space::new();
    let id = gated(&space);
    let run = space.spawn(&["run"]);
    let worker = space.awaited("starts").parse().unwrap();
    run.end_by(Signal::KILL);
    space.write("go", "");
    until("the worker is gone", || !is_alive(worker));
    space.ok(&["run"]);
    assert_kept(&space, &id);
}

#[test]
fn a_cancel_reaches_a_worker_whose_engine_is_dead() {
    let space = Space::new();
    let id = gated(&space);
    let run = space.spawn(&["run"]);
    let worker = space.awaited("starts").parse().unwrap();
    run.end_by(Signal::KILL);
    space.ok(&["cancel", &id]);
    assert!(!is_alive(worker));
    assert_eq!(space.story(&id), "created claimed cancelled stopped");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_nothing_starts_nothing_unrecorded_and_work_resumes() {
    let space = Space::new();
    let mut server = space.serve();
    let run = format!("echo $$ > pid; {GATE}; echo result > out.md");
    let first = space.add(&run, &["--output", "out.md"]);
    let second = space.add("echo >> started", &["--after", &first]);
    let worker = space.awaited("pid").parse().unwrap();

    server.limit_file_size(Some(0));
    space.write("go", "");
    until("the worker is gone", || !is_alive(worker));
    for _ in 0..3 {
        assert_has(&space.exits(5, &["add", "refused"]).err, &["free space"]);
    }
    assert!(!server.has_ended());
    assert_eq!(space.read("started"), "");

    server.limit_file_size(None);
    until("the store works again", || {
        space.relevo(&["board"]).status == 0
    });
    space.ok(&["wait", &second]);
    assert_eq!(space.story(&first), "created claimed completed");
    assert_eq!(space.story(&second), "created claimed completed");
    assert_eq!(space.read("started"), "\n");
    assert_eq!(space.lines(&["list"]).len(), 2);
    space.ok(&["verify"]);

    // Whether the alert about the store reaches the log depends on when a round falls.
    let mut events = space.lines(&["events"]);
    events.retain(|event| event["key"] != "store");
    assert_eq!(events.remove(0)["kind"], "definitions_noticed");
    assert_eq!(events.len(), 6, "{events:?}");
}

#[test]
fn a_damaged_or_missing_store_is_refused_by_every_command_and_kept() {
    let space = Space::new();
    space.ok(&["add", "precious"]);
    let log = space.root.join(".relevo/events.redb");
    let cut = std::fs::read(&log).unwrap()[..5000].to_vec();
    std::fs::write(&log, &cut).unwrap();
    for command in [
        &["init"][..],
        &["list"],
        &["add", "x"],
        &["run"],
        &["serve"],
        &["rebuild"],
        &["verify"],
    ] {
        let ran = space.exits(5, command);
        assert_has(&ran.err, &["damaged", "events.redb"]);
        assert_has_none(&ran.err, &["panicked"]);
    }
    assert_eq!(std::fs::read(&log).unwrap(), cut);
}

#[test]
fn a_store_on_a_disk_that_is_gone_is_not_replaced_by_an_empty_one() {
    let space = Space::bare("vault");
    space.write("relevo.toml", "store.dir = '~/state'");
    space.ok(&["add", "precious"]);
    let state = space.root.join("../home/state");
    std::fs::rename(&state, state.with_extension("away")).unwrap();
    assert_has(&space.exits(5, &["list"]).err, &["is gone"]);

    std::fs::rename(state.with_extension("away"), &state).unwrap();
    space.write("relevo.toml", "# none");
    assert_has(&space.exits(5, &["list"]).err, &["but it is in"]);
}

#[test]
fn a_check_that_passed_before_a_crash_runs_again_on_what_is_there_now() {
    let space = Space::new();
    let check = format!("grep -q good out.md && echo $$ > checking && {GATE}");
    space.add(
        "echo good > out.md",
        &[
            "--output",
            "out.md",
            "--check",
            &check,
            "--max-attempts",
            "1",
        ],
    );
    let run = space.spawn(&["run"]);
    let checker = space.awaited("checking").parse().unwrap();
    run.end_by(Signal::KILL);
    space.write("go", "");
    until("the check has passed", || !is_alive(checker));
    space.write("out.md", "bad\n");
    assert_has(&space.exits(1, &["run"]).err, &["check_failed"]);
}
