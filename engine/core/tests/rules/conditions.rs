use relevo_core::internal::*;
use serde_json::{Value, json};

use crate::board::*;

fn change(fields: Value) -> Change {
    serde_json::from_value(fields).unwrap()
}

/// Whether it was recorded.
fn announce(board: &mut Board, fields: Value) -> bool {
    let before = board.writer.head();
    board.send(Command::Announce(change(fields))).unwrap();
    board.writer.head() != before
}

fn reason(code: &str) -> Value {
    json!({"code": code, "message": "m"})
}

fn outbox(board: &mut Board) -> Vec<String> {
    board.look(|state| {
        state
            .outbox()
            .map(|(seq, channel, sent)| format!("{seq} {channel} {}", sent.kind))
            .collect()
    })
}

#[test]
fn an_alert_is_told_once_for_each_change_and_its_messages_wait_until_delivered() {
    let mut board = Board::new();
    let raised = |code, channels: &[&str]| json!({"kind": "alert_raised", "key": "k", "reason": reason(code), "channels": channels});
    let [acknowledged, cleared] = ["alert_acknowledged", "alert_cleared"]
        .map(|kind| json!({"kind": kind, "key": "k", "channels": ["phone"]}));
    let reminded = json!({"kind": "alert_reminded", "key": "k", "reason": reason("budget"), "channels": ["phone"]});
    let delivered = json!({"kind": "delivered", "event": 1, "channel": "phone"});
    let steps = [
        (&reminded, false),
        (&raised("timeout", &["phone"]), true),
        (&raised("timeout", &["phone"]), false),
        (&acknowledged, true),
        (&acknowledged, false),
        (&raised("timeout", &[]), false),
        (&raised("budget", &[]), true),
        // A quiet update leaves it acknowledged.
        (&acknowledged, false),
        (&raised("budget", &["phone"]), true),
        (&reminded, true),
        (&delivered, true),
        (&delivered, false),
        (&cleared, true),
        (&cleared, false),
    ];
    for (at, (fields, is_news)) in steps.into_iter().enumerate() {
        assert_eq!(announce(&mut board, fields.clone()), is_news, "step {at}");
    }
    assert_eq!(
        outbox(&mut board),
        [
            "4 phone alert_raised",
            "5 phone alert_reminded",
            "7 phone alert_cleared"
        ]
    );
}

#[test]
fn an_outage_is_news_when_its_cause_changes_or_its_reset_has_passed() {
    let mut board = Board::new();
    let at = |minutes: u64| board.now.wall + Span::from_secs(60 * minutes);
    let (early, soon, late) = (at(5), at(10), at(30));
    let down = |code, until: Option<Time>| json!({"kind": "harness_down", "harness": "h", "reason": reason(code), "until": until});
    assert!(
        announce(&mut board, down("overloaded", None))
            && !announce(&mut board, down("overloaded", None))
    );
    assert!(
        announce(&mut board, down("usage_limit", None))
            && announce(&mut board, down("usage_limit", Some(soon)))
    );
    assert!(!announce(&mut board, down("usage_limit", Some(late))));
    board.pass(Span::from_secs(1200));
    assert!(
        [early, soon]
            .into_iter()
            .all(|until| !announce(&mut board, down("usage_limit", Some(until))))
    );
    assert!(announce(&mut board, down("usage_limit", Some(late))));
    let up = json!({"kind": "harness_up", "harness": "h"});
    assert!(announce(&mut board, up.clone()) && !announce(&mut board, up));
}

#[test]
fn a_worker_is_listed_until_it_leaves_and_a_lost_one_stays_with_its_reason() {
    let mut board = Board::new();
    let joined = json!({"kind": "worker_joined", "worker": {"name": "far"}});
    let listed = |board: &mut Board| {
        board.look(|state| {
            state
                .workers()
                .map(|worker| worker.lost.is_some())
                .collect::<Vec<_>>()
        })
    };
    assert!(announce(&mut board, joined.clone()) && !announce(&mut board, joined));
    assert!(announce(
        &mut board,
        json!({"kind": "worker_left", "name": "far", "reason": reason("silence")})
    ));
    assert_eq!(listed(&mut board), [true]);
    assert!(
        announce(&mut board, json!({"kind": "worker_left", "name": "far"}))
            && listed(&mut board).is_empty()
    );
    let collected = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(logs, files)| {
        announce(
            &mut board,
            json!({"kind": "collected", "logs": logs, "files": files}),
        )
    });
    assert_eq!(collected, [false, true, true, true]);
}

#[test]
fn a_firing_or_a_version_of_a_file_starts_one_run() {
    let mut board = Board::new();
    board.now.wall = "2030-01-02T00:00:00Z".parse().unwrap();
    let mut runs = |fields: Value| {
        let run = spec(json!({"flow": "f", "title": format!("run {RUN_PLACEHOLDER}")}));
        board
            .send(Command::trigger(change(fields), Some(run)).unwrap())
            .unwrap()
            .into_cards()
    };
    let fired = |planned: &str| json!({"kind": "schedule_fired", "flow": "f", "planned": planned});
    let seen = |hash: &str| json!({"kind": "file_seen", "flow": "f", "path": "a", "hash": hash});
    let (first, second) = ("2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z");
    let started = [
        fired(first),
        fired(first),
        fired(second),
        seen("1"),
        seen("1"),
        seen("2"),
    ]
    .map(&mut runs);
    assert_eq!(json!(started), json!([[1], [], [2], [3], [], [4]]));
    let events = json!(board.events(0));
    assert_eq!(
        (&events[0]["fields"]["title"], &events[1]["run"]),
        (&json!("run 1"), &json!(1))
    );
}
