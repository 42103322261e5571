//! Every different failure is told, and like ones are told once.

use serde_json::json;

use crate::support::{Space, assert_has, text, until, words};

/// A workspace whose channel appends each message to the file `told`.
fn with_channel() -> Space {
    let space = Space::new();
    let told = space.root.join("told");
    let channel = format!(
        "[channels.phone]\nkind = 'command'\ncommand = \"cat >> '{}'\"\n",
        told.display()
    );
    space.write("relevo.toml", channel);
    space
}

/// Adds a card that fails with this text, and waits for that.
fn fail(space: &Space, title: &str, text: &str) {
    let run = format!("echo {text} >&2; exit 1");
    let card = space.ok(&["add", title, "--max-attempts", "1", "--run", &run]);
    space.exits(1, &["wait", &card]);
}

/// The messages of the open alerts, one a line.
fn alerts(space: &Space) -> String {
    let open = space.lines(&["alerts"]);
    let messages: Vec<_> = open
        .iter()
        .map(|alert| text(&alert["reason"]["message"]))
        .collect();
    messages.join("\n")
}

/// How many alerts were raised for a channel to send.
fn messages_sent(space: &Space) -> usize {
    let raised = space.events("alert_raised");
    raised
        .iter()
        .filter(|event| event.get("channels").is_some())
        .count()
}

/// A word of its own for each number.
fn word(number: usize) -> String {
    number
        .to_string()
        .bytes()
        .map(|digit| char::from(digit + b'a' - b'0'))
        .collect()
}

#[test]
fn a_new_cause_is_told_under_the_open_key_and_more_of_an_old_one_is_not() {
    let space = with_channel();
    let _server = space.serve();
    for number in 0..8 {
        fail(
            &space,
            &format!("Resize {number}"),
            &format!("cannot read {}.jpg", word(number)),
        );
        assert_eq!(alerts(&space).lines().count(), 1);
    }
    assert_eq!(messages_sent(&space), 1);

    fail(&space, "Backup", "the disk is full");
    until("the backup is told", || {
        space.read("told").contains("disk is full")
    });
    assert_has(&alerts(&space), &["Backup", "Resize 0", "(7 more like it)"]);
    assert_eq!(messages_sent(&space), 2);

    space.ok(&["ack", "failed:command:exit_status"]);
    assert_eq!(space.health(), "ok");
}

#[test]
fn a_flood_of_different_failures_is_few_messages_and_buries_no_other_job() {
    let space = with_channel();
    let _server = space.serve();
    for number in 0..3 {
        fail(&space, "Sync", &word(number));
        alerts(&space);
    }
    fail(&space, "Backup", "the disk is full");
    for number in 3..30 {
        fail(&space, "Sync", &word(number));
        alerts(&space);
    }
    until("the backup is told", || {
        space.read("told").contains("disk is full")
    });
    assert_has(&alerts(&space), &["Backup", "16 more causes"]);
    assert!(messages_sent(&space) < 10);
}

#[test]
fn no_backlog_hides_a_question_a_stuck_card_or_a_pause() {
    let space = Space::new();
    space.write("relevo.toml", "alerts.unclaimed_after = '1ms'");
    let _server = space.serve();
    space.import(vec![json!({"title": "some day", "hold": true}); 2100]);
    let doomed = space.ok(&words("add doomed --hold --max-attempts 1 --run false"));
    space.import(vec![json!({"title": "later", "after": doomed}); 2100]);
    space.ok(&["release", &doomed]);
    space.exits(1, &["wait", &doomed]);
    let asking = space.add("relevo ask 'Which region?'", &[]);
    space.wait_until(&asking, "blocked question");
    space.ok(&["add", "Orphan", "--after", "1"]);
    space.ok(&["cancel", "1"]);
    space.ok(&["pause"]);
    space.ok(&["add", "Eager", "--run", "true"]);
    assert_has(
        &alerts(&space),
        &["Which region?", "(Orphan) is stuck", "(Eager) is held up"],
    );
}

#[test]
fn an_acknowledged_alert_counts_against_health_again_for_a_new_cause_even_without_a_channel() {
    let space = Space::new();
    let _server = space.serve();
    for input in ["a.md", "b.md"] {
        let card = space.add("true", &["--input", input]);
        space.wait_until(&card, "blocked input_missing");
        assert_eq!(space.health(), "degraded input_missing");
        space.ok(&["ack"]);
        assert_eq!(space.health(), "ok");
    }
}

#[test]
fn another_fault_in_a_broken_flow_is_told_despite_an_acknowledgement() {
    let space = with_channel();
    let _server = space.serve();
    space.write("flows/f.md", "---\nrun: 'true'\ncolour: red\n---\n");
    until("the first is told", || {
        space.read("told").contains("colour")
    });
    space.ok(&["ack"]);
    space.write("flows/f.md", "---\nrun: 'true'\ntimeout: soonish\n---\n");
    until("the second is told", || {
        space.read("told").contains("soonish")
    });
}
