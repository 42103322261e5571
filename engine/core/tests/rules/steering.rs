use relevo_core::ErrorKind;
use relevo_core::internal::*;
use serde_json::json;

use crate::board::*;

#[test]
fn a_hold_lets_the_running_attempt_finish_and_stops_the_next() {
    let mut board = Board::new();
    board.add(json!({"backoff": "0s"}));
    let attempt = board.claim();
    board.steer(1, Steer::Hold).unwrap();
    board.end(attempt, failed());
    assert_eq!(
        (board.stands(1).as_str(), board.claimable()),
        ("blocked held", vec![])
    );
    board.steer(1, Steer::Release).unwrap();
    assert_eq!(board.claimable(), [1]);
}

#[test]
fn a_hold_is_recorded_once_and_only_what_it_can_change_is_held_or_released() {
    let mut board = Board::new();
    board.add(json!({}));
    assert!(board.steer(1, Steer::Release).is_err());
    let attempt = board.claim();
    [Steer::Hold, Steer::Hold, Steer::Release, Steer::Cancel]
        .into_iter()
        .for_each(|verb| drop(board.steer(1, verb).unwrap()));
    assert!(board.steer(1, Steer::Hold).is_err());
    assert_eq!(board.story(1), "created claimed held released cancelled");
    assert_eq!(board.events(4)[0].attempt, Some(attempt.number));
}

#[test]
fn an_edit_can_name_a_dependency_by_its_key() {
    let mut board = Board::new();
    board
        .add_all(&[json!({}), json!({"key": "b"})], None)
        .unwrap();
    let seen = board.status(1).last;
    board
        .steer(
            1,
            Steer::Edit {
                fields: Box::new(spec(json!({"after": ["b"]}))),
                seen,
            },
        )
        .unwrap();
    assert_eq!(board.claimable(), [2]);
}

#[test]
fn an_answer_does_not_end_a_hold() {
    let mut board = Board::new();
    board.add(json!({}));
    board.work(
        1,
        judge(
            1,
            Evidence::Declared(Intent::Ask {
                text: "which?".into(),
            }),
        ),
    );
    board.steer(1, Steer::Hold).unwrap();
    board.steer(1, Steer::Answer("this".into())).unwrap();
    assert_eq!(
        (board.stands(1).as_str(), board.status(1).failures),
        ("blocked held", 0)
    );
}

#[test]
fn an_attempt_closes_against_the_fields_it_was_claimed_with() {
    let mut board = Board::new();
    board.add(json!({}));
    let attempt = board.claim();
    let seen = board.status(1).last;
    board
        .steer(
            1,
            Steer::Edit {
                fields: Box::new(spec(json!({"review": "human"}))),
                seen,
            },
        )
        .unwrap();
    board.end(attempt, done());
    assert_eq!(board.stands(1), "done");
    board.steer(1, Steer::Retry).unwrap();
    board.work(1, done());
    assert_eq!(board.stands(1), "blocked review");
}

#[test]
fn an_edit_cannot_make_a_cycle_even_among_done_cards() {
    let mut board = Board::new();
    board
        .add_all(&[json!({"key": "a"}), json!({"after": ["a"]})], None)
        .unwrap();
    board.work(1, done());
    board.work(2, done());
    let seen = board.status(1).last;
    let error = board
        .steer(
            1,
            Steer::Edit {
                fields: Box::new(spec(json!({"after": [2]}))),
                seen,
            },
        )
        .unwrap_err();
    assert!(error.message().contains("2 -> 1"), "{error}");
}

#[test]
fn retrying_a_done_card_waits_for_running_dependents_and_outdates_done_ones() {
    let mut board = Board::new();
    board
        .add_all(
            &[
                json!({"key": "a"}),
                json!({"key": "b", "after": ["a"]}),
                json!({"after": ["b"]}),
            ],
            None,
        )
        .unwrap();
    board.work(1, done());
    let second = board.claim();
    assert_eq!(
        board.steer(1, Steer::Retry).unwrap_err().kind(),
        ErrorKind::Refused
    );
    board.end(second, done());
    board.work(3, done());
    board.steer(1, Steer::Retry).unwrap();
    assert_eq!(
        [1, 2, 3].map(|id| board.status(id).outdated),
        [false, true, true]
    );
    assert_eq!(board.claim().number, 2);
}

#[test]
fn a_retry_outdates_each_done_dependent_once_and_no_other() {
    let mut board = Board::new();
    let cards = [
        json!({"key": "a"}),
        json!({"key": "b", "after": ["a"]}),
        json!({"after": ["a", "b"]}),
        json!({"after": ["a"]}),
    ];
    board.add_all(&cards, None).unwrap();
    (1..=3).for_each(|card| board.work(card, done()));
    for _ in 0..2 {
        board.steer(1, Steer::Retry).unwrap();
        board.work(1, done());
    }
    assert_eq!(
        [3, 4].map(|card| board.story(card)),
        ["created claimed completed outdated", "created"]
    );
}

#[test]
fn a_rejection_spends_a_failure_and_a_changed_file_voids_approval() {
    let mut board = Board::new();
    board.add(json!({"review": "human", "backoff": "0s"}));
    let file = |hash: &str| {
        vec![FileRecord {
            path: "a".into(),
            bytes: 1,
            hash: hash.into(),
        }]
    };
    board.work(
        1,
        Verdict::Done {
            summary: None,
            outputs: file("1"),
            verified: true,
        },
    );
    board.steer(1, Steer::Reject("too short".into())).unwrap();
    board.work(
        1,
        Verdict::Done {
            summary: None,
            outputs: file("2"),
            verified: true,
        },
    );
    assert_eq!(
        board
            .steer(1, Steer::Approve(file("3")))
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );
    board.steer(1, Steer::Approve(file("2"))).unwrap();
    assert_eq!(
        (board.stands(1).as_str(), board.status(1).failures),
        ("done", 1)
    );
}

#[test]
fn a_pause_holds_back_every_lane() {
    let mut board = Board::new();
    board.add(json!({}));
    board
        .send(Command::Pause {
            flow: None,
            paused: true,
        })
        .unwrap();
    assert_eq!(
        (board.stands(1).as_str(), board.claimable()),
        ("pending paused", vec![])
    );
    board
        .send(Command::Pause {
            flow: None,
            paused: false,
        })
        .unwrap();
    assert_eq!(board.claimable(), [1]);
}

#[test]
fn an_edit_does_not_cut_a_backoff_short() {
    let mut board = Board::new();
    board.add(json!({}));
    board.work(1, failed());
    let seen = board.status(1).last;
    board
        .steer(
            1,
            Steer::Edit {
                fields: Box::new(spec(json!({"title": "renamed"}))),
                seen,
            },
        )
        .unwrap();
    assert_eq!(board.stands(1), "pending backoff");
}
