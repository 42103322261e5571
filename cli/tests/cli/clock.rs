//! The real binary under a wall clock that libfaketime puts years ahead, and then right again.

use std::fs;

use relevo_core::{Span, Time};

use crate::support::{Space, until};

const YEARS: i64 = 1000 * 86_400;

/// A workspace whose commands read the clock through libfaketime.
fn with_own_clock() -> Space {
    let library = fs::read_dir("/usr/lib")
        .unwrap()
        .map(|folder| folder.unwrap().path().join("faketime/libfaketimeMT.so.1"))
        .find(|library| library.exists())
        .expect("libfaketime is not installed; fixtures/setup.sh installs it");
    let mut space = Space::new();
    put_ahead(&space, 0);
    let offset_file = space.root.join(".clock");
    space.set_var("LD_PRELOAD", library.to_str().unwrap());
    space.set_var("FAKETIME_TIMESTAMP_FILE", offset_file.to_str().unwrap());
    space.set_var("FAKETIME_NO_CACHE", "1");
    space.set_var("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    space.set_var("FAKETIME_DISABLE_SHM", "1");
    space.set_var("NO_FAKE_STAT", "1");
    space
}

/// Sets the clock this far ahead of the true time, also for the processes that are running.
fn put_ahead(space: &Space, seconds: i64) {
    space.write(".clock", format!("{seconds:+}\n"));
}

/// The time that a waiting card's reason names.
fn waits_until(space: &Space, card: &str) -> Time {
    let message = space.message(card);
    message
        .split([' ', ','])
        .find_map(|word| word.parse().ok())
        .unwrap()
}

#[test]
#[ignore = "needs libfaketime"]
fn a_server_times_delays_and_schedules_again_when_the_clock_comes_back() {
    let space = with_own_clock();
    space.write(
        "flows/monthly.md",
        "---\nschedule: 0 8 1 * *\noverlap: allow\nrun: echo >> ran\n---\n",
    );
    let _server = space.serve();
    let count = |kind| space.events(kind).len();
    until("the flow is noticed", || count("flow_noticed") == 1);
    put_ahead(&space, YEARS);
    until("the false clock has passed over the schedule", || {
        count("schedule_skipped") > 30
    });
    let counted = space.add("true", &["--at", "2h"]);
    let by_hour = space.add("true", &["--at", "tomorrow 08:00"]);
    let dated = space.add("true", &["--at", "2200-01-01"]);
    let flaky = space.ok(&["add", "flaky", "--backoff", "1h", "--run", "false"]);
    space.wait_until(&flaky, "pending backoff");

    put_ahead(&space, 0);
    space.ok(&["edit", &counted, "--priority", "1"]);
    let within = |hours: u64| Time::now()..Time::now() + Span::from_secs(hours * 3600);
    assert!(within(2).contains(&waits_until(&space, &counted)));
    assert!(within(1).contains(&waits_until(&space, &flaky)));
    assert!(within(48).contains(&waits_until(&space, &by_hour)));
    assert!(space.message(&by_hour).ends_with("T08:00:00.000Z"));
    assert!(space.message(&dated).ends_with("2200-01-01T00:00:00.000Z"));
    assert_eq!(
        space.lines(&["list", "--at", "now"]).len(),
        space.lines(&["list"]).len()
    );

    let firings = || count("schedule_fired") + count("schedule_skipped");
    let before = firings();
    put_ahead(&space, 32 * 86_400);
    until("the next true firing is dealt with", || firings() > before);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_false_clock_makes_gc_remove_nothing_that_is_young() {
    let space = with_own_clock();
    let server = space.serve();
    let card = space.add("echo precious", &[]);
    space.ok(&["wait", &card]);
    space.ok(&["gc"]);
    put_ahead(&space, 200 * 86_400);
    assert_eq!(space.json(&["gc"])["logs"], 0);

    drop(server);
    put_ahead(&space, YEARS);
    assert_eq!(space.json(&["gc"])["logs"], 0);
    assert_eq!(space.ok(&["logs", &card]), "precious");

    space.ok(&["add", "a sign that the clock has lasted"]);
    put_ahead(&space, YEARS + 2 * 86_400);
    assert_eq!(space.json(&["gc"])["logs"], 1);
}

#[test]
#[ignore = "needs libfaketime"]
fn a_reserve_harness_that_has_lain_unused_for_a_week_is_probed() {
    let space = with_own_clock();
    let harnesses =
        "harnesses.main.command = 'relevo complete'\nharnesses.reserve.command = 'exit 77'";
    space.write(
        "relevo.toml",
        format!("round = '100ms'\nharness = ['main', 'reserve']\n{harnesses}"),
    );
    space.write("agents/a.md", "---\n---\nWork.");
    space.ok(&["add", "t", "--agent", "a"]);
    space.ok(&["run"]);

    put_ahead(&space, 6 * 86_400);
    let server = space.serve();
    space.rounds(3);
    assert!(space.events("probed").is_empty());
    drop(server);

    put_ahead(&space, 8 * 86_400);
    let _server = space.serve();
    until("the reserve is found dead", || {
        space.relevo(&["health"]).out.contains("`reserve` is down")
    });
    assert_eq!(space.events("probed").len(), 1);
}
