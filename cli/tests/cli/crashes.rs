//! The engine dies, restarts, or cannot write.

use rustix::process::Signal;

use crate::support::*;

fn gated(space: &Space) -> String {
    let run = format!(
        "echo $$ >> starts; echo before; {GATE}; relevo milestone 'still here'; echo after; echo result > out.md"
    );
    space.add(&run, &["--output", "out.md", "--check", "true"])
}

fn assert_kept(space: &Space, id: &str) {
    assert_eq!(space.story(id), "created claimed milestone completed");
    assert_eq!(
        (
            space.read("starts").lines().count(),
            space.ok(&["logs", id]).as_str()
        ),
        (1, "before\nafter")
    );
}

#[test]
fn an_attempt_goes_on_through_a_restart_or_a_kill_of_the_server() {
    for how in [Signal::TERM, Signal::KILL] {
        let space = Space::new();
        let (server, id) = (space.serve(), gated(&space));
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
    let (id, run) = (gated(&space), space.spawn(&["run"]));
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
    let (id, run) = (gated(&space), space.spawn(&["run"]));
    let worker = space.awaited("starts").parse().unwrap();
    run.end_by(Signal::KILL);
    space.ok(&["cancel", &id]);
    assert_eq!(
        (is_alive(worker), space.story(&id).as_str()),
        (false, "created claimed cancelled stopped")
    );
}

/// A file size limit of zero makes every write of the server fail, as a full disk does, and needs no privileges.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_nothing_starts_nothing_unrecorded_and_work_resumes() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let space = Space::new();
    let mut server = space.serve();
    let limit = |pid, current| {
        prlimit(
            Pid::from_raw(pid as i32),
            Resource::Fsize,
            Rlimit {
                current,
                maximum: None,
            },
        )
        .unwrap()
    };
    let first = space.add(
        &format!("echo $$ > pid; {GATE}; echo result > out.md"),
        &["--output", "out.md"],
    );
    let second = space.add("echo >> started", &["--after", &first]);
    let worker = space.awaited("pid").parse().unwrap();
    limit(server.0.id(), Some(0));
    space.write("go", "");
    until("the worker is gone", || !is_alive(worker));
    (0..3).for_each(|_| {
        assert!(
            space
                .exits(5, &["add", "refused"])
                .err
                .contains("free space")
        )
    });
    assert_eq!(
        (server.0.try_wait().unwrap(), space.read("started").as_str()),
        (None, "")
    );
    limit(server.0.id(), None);
    until("the store works again", || {
        space.relevo(&["board"]).status == 0
    });
    space.ok(&["wait", &second]);
    assert_eq!(
        [
            space.story(&first),
            space.story(&second),
            space.read("started")
        ],
        [
            "created claimed completed",
            "created claimed completed",
            "\n"
        ]
    );
    assert_eq!(
        (
            space.lines(&["list"]).len(),
            &space.json(&["verify"])["events"]
        ),
        (2, &6.into())
    );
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
        assert!(
            ran.err.contains("damaged")
                && ran.err.contains("events.redb")
                && !ran.err.contains("panicked"),
            "{}",
            ran.err
        );
    }
    assert!(std::fs::read(&log).unwrap() == cut);
}

#[test]
fn a_store_on_a_disk_that_is_gone_is_not_replaced_by_an_empty_one() {
    let space = Space::bare("vault");
    space.write("relevo.toml", "store.dir = '~/state'");
    space.ok(&["add", "precious"]);
    let state = space.root.join("../home/state");
    std::fs::rename(&state, state.with_extension("away")).unwrap();
    assert!(space.exits(5, &["list"]).err.contains("is gone"));
    std::fs::rename(state.with_extension("away"), &state).unwrap();
    space.write("relevo.toml", "# none");
    assert!(space.exits(5, &["list"]).err.contains("but it is in"));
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
    assert!(space.exits(1, &["run"]).err.contains("check_failed"));
}
