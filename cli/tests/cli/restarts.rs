//! Upgrades, reboots and sleep.

use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::support::{GATE, Space, signal, succeed, until};

#[test]
fn replacing_the_binary_and_restarting_loses_no_running_attempt() {
    let mut space = Space::new();
    let built = space.program.clone();
    let installed = space.root.join("../home/relevo");
    // `cp` makes the copy. If this process had it open for writing while another test forked, it
    // could not be run.
    let install = || {
        let script = r#"cp "$0" "$1.new" && mv "$1.new" "$1""#;
        succeed(
            Command::new("sh")
                .args(["-c", script])
                .args([&built, &installed]),
        );
    };
    install();
    space.program = installed.clone();
    let server = space.serve();
    let long = space.add(
        &format!("echo >> starts; {GATE}; relevo milestone upgraded"),
        &[],
    );
    space.awaited("starts");
    install();
    space.ok(&[
        "wait",
        &space.add("relevo heartbeat", &["--max-attempts", "1"]),
    ]);
    server.end_by(Signal::TERM);
    let _server = space.serve();
    space.write("go", "");
    space.ok(&["wait", &long]);
    assert_eq!(space.story(&long), "created claimed milestone completed");
    assert_eq!(space.read("starts"), "\n");
}

#[test]
fn after_a_reboot_attempts_are_rescued_at_once_and_for_free() {
    let space = Space::new();
    let server = space.serve();
    space.add(
        "[ $RELEVO_ATTEMPT = 2 ] || { echo $PPID $$ > pids; exec sleep 300; }",
        &["--max-attempts", "1"],
    );
    let pids = space.awaited("pids");
    server.end_by(Signal::KILL);
    for pid in pids.split(' ') {
        signal(pid.parse().unwrap(), Signal::KILL);
    }
    // The attempt now looks as if it began in an earlier boot.
    let plan = ".relevo/attempts/1.1/plan.json";
    space.write(
        plan,
        space
            .read(plan)
            .replace(r#""boot":""#, r#""boot":"an earlier "#),
    );
    space.ok(&["run"]);
    assert_eq!(
        space.story("1"),
        "created claimed rescued claimed completed"
    );
    assert_eq!(space.card("1")["failures"], 0);
}

#[test]
fn server_and_workers_frozen_past_every_limit_resume_with_no_twin_and_no_attempt_spent() {
    const LIMIT: Duration = Duration::from_secs(6);
    let space = Space::new();
    let server = space.serve();
    space.add(
        &format!("echo $PPID $$ >> pids; {GATE}"),
        &["--timeout", "6s", "--silence", "6s"],
    );
    space.ok(&["add", "outside"]);
    let mut frozen: Vec<u32> = space
        .awaited("pids")
        .split(' ')
        .map(|pid| pid.parse().unwrap())
        .collect();
    let token = space.claim(&["--lease", "6s"]);
    frozen.push(server.pid());
    for &pid in &frozen {
        signal(pid, Signal::STOP);
    }
    let since = Instant::now();
    until("the limits have passed", || {
        since.elapsed() > LIMIT + Duration::from_secs(1)
    });
    for &pid in &frozen {
        signal(pid, Signal::CONT);
    }
    assert_eq!(space.stands("1"), "running running");
    assert_eq!(space.stands("2"), "running running");

    space.write("go", "");
    space.ok(&["complete", "--token", &token]);
    space.ok(&["wait", "1"]);
    assert_eq!(space.story("1"), "created claimed completed");
    assert_eq!(space.story("2"), "created claimed completed");
    assert_eq!(space.read("pids").lines().count(), 1);
    assert_eq!(space.health(), "ok");
}
