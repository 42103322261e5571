//! Adding cards, and which of them a worker is given.

use relevo_core::internal::{Answer, Command, Request, Steer};
use relevo_core::{Change, Code, ErrorKind, Executor, Reason, Severity, Span};
use serde_json::json;

use crate::board::{Board, LEASE, assert_mentions, claim_command, done, failed, spec};

/// A request that can be sent again without being carried out again.
fn with_id(board: &Board, command: Command) -> Request {
    Request {
        id: Some("r1".into()),
        ..Request::new(&board.actor, command)
    }
}

#[test]
fn higher_priority_goes_first_then_the_oldest() {
    let mut board = Board::new();
    for priority in [0, 5, -1, 5, 0] {
        board.add(json!({"priority": priority}));
    }
    board.assert_claims(&[2, 4, 1, 5, 3]);
}

#[test]
fn a_worker_gets_only_its_queue_and_what_its_tags_allow() {
    let mut board = Board::new();
    board.add_all(json!([{"queue": "other"}, {"needs": ["gpu"]}, {"run": "true"}]));
    board.assert_claims(&[]);
    let with_tags = Command::Claim {
        flows: Vec::new(),
        queue: "default".into(),
        tags: vec!["big".into(), "gpu".into()],
        count: 9,
        lease: LEASE,
    };
    let grants = board.send(with_tags).unwrap().into_grants();
    assert_eq!(grants.len(), 1);
    assert_eq!(grants[0].attempt.card, 2);
}

#[test]
fn a_dependency_may_come_later_in_the_batch() {
    let mut board = Board::new();
    board.add_all(json!([{"after": ["b"]}, {"key": "b"}]));
    board.assert_status(1, "pending dependency_pending");
    board.work(2, done());
    board.assert_claims(&[1]);
}

#[test]
fn a_bad_batch_adds_nothing_and_names_the_card() {
    let mut board = Board::new();
    let cycle = json!([
        {},
        {"key": "a", "after": ["c"]},
        {"key": "b", "after": ["a"]},
        {"key": "c", "after": ["b"]},
    ]);
    let error = board.try_add(None, cycle).unwrap_err();
    assert_eq!(error.message(), "`after` makes a cycle: a -> c -> b -> a");
    assert_eq!(error.index(), Some(1));

    let bad_cards = [
        json!({"after": ["nope"]}),
        json!({"after": [1]}),
        json!({"key": "12"}),
        json!({"run": "x", "queue": "q"}),
    ];
    for bad in bad_cards {
        let error = board.try_add(None, json!([{}, bad])).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_eq!(error.index(), Some(1));
    }
    assert_eq!(board.events(0), []);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    const LENGTH: u32 = 30_000;
    let key = |number: u32| format!("k{number}");
    let mut chain: Vec<_> = (1..LENGTH)
        .map(|number| json!({"key": key(number), "after": [key(number + 1)]}))
        .collect();
    chain.push(json!({"key": key(LENGTH)}));

    let mut board = Board::new();
    board.add_all(chain.into());
    board.steer(LENGTH, Steer::Cancel);
    board.assert_status(1, "pending dependency_failed");
}

#[test]
fn adding_a_key_again_returns_its_card_in_either_unicode_form() {
    let mut board = Board::new();
    let composed = board.add(json!({"key": "año"}));
    let decomposed = board.add(json!({"key": "an\u{303}o", "title": "other"}));
    assert_eq!(composed, 1);
    assert_eq!(decomposed, 1);
    assert_eq!(board.events(0).len(), 1);
}

#[test]
fn a_key_given_twice_in_one_batch_must_be_for_the_same_card() {
    let mut board = Board::new();
    board.add_all(json!([{}, {}]));
    let differing = json!([{"key": "a"}, {"key": "b"}, {"key": "a", "title": "other"}]);
    let error = board.try_add(None, differing).unwrap_err();
    assert_mentions(&error, "two different");

    let repeating = ["a", "b", "a"].map(|key| spec(json!({"key": key})));
    let add = Command::add(repeating.into(), None).unwrap();
    assert_eq!(board.send(add), Ok(Answer::Added(vec![3, 4, 3], 2)));
}

#[test]
fn a_request_that_changed_nothing_is_decided_again() {
    let mut board = Board::new();
    let claim = with_id(&board, claim_command(1));
    assert_eq!(board.request(&claim).unwrap().into_grants().len(), 0);
    board.add(json!({}));
    assert_eq!(board.request(&claim).unwrap().into_grants().len(), 1);
}

#[test]
fn a_grant_points_to_the_event_that_has_its_cards_fields() {
    let mut board = Board::new();
    board.add_all(json!([{}, {"priority": 1}]));
    let grants = board.send(claim_command(1)).unwrap().into_grants();
    assert_eq!(grants[0].created, 2);
}

#[test]
fn a_repeated_request_gets_its_first_answer_even_after_a_rebuild() {
    let mut board = Board::new();
    let add = with_id(&board, Command::add(vec![spec(json!({}))], None).unwrap());
    for _ in 0..2 {
        assert_eq!(board.request(&add), Ok(Answer::Added(vec![1], 1)));
        board.writer.rebuild(board.now).unwrap();
    }
}

#[test]
fn failure_makes_dependents_stuck_until_a_retry_but_always_cards_run() {
    let mut board = Board::new();
    board.add_all(json!([
        {"key": "a", "max_attempts": 1},
        {"key": "b", "after": ["a"]},
        {"after": ["b"]},
        {"after": ["b"], "always": true},
    ]));
    board.work(1, failed());
    assert!(board.status(3).stuck);
    board.assert_claims(&[4]);
    board.steer(1, Steer::Retry);
    board.assert_status(3, "pending dependency_pending");
}

#[test]
fn a_delayed_card_starts_at_its_time() {
    let mut board = Board::new();
    board.add(json!({"at": board.now.wall + Span::from_secs(10)}));
    board.pass(Span::from_millis(9999));
    board.assert_status(1, "pending delayed");
    board.assert_claims(&[]);
    board.pass(Span::from_millis(1));
    board.assert_claims(&[1]);
}

#[test]
fn a_condition_parks_its_queue_and_is_the_reason() {
    let mut board = Board::new();
    board.add(json!({}));
    let raise = Command::Announce(Change::AlertRaised {
        key: "k".into(),
        reason: Reason::new(Code::Budget, "spent"),
        severity: Severity::Attention,
        parks: vec![Executor::Queue("default".into())],
        channels: Vec::new(),
        covers: None,
    });
    board.send(raise.clone()).unwrap();
    board.send(raise).unwrap();
    board.assert_status(1, "pending budget");
    board.assert_claims(&[]);
    assert_eq!(board.events(0).len(), 2);

    let clear = Command::Announce(Change::AlertCleared {
        key: "k".into(),
        channels: Vec::new(),
    });
    board.send(clear).unwrap();
    board.assert_claims(&[1]);
}

#[test]
fn a_deadline_that_a_claim_finds_passed_is_not_put_down_to_the_worker() {
    let mut board = Board::new();
    board.add(json!({ "deadline": board.now.wall + Span::from_secs(10) }));
    board.pass(Span::from_secs(11));

    board.assert_claims(&[]);
    board.assert_status(1, "failed deadline");
    let actors: Vec<_> = board
        .events(1)
        .iter()
        .map(|event| event.actor.to_string())
        .collect();
    assert_eq!(actors, ["engine", "engine"]);
}

#[test]
fn a_repeated_batch_gets_the_same_ids_also_where_they_are_not_in_a_row() {
    let mut board = Board::new();
    board.add_all(json!([{"key": "a"}, {"key": "b"}]));
    let cards = [
        json!({}),
        json!({}),
        json!({"key": "b"}),
        json!({"key": "a"}),
        json!({}),
    ];
    let request = with_id(&board, Command::add(cards.map(spec).into(), None).unwrap());

    for _ in 0..2 {
        assert_eq!(
            board.request(&request).unwrap(),
            Answer::Added(vec![3, 4, 2, 1, 5], 3)
        );
    }
}
