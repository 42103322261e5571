use relevo_core::internal::*;
use serde_json::{Value, json};

use crate::board::*;

fn family(parent: Value, children: &[Value]) -> Board {
    let mut board = Board::new();
    board.add(parent);
    let attempt = board.take(1).unwrap();
    board.add_all(children, Some(attempt)).unwrap();
    assert_eq!(board.stands(2), "pending parent_running");
    board.end(attempt, done());
    board
}

fn wakes(board: &Board) -> Vec<Vec<CardId>> {
    let woken = |event: Event| {
        if let Change::Woken { children, .. } = event.change {
            Some(children)
        } else {
            None
        }
    };
    board.events(0).into_iter().filter_map(woken).collect()
}

#[test]
fn the_children_of_a_failed_attempt_are_cancelled_and_their_keys_freed() {
    let mut board = Board::new();
    board.add(json!({"backoff": "0s"}));
    for (child, verdict) in [(2, failed()), (3, done())] {
        let attempt = board.claim();
        assert_eq!(
            board
                .add_all(&[json!({"key": "step"})], Some(attempt))
                .unwrap(),
            [child]
        );
        board.end(attempt, verdict);
    }
    assert_eq!(board.stands(2), "cancelled cancelled");
    board.work(3, done());
    assert_eq!(board.stands(1), "done");
}

#[test]
fn a_parent_fails_once_no_child_can_go_on_and_retry_reruns_only_the_unfinished() {
    let mut board = family(
        json!({}),
        &[
            json!({}),
            json!({"key": "b", "max_attempts": 1}),
            json!({"after": ["b"]}),
        ],
    );
    board.work(3, failed());
    assert_eq!(board.stands(1), "waiting children");
    board.work(2, done());
    assert_eq!(board.stands(1), "failed child_failed");
    board.steer(1, Steer::Retry).unwrap();
    board.work(3, done());
    board.work(4, done());
    assert_eq!(
        [1, 2].map(|id| board.story(id)),
        [
            "created claimed waiting failed retried completed",
            "created claimed completed"
        ]
    );
}

#[test]
fn retrying_a_child_reopens_its_ancestors() {
    let mut board = family(json!({}), &[json!({"max_attempts": 1})]);
    board.work(2, failed());
    board.steer(2, Steer::Retry).unwrap();
    assert_eq!(board.stands(1), "waiting children");
}

#[test]
fn endings_that_arrive_while_a_parent_is_awake_come_with_its_next_wake() {
    let mut board = family(
        json!({"wake": "each"}),
        &[json!({}), json!({"max_attempts": 1}), json!({}), json!({})],
    );
    board.work(2, done());
    let awake = board.take(1).unwrap();
    board.work(3, failed());
    board.steer(4, Steer::Cancel).unwrap();
    board.work(5, Verdict::Blocked(Reason::new(Code::Question, "?")));
    board.steer(1, Steer::Note("its own note".into())).unwrap();
    board.end(awake, done());
    board.work(1, done());
    assert_eq!(
        (wakes(&board), board.stands(1).as_str()),
        (vec![vec![2], vec![3, 4, 5]], "waiting children")
    );
}

#[test]
fn wake_all_waits_for_the_last_child() {
    let mut board = family(json!({"wake": "all"}), &[json!({}), json!({})]);
    board.work(2, done());
    board.work(3, done());
    board.work(1, done());
    assert_eq!(
        (wakes(&board), board.stands(1).as_str()),
        (vec![vec![2, 3]], "done")
    );
}

#[test]
fn a_parent_with_outputs_goes_to_the_engine_to_be_verified() {
    let mut board = family(json!({"outputs": ["a"]}), &[json!({})]);
    board.work(2, done());
    assert_eq!(
        (board.status(1).closing, board.status(1).executor),
        (true, Executor::Command)
    );
}

#[test]
fn a_hold_and_a_cancel_reach_descendants() {
    let mut board = family(json!({}), &[json!({})]);
    board.steer(1, Steer::Hold).unwrap();
    assert_eq!(
        (board.claimable(), board.stands(2).as_str()),
        (vec![], "pending held")
    );
    board.steer(1, Steer::Cancel).unwrap();
    assert_eq!(board.stands(2), "cancelled cancelled");
}

#[test]
fn a_child_cannot_wait_for_its_own_ancestor() {
    let mut board = Board::new();
    board
        .add_all(&[json!({"key": "top"}), json!({"after": ["top"]})], None)
        .unwrap();
    let attempt = board.claim();
    for awaited in [1, 2] {
        assert!(
            board
                .add_all(&[json!({"after": [awaited]})], Some(attempt))
                .unwrap_err()
                .message()
                .contains("cycle")
        );
    }
}

#[test]
fn a_parent_that_never_closes_meets_the_cap_on_wakes() {
    let mut board = Board::new();
    board.writer.policy.max_wakes = 2;
    board.add(json!({"wake": "each"}));
    for child in 2..=4 {
        let attempt = board.take(1).unwrap();
        board.add_all(&[json!({})], Some(attempt)).unwrap();
        board.end(attempt, done());
        board.work(child, done());
    }
    assert_eq!(board.stands(1), "failed limit");
}

#[test]
fn a_child_cannot_be_retried_under_a_result_that_awaits_review() {
    let mut board = family(json!({"review": "human"}), &[json!({})]);
    board.work(2, done());
    assert!(
        board
            .steer(2, Steer::Retry)
            .unwrap_err()
            .message()
            .contains("review")
    );
}

#[test]
fn a_parent_that_skips_cancels_its_open_children() {
    let mut board = family(json!({"wake": "each"}), &[json!({}), json!({})]);
    board.work(2, done());
    board.work(1, Verdict::Skipped("enough".into()));
    assert_eq!(
        [board.stands(1), board.stands(3)],
        ["done", "cancelled cancelled"]
    );
}

#[test]
fn a_retry_leaves_what_is_under_a_done_child() {
    let mut board = family(
        json!({}),
        &[json!({"wake": "each"}), json!({"max_attempts": 1})],
    );
    let attempt = board.take(2).unwrap();
    board
        .add_all(&[json!({"max_attempts": 1})], Some(attempt))
        .unwrap();
    board.end(attempt, done());
    [(4, failed()), (2, done()), (3, failed())]
        .into_iter()
        .for_each(|(card, verdict)| board.work(card, verdict));
    board.steer(1, Steer::Retry).unwrap();
    assert_eq!(
        [board.stands(3), board.stands(4)],
        ["pending unclaimed", "failed worker_failed"]
    );
}

#[test]
fn a_cancelled_parent_waits_for_its_children_again_on_a_retry() {
    let mut board = family(json!({}), &[json!({})]);
    [Steer::Cancel, Steer::Retry]
        .into_iter()
        .for_each(|verb| drop(board.steer(1, verb).unwrap()));
    assert_eq!(
        [board.stands(1), board.stands(2)],
        ["waiting children", "pending unclaimed"]
    );
}

#[test]
fn a_parent_edited_after_its_end_runs_again_but_one_edited_while_it_waits_does_not() {
    for (ends_first, expected) in [(true, CardState::Pending), (false, CardState::Waiting)] {
        let mut board = family(json!({}), &[json!({})]);
        if ends_first {
            board.steer(1, Steer::Cancel).unwrap();
        }
        let seen = board.status(1).last;
        board
            .steer(
                1,
                Steer::Edit {
                    fields: Box::new(spec(json!({"title": "new"}))),
                    seen,
                },
            )
            .unwrap();
        [Steer::Cancel, Steer::Retry]
            .into_iter()
            .for_each(|verb| drop(board.steer(1, verb).unwrap()));
        assert_eq!(board.status(1).state, expected);
    }
}

#[test]
fn a_child_that_keeps_asking_wakes_its_parent_once() {
    let mut board = family(json!({"wake": "each"}), &[json!({})]);
    let question = || Verdict::Blocked(Reason::new(Code::Question, "?"));
    board.work(2, question());
    board.work(1, done());
    board.steer(2, Steer::Answer("yes".into())).unwrap();
    board.work(2, question());
    assert_eq!(
        (wakes(&board), board.stands(1).as_str()),
        (vec![vec![2]], "waiting children")
    );
}

#[test]
fn a_retried_parent_makes_its_keyed_child_anew_only_if_it_was_done() {
    for (verdict, next_child) in [(done(), 3), (failed(), 2)] {
        let mut board = family(
            json!({"wake": "all", "max_attempts": 1}),
            &[json!({"key": "step"})],
        );
        board.work(2, done());
        board.work(1, verdict);
        board.steer(1, Steer::Retry).unwrap();
        let attempt = board.take(1).unwrap();
        assert_eq!(
            board
                .add_all(&[json!({"key": "step"})], Some(attempt))
                .unwrap(),
            [next_child]
        );
    }
}
