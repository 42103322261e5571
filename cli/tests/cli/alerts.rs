//! When an alert is raised, repeated, acknowledged and cleared.

use crate::inbox::Inbox;
use crate::support::{Process, Space, assert_has, text, until};

/// A served workspace with these settings, whose alerts go to the inbox.
fn watched(more: &str) -> (Space, Inbox, Process) {
    let space = Space::new();
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings(more));
    let server = space.serve();
    (space, inbox, server)
}

#[test]
fn many_cards_failing_alike_are_one_alert_with_a_message_when_it_clears() {
    let (space, inbox, _server) = watched("");
    let ids: Vec<_> = (0..5)
        .map(|_| space.add("test -e fixed", &["--max-attempts", "1"]))
        .collect();
    space.add("true", &["--after", "5", "--hold"]);
    for id in &ids {
        space.exits(1, &["wait", id]);
    }
    assert!(text(&space.json(&["alerts"])["reason"]["message"]).ends_with("(4 more like it)"));
    assert_eq!(space.health(), "degraded card_failed");

    space.rounds(2);
    space.write("fixed", "");
    for id in &ids {
        space.ok(&["retry", id]);
    }
    inbox.expect(&["alert_raised card_failed", "alert_cleared card_failed"]);
    assert_eq!(space.health(), "ok");
}

#[test]
fn acknowledging_a_failure_ends_its_alert_and_the_next_failure_raises_a_new_one() {
    let (space, inbox, _server) = watched("");
    for raised in 1..=2 {
        space.add("false", &["--max-attempts", "1"]);
        inbox.expect(&vec!["alert_raised card_failed"; raised]);
        space.exits(2, &["ack", "failed:nothing"]);
        space.ok(&["ack"]);
        assert_eq!(space.lines(&["alerts"]).len(), 0);
        assert_eq!(space.health(), "ok");
    }
}

#[test]
fn a_question_is_repeated_until_it_is_acknowledged() {
    let (space, inbox, _server) = watched("alerts.remind = '1s'");
    space.add("[ $RELEVO_ATTEMPT = 2 ] || relevo ask 'which colour?'", &[]);
    until("a reminder has come", || inbox.alerts().len() >= 2);
    assert_eq!(
        inbox.alerts()[..2],
        ["alert_raised question", "alert_reminded question"]
    );
    assert_has(
        text(&inbox.accepted()[0].json()["text"]),
        &["which colour?\nNext: relevo answer 1"],
    );

    space.ok(&["ack", text(&space.json(&["alerts"])["key"])]);
    let reminders = space.events("alert_reminded").len();
    space.rounds(25);
    assert_eq!(space.events("alert_reminded").len(), reminders);

    space.ok(&["answer", "1", "red"]);
    until("it has cleared", || {
        inbox.alerts().last().unwrap() == "alert_cleared question"
    });
}

#[test]
fn stuck_cards_and_unclaimed_cards_each_raise_one() {
    let (space, inbox, _server) = watched("alerts.unclaimed_after = '300ms'");
    space.ok(&["add", "first"]);
    for _ in 0..3 {
        space.add("true", &["--after", "1"]);
    }
    inbox.expect(&["alert_raised unclaimed"]);

    space.ok(&["cancel", "1"]);
    inbox.expect(&[
        "alert_raised unclaimed",
        "alert_cleared unclaimed",
        "alert_raised dependency_failed",
    ]);
}

#[test]
fn work_that_keeps_needing_a_retry_raises_one_although_every_card_is_done() {
    let (space, inbox, _server) = watched("");
    for run in [
        "[ $RELEVO_ATTEMPT = 2 ]",
        "[ $RELEVO_ATTEMPT = 2 ] || kill -KILL $$",
        "[ $RELEVO_ATTEMPT = 2 ]",
    ] {
        assert_eq!(space.health(), "ok");
        space.ok(&["wait", &space.add(run, &[])]);
    }
    inbox.expect(&["alert_raised flaky"]);

    for _ in 0..9 {
        space.add("true", &[]);
    }
    inbox.expect(&["alert_raised flaky", "alert_cleared flaky"]);
}

#[test]
fn low_disk_raises_one() {
    let (space, inbox, _server) = watched("alerts.low_disk_mib = 1_000_000_000_000");
    inbox.expect(&["alert_raised low_disk"]);

    space.write("relevo.toml", inbox.settings("alerts.low_disk_mib = 1"));
    inbox.expect(&["alert_raised low_disk", "alert_cleared low_disk"]);
}

#[test]
fn broken_settings_leave_the_last_good_ones_in_force_even_across_a_restart() {
    let space = Space::new();
    let inbox = Inbox::new();
    let good = &format!(
        "channels.hook = {{ kind = 'webhook', url = '{}' }}
hooks.before_close = 'echo >> hooked'\n",
        inbox.url
    );
    space.write("relevo.toml", good);
    let server = space.serve();
    space.write("relevo.toml", format!("{good}concurrency = lots\n"));
    inbox.expect(&["alert_raised settings_broken"]);
    assert_has(&inbox.accepted()[0].body, &["relevo.toml:3"]);

    until("it is recorded", || space.events("delivered").len() == 1);
    drop(server);
    let _server = space.serve();
    space.ok(&["wait", &space.add("true", &[])]);
    assert_eq!(space.read("hooked"), "\n");
    assert_eq!(space.health(), "degraded settings_broken");

    space.exits(1, &["wait", &space.add("false", &[])]);
    inbox.expect(&["alert_raised settings_broken", "alert_raised card_failed"]);

    std::fs::remove_file(space.root.join("relevo.toml")).unwrap();
    assert_eq!(space.health(), "degraded card_failed settings_broken");

    space.write("relevo.toml", good);
    inbox.expect(&[
        "alert_raised settings_broken",
        "alert_raised card_failed",
        // The missing file is another cause than the wrong line.
        "alert_raised settings_broken",
        "alert_cleared settings_broken",
    ]);
}

#[test]
fn a_run_sends_its_alerts_before_it_exits() {
    let space = Space::new();
    let inbox = Inbox::new();
    space.write("relevo.toml", inbox.settings(""));
    space.add("false", &[]);
    space.exits(1, &["run"]);
    assert_eq!(inbox.alerts(), ["alert_raised card_failed"]);
}

#[test]
fn a_card_that_joins_an_acknowledged_alert_is_news() {
    let (space, inbox, _server) = watched("");
    for raised in 1..=2 {
        space.add("true", &["--review", "human"]);
        inbox.expect(&vec!["alert_raised review"; raised]);
        space.ok(&["ack"]);
    }
}

#[test]
fn a_forgotten_pause_and_a_server_that_keeps_dying_each_raise_one() {
    let (space, inbox, mut server) = watched("alerts.unclaimed_after = '300ms'");
    space.ok(&["pause"]);
    space.add("true", &[]);
    until("it is recorded", || space.events("delivered").len() == 1);
    for _ in 0..3 {
        drop(server);
        server = space.serve();
    }
    inbox.expect(&["alert_raised paused", "alert_raised server_crashing"]);
}
