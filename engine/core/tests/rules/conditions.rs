//! Alerts, outages, workers and triggers. Each is recorded only when it says something new.

use relevo_core::internal::{Command, RUN_PLACEHOLDER};
use relevo_core::{CardId, Span, Time};
use serde_json::{Value, json};

use crate::board::{Board, spec};

fn reason(code: &str) -> Value {
    json!({"code": code, "message": "m"})
}

fn raised(code: &str, channels: &[&str]) -> Value {
    json!({"kind": "alert_raised", "key": "k", "reason": reason(code), "channels": channels})
}

fn harness_down(code: &str, until: Option<Time>) -> Value {
    json!({"kind": "harness_down", "harness": "h", "reason": reason(code), "until": until})
}

/// Each message that awaits delivery, as its event's number, its channel and its event's kind.
fn outbox(board: &mut Board) -> Vec<String> {
    board.look(|state| {
        state
            .outbox()
            .map(|(seq, channel, delivery)| format!("{seq} {channel} {}", delivery.kind))
            .collect()
    })
}

/// For each listed worker, whether it is lost.
fn workers_lost(board: &mut Board) -> Vec<bool> {
    board.look(|state| {
        let workers = state.workers();
        workers.map(|worker| worker.lost.is_some()).collect()
    })
}

/// Sends an event of flow `f`'s triggers. Returns the run that it started, if any.
fn trigger(board: &mut Board, change: Value) -> Vec<CardId> {
    let change = serde_json::from_value(change).unwrap();
    let run = spec(json!({"flow": "f", "title": format!("run {RUN_PLACEHOLDER}")}));
    let command = Command::trigger(change, Some(run)).unwrap();
    board.send(command).unwrap().into_cards()
}

#[test]
fn an_alert_is_told_once_for_each_change_and_its_messages_wait_until_delivered() {
    let mut board = Board::new();
    let acknowledged = json!({"kind": "alert_acknowledged", "key": "k"});
    let cleared = json!({"kind": "alert_cleared", "key": "k", "channels": ["phone"]});
    let delivered = json!({"kind": "delivered", "event": 1, "channel": "phone"});
    let reminded = json!({
        "kind": "alert_reminded", "key": "k", "reason": reason("budget"), "channels": ["phone"],
    });

    assert!(!board.announce(&reminded));
    assert!(board.announce(&raised("timeout", &["phone"])));
    assert!(!board.announce(&raised("timeout", &["phone"])));
    assert!(board.announce(&acknowledged));
    assert!(!board.announce(&acknowledged));

    // An update that names no channel is quiet, and leaves the alert acknowledged.
    assert!(!board.announce(&raised("timeout", &[])));
    assert!(board.announce(&raised("budget", &[])));
    assert!(!board.announce(&acknowledged));

    assert!(board.announce(&raised("budget", &["phone"])));
    assert!(board.announce(&reminded));
    assert!(board.announce(&delivered));
    assert!(!board.announce(&delivered));
    assert!(board.announce(&cleared));
    assert!(!board.announce(&cleared));

    let undelivered = [
        "4 phone alert_raised",
        "5 phone alert_reminded",
        "7 phone alert_cleared",
    ];
    assert_eq!(outbox(&mut board), undelivered);
}

#[test]
fn an_outage_is_news_when_its_cause_changes_or_its_reset_has_passed() {
    let mut board = Board::new();
    let start = board.now.wall;
    let limited_for = |minutes: u64| {
        let reset = start + Span::from_secs(60 * minutes);
        harness_down("usage_limit", Some(reset))
    };
    assert!(board.announce(&harness_down("overloaded", None)));
    assert!(!board.announce(&harness_down("overloaded", None)));
    assert!(board.announce(&harness_down("usage_limit", None)));
    assert!(board.announce(&limited_for(10)));
    assert!(!board.announce(&limited_for(30)));

    board.pass(Span::from_secs(20 * 60));
    assert!(!board.announce(&limited_for(5)));
    assert!(!board.announce(&limited_for(10)));
    assert!(board.announce(&limited_for(30)));

    let up = json!({"kind": "harness_up", "harness": "h"});
    assert!(board.announce(&up));
    assert!(!board.announce(&up));
}

#[test]
fn a_worker_is_listed_until_it_leaves_and_a_lost_one_stays_with_its_reason() {
    let mut board = Board::new();
    let joined = json!({"kind": "worker_joined", "worker": {"name": "far"}});
    assert!(board.announce(&joined));
    assert!(!board.announce(&joined));

    let lost = json!({"kind": "worker_left", "name": "far", "reason": reason("silence")});
    assert!(board.announce(&lost));
    assert_eq!(workers_lost(&mut board), [true]);

    assert!(board.announce(&json!({"kind": "worker_left", "name": "far"})));
    assert!(workers_lost(&mut board).is_empty());
}

#[test]
fn a_collection_is_recorded_only_if_it_removed_something() {
    let mut board = Board::new();
    let collected = |logs, files| json!({"kind": "collected", "logs": logs, "files": files});
    assert!(!board.announce(&collected(0, 0)));
    assert!(board.announce(&collected(0, 1)));
    assert!(board.announce(&collected(1, 0)));
    assert!(board.announce(&collected(1, 1)));
}

#[test]
fn a_firing_or_a_version_of_a_file_starts_one_run() {
    let mut board = Board::new();
    let yesterday = "2030-01-01T00:00:00Z";
    let today = "2030-01-02T00:00:00Z";
    board.now.wall = today.parse().unwrap();

    let fired = |planned: &str| json!({"kind": "schedule_fired", "flow": "f", "planned": planned});
    assert_eq!(trigger(&mut board, fired(yesterday)), [1]);
    assert!(trigger(&mut board, fired(yesterday)).is_empty());
    assert_eq!(trigger(&mut board, fired(today)), [2]);

    let seen = |hash: &str| json!({"kind": "file_seen", "flow": "f", "path": "a", "hash": hash});
    assert_eq!(trigger(&mut board, seen("1")), [3]);
    assert!(trigger(&mut board, seen("1")).is_empty());
    assert_eq!(trigger(&mut board, seen("2")), [4]);

    let events = json!(board.events(0));
    assert_eq!(events[0]["fields"]["title"], "run 1");
    assert_eq!(events[1]["run"], 1);
}
