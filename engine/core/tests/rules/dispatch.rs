use relevo_core::ErrorKind;
use relevo_core::internal::*;
use serde_json::json;

use crate::board::*;

#[test]
fn higher_priority_goes_first_then_the_oldest() {
    let mut board = Board::new();
    for priority in [0, 5, -1, 5, 0] {
        board.add(json!({"priority": priority}));
    }
    assert_eq!(board.claimable(), [2, 4, 1, 5, 3]);
}

#[test]
fn a_worker_gets_only_its_queue_and_what_its_tags_allow() {
    let mut board = Board::new();
    board
        .add_all(
            &[
                json!({"queue": "other"}),
                json!({"needs": ["gpu"]}),
                json!({"run": "true"}),
            ],
            None,
        )
        .unwrap();
    assert!(board.claimable().is_empty());
    let claim = Command::Claim {
        queue: "default".into(),
        tags: vec!["big".into(), "gpu".into()],
        count: 9,
        lease: LEASE,
    };
    assert_eq!(
        board
            .send(claim)
            .unwrap()
            .into_grants()
            .iter()
            .map(|g| g.attempt.card)
            .collect::<Vec<_>>(),
        [2]
    );
}

#[test]
fn a_dependency_may_come_later_in_the_batch() {
    let mut board = Board::new();
    board
        .add_all(&[json!({"after": ["b"]}), json!({"key": "b"})], None)
        .unwrap();
    assert_eq!(board.stands(1), "pending dependency_pending");
    board.work(2, done());
    assert_eq!(board.claimable(), [1]);
}

#[test]
fn a_bad_batch_adds_nothing_and_names_the_card() {
    let mut board = Board::new();
    let ring = [
        json!({}),
        json!({"key": "a", "after": ["c"]}),
        json!({"key": "b", "after": ["a"]}),
        json!({"key": "c", "after": ["b"]}),
    ];
    let error = board.add_all(&ring, None).unwrap_err();
    assert_eq!(
        (error.message(), error.index()),
        ("`after` makes a cycle: a -> c -> b -> a", Some(1))
    );
    for bad in [
        json!({"after": ["nope"]}),
        json!({"after": [1]}),
        json!({"key": "12"}),
        json!({"run": "x", "queue": "q"}),
    ] {
        let error = board.add_all(&[json!({}), bad], None).unwrap_err();
        assert_eq!((error.kind(), error.index()), (ErrorKind::Invalid, Some(1)));
    }
    assert_eq!(board.events(0), []);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let mut board = Board::new();
    let link = |n: u32| json!({"key": format!("k{n}"), "after": if n < 30_000 { vec![format!("k{}", n + 1)] } else { vec![] }});
    board
        .add_all(&(1..=30_000).map(link).collect::<Vec<_>>(), None)
        .unwrap();
    board.steer(30_000, Steer::Cancel).unwrap();
    assert_eq!(board.stands(1), "pending dependency_failed");
}

#[test]
fn adding_a_key_again_returns_its_card_in_either_unicode_form() {
    let mut board = Board::new();
    assert_eq!(
        (
            board.add(json!({"key": "año"})),
            board.add(json!({"key": "an\u{303}o", "title": "other"}))
        ),
        (1, 1)
    );
    assert_eq!(board.events(0).len(), 1);
}

#[test]
fn a_key_given_twice_in_one_batch_must_be_for_the_same_card() {
    let (mut board, [a, b]) = (Board::new(), ["a", "b"].map(|key| json!({"key": key})));
    board.add_all(&[json!({}), json!({})], None).unwrap();
    let other = json!({"key": "a", "title": "other"});
    assert!(
        board
            .add_all(&[a.clone(), b.clone(), other], None)
            .unwrap_err()
            .message()
            .contains("two different")
    );
    let batch = Command::add([a.clone(), b, a].map(spec).into(), None).unwrap();
    assert_eq!(board.send(batch), Ok(Answer::Added(vec![3, 4, 3], 2)));
}

#[test]
fn a_request_that_changed_nothing_is_decided_again() {
    let mut board = Board::new();
    let claim = Command::Claim {
        queue: DEFAULT_QUEUE.into(),
        tags: Vec::new(),
        count: 1,
        lease: LEASE,
    };
    let request = Request {
        id: Some("r1".into()),
        ..Request::new(&board.actor, claim)
    };
    for expected in [0, 1] {
        let answer = board
            .writer
            .process([&request].into_iter(), board.now)
            .unwrap()
            .remove(0);
        assert_eq!(answer.unwrap().into_grants().len(), expected);
        board.add(json!({}));
    }
}

#[test]
fn a_grant_points_to_the_event_that_has_its_cards_fields() {
    let mut board = Board::new();
    board
        .add_all(&[json!({}), json!({"priority": 1})], None)
        .unwrap();
    let claim = Command::Claim {
        queue: DEFAULT_QUEUE.into(),
        tags: Vec::new(),
        count: 1,
        lease: LEASE,
    };
    assert_eq!(board.send(claim).unwrap().into_grants()[0].created, 2);
}

#[test]
fn a_repeated_request_gets_its_first_answer_even_after_a_rebuild() {
    let mut board = Board::new();
    let request = Request {
        id: Some("r1".into()),
        ..Request::new(
            &board.actor,
            Command::add(vec![spec(json!({}))], None).unwrap(),
        )
    };
    for _ in 0..2 {
        assert_eq!(
            board
                .writer
                .process([&request].into_iter(), board.now)
                .unwrap(),
            [Ok(Answer::Added(vec![1], 1))]
        );
        board.writer.rebuild(board.now).unwrap();
    }
}

#[test]
fn failure_makes_dependents_stuck_until_a_retry_but_always_cards_run() {
    let mut board = Board::new();
    let cards = [
        json!({"key": "a", "max_attempts": 1}),
        json!({"key": "b", "after": ["a"]}),
        json!({"after": ["b"]}),
        json!({"after": ["b"], "always": true}),
    ];
    board.add_all(&cards, None).unwrap();
    board.work(1, failed());
    assert!(board.status(3).stuck);
    assert_eq!(board.claimable(), [4]);
    board.steer(1, Steer::Retry).unwrap();
    assert_eq!(board.stands(3), "pending dependency_pending");
}

#[test]
fn a_delayed_card_starts_at_its_time() {
    let mut board = Board::new();
    board.add(json!({"at": board.now.wall + Span::from_secs(10)}));
    board.pass(Span::from_millis(9999));
    assert_eq!(
        (board.stands(1).as_str(), board.claimable()),
        ("pending delayed", vec![])
    );
    board.pass(Span::from_millis(1));
    assert_eq!(board.claimable(), [1]);
}

#[test]
fn a_condition_parks_its_queue_and_is_the_reason() {
    let mut board = Board::new();
    board.add(json!({}));
    let (key, reason, parks) = (
        "k".to_owned(),
        Reason::new(Code::Budget, "spent"),
        vec![Executor::Queue("default".into())],
    );
    let raise = Change::AlertRaised {
        key: key.clone(),
        reason,
        severity: Severity::Attention,
        parks,
        channels: vec![],
        covers: None,
    };
    board.send(Command::Announce(raise.clone())).unwrap();
    board.send(Command::Announce(raise)).unwrap();
    assert_eq!(
        (
            board.stands(1).as_str(),
            board.claimable(),
            board.events(0).len()
        ),
        ("pending budget", vec![], 2)
    );
    board
        .send(Command::Announce(Change::AlertCleared {
            key,
            channels: vec![],
        }))
        .unwrap();
    assert_eq!(board.claimable(), [1]);
}
