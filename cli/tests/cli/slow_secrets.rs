//! A secret that is slow, hangs or cannot be read is still masked, and holds up only the work that
//! needs it.

use rustix::process::Signal;

use crate::support::{GATE, Process, Space, assert_has, assert_has_none, is_alive, until};

/// Defines a secret that comes once the file `go` exists.
fn gate_secret(space: &Space) {
    space.write("vault", "hunter2-hunter2\n");
    space.write(
        "relevo.toml",
        format!("secrets.KEY = {{ command = 'echo $$ > fetching; {GATE}; cat vault' }}"),
    );
}

#[test]
fn the_work_starts_before_the_secret_is_there_and_all_that_it_says_is_masked() {
    let space = Space::new();
    let id = space.add(
        "cat vault; touch go; relevo milestone \"$(cat vault)\"; exit 1",
        &["--max-attempts", "1"],
    );
    gate_secret(&space);
    space.exits(1, &["run"]);
    assert_has(&space.ok(&["logs", &id]), &["[redacted]"]);
    assert_has(&space.story(&id), &["milestone"]);

    let kept = space.ok(&["logs", &id]) + &space.ok(&["events", "--json"]);
    assert_has_none(&kept, &["hunter2"]);
}

#[test]
fn output_that_could_not_be_masked_is_not_kept() {
    let space = Space::new();
    let id = space.add("cat vault; echo > printed", &[]);
    gate_secret(&space);
    let engine = space.spawn(&["run"]);
    space.awaited("printed");
    engine.end_by(Signal::KILL);
    space.write("go", "");
    space.ok(&["run"]);
    let log = space.ok(&["logs", &id]);
    assert_has(&log, &["left out"]);
    assert_has_none(&log, &["hunter2"]);
}

#[test]
fn a_request_does_not_wait_for_a_command_that_hangs_and_does_not_leave_it_behind() {
    let space = Space::new();
    gate_secret(&space);
    space.add("true", &[]);
    let fetching = space.awaited("fetching").parse().unwrap();
    until("the secret's command has ended", || !is_alive(fetching));
}

#[test]
fn a_pipe_that_nobody_writes_to_holds_up_only_the_card_that_needs_it() {
    let space = Space::new();
    space.shell("mkfifo key");
    space.write("relevo.toml", "secrets.KEY = { file = 'key' }");
    let _server = space.serve();
    let needy = space.add("test $KEY = opensesame", &["--secret", "KEY"]);
    space.wait_until(&space.add("true", &[]), "done");
    assert_ne!(space.stands(&needy), "done");

    std::fs::write(space.root.join("key"), "opensesame").unwrap();
    space.wait_until(&needy, "done");
}

#[test]
fn a_check_never_runs_without_its_secret() {
    let space = Space::new();
    space.write("key", "opensesame");
    space.write("relevo.toml", "secrets.KEY = { file = 'key' }");
    let server = space.serve();
    let options = [
        "--secret",
        "KEY",
        "--max-attempts",
        "1",
        "--check",
        "echo \"[$KEY]\" >> checked",
    ];
    let id = space.add(&format!("echo > began; {GATE}"), &options);
    space.awaited("began");
    drop(server);
    std::fs::remove_file(space.root.join("key")).unwrap();
    space.write("go", "");
    let _server = Process::start(space.command(&["serve"]).stderr(space.create("said")));
    until("the server misses the secret", || {
        space.read("said").contains("KEY cannot be read")
    });
    space.write("key", "opensesame");
    space.wait_until(&id, "done");
    assert_eq!(space.read("checked"), "[opensesame]\n");
}
