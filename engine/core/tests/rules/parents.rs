//! Parents and children: when children start, when parents wake or close, and what a retry reopens.

use relevo_core::internal::{Steer, Verdict};
use relevo_core::{CardId, CardState, Change, Code, Executor, Reason};
use serde_json::{Value, json};

use crate::board::{Board, assert_mentions, done, failed};

/// A board on which card 1 has added these children, from card 2 on, and waits for them.
fn family(parent: Value, children: Value) -> Board {
    let mut board = Board::new();
    board.add(parent);
    let attempt = board.take(1).unwrap();
    board.add_children(attempt, children);
    board.assert_status(2, "pending parent_running");
    board.end(attempt, done());
    board
}

/// For each wake so far, the children whose news it brought.
fn wakes(board: &Board) -> Vec<Vec<CardId>> {
    let mut wakes = Vec::new();
    for event in board.events(0) {
        if let Change::Woken { children, .. } = event.change {
            wakes.push(children);
        }
    }
    wakes
}

fn question() -> Verdict {
    Verdict::Blocked(Reason::new(Code::Question, "?"))
}

#[test]
fn the_children_of_a_failed_attempt_are_cancelled_and_their_keys_freed() {
    let mut board = Board::new();
    board.add(json!({"backoff": "0s"}));
    let first = board.claim();
    assert_eq!(board.add_children(first, json!([{"key": "step"}])), [2]);
    board.end(first, failed());

    let second = board.claim();
    assert_eq!(board.add_children(second, json!([{"key": "step"}])), [3]);
    board.end(second, done());

    board.assert_status(2, "cancelled cancelled");
    board.work(3, done());
    board.assert_status(1, "done");
}

#[test]
fn a_parent_fails_once_no_child_can_go_on_and_retry_reruns_only_the_unfinished() {
    let children = json!([{}, {"key": "b", "max_attempts": 1}, {"after": ["b"]}]);
    let mut board = family(json!({}), children);
    board.work(3, failed());
    board.assert_status(1, "waiting children");
    board.work(2, done());
    board.assert_status(1, "failed child_failed");

    board.steer(1, Steer::Retry);
    board.work(3, done());
    board.work(4, done());
    board.assert_history(1, "created claimed waiting failed retried completed");
    board.assert_history(2, "created claimed completed");
}

#[test]
fn retrying_a_child_reopens_its_ancestors() {
    let mut board = family(json!({}), json!([{"max_attempts": 1}]));
    board.work(2, failed());
    board.steer(2, Steer::Retry);
    board.assert_status(1, "waiting children");
}

#[test]
fn endings_that_arrive_while_a_parent_is_awake_come_with_its_next_wake() {
    let children = json!([{}, {"max_attempts": 1}, {}, {}]);
    let mut board = family(json!({"wake": "each"}), children);
    board.work(2, done());

    let awake = board.take(1).unwrap();
    board.work(3, failed());
    board.steer(4, Steer::Cancel);
    board.work(5, question());
    board.steer(1, Steer::Note("its own note".into()));
    board.end(awake, done());

    board.work(1, done());
    assert_eq!(wakes(&board), [vec![2], vec![3, 4, 5]]);
    board.assert_status(1, "waiting children");
}

#[test]
fn wake_all_waits_for_the_last_child() {
    let mut board = family(json!({"wake": "all"}), json!([{}, {}]));
    board.work(2, done());
    board.work(3, done());
    board.work(1, done());
    assert_eq!(wakes(&board), [[2, 3]]);
    board.assert_status(1, "done");
}

#[test]
fn a_parent_with_outputs_goes_to_the_engine_to_be_verified() {
    let mut board = family(json!({"outputs": ["a"]}), json!([{}]));
    board.work(2, done());
    let parent = board.status(1);
    assert!(parent.closing);
    assert_eq!(parent.executor, Executor::Command);
}

#[test]
fn a_hold_and_a_cancel_reach_descendants() {
    let mut board = family(json!({}), json!([{}]));
    board.steer(1, Steer::Hold);
    board.assert_claims(&[]);
    board.assert_status(2, "pending held");
    board.steer(1, Steer::Cancel);
    board.assert_status(2, "cancelled cancelled");
}

#[test]
fn a_child_cannot_wait_for_its_own_ancestor() {
    let mut board = Board::new();
    board.add_all(json!([{"key": "top"}, {"after": ["top"]}]));
    let attempt = board.claim();
    for awaited in [1, 2] {
        let added = board.try_add(Some(attempt), json!([{"after": [awaited]}]));
        assert_mentions(&added.unwrap_err(), "cycle");
    }
}

#[test]
fn a_parent_that_never_closes_meets_the_cap_on_wakes() {
    let mut board = Board::new();
    board.writer.policy.max_wakes = 2;
    board.add(json!({"wake": "each"}));
    for child in 2..=4 {
        let attempt = board.take(1).unwrap();
        board.add_children(attempt, json!([{}]));
        board.end(attempt, done());
        board.work(child, done());
    }
    board.assert_status(1, "failed limit");
}

#[test]
fn a_child_cannot_be_retried_under_a_result_that_awaits_review() {
    let mut board = family(json!({"review": "human"}), json!([{}]));
    board.work(2, done());
    let error = board.try_steer(2, Steer::Retry).unwrap_err();
    assert_mentions(&error, "review");
}

#[test]
fn a_parent_that_skips_cancels_its_open_children() {
    let mut board = family(json!({"wake": "each"}), json!([{}, {}]));
    board.work(2, done());
    board.work(1, Verdict::Skipped("enough".into()));
    board.assert_status(1, "done");
    board.assert_status(3, "cancelled cancelled");
}

#[test]
fn a_retry_leaves_what_is_under_a_done_child() {
    let mut board = family(json!({}), json!([{"wake": "each"}, {"max_attempts": 1}]));
    // Card 2 is done although its own child, card 4, failed.
    let attempt = board.take(2).unwrap();
    board.add_children(attempt, json!([{"max_attempts": 1}]));
    board.end(attempt, done());
    board.work(4, failed());
    board.work(2, done());

    board.work(3, failed());
    board.steer(1, Steer::Retry);
    board.assert_status(3, "pending unclaimed");
    board.assert_status(4, "failed worker_failed");
}

#[test]
fn a_cancelled_parent_waits_for_its_children_again_on_a_retry() {
    let mut board = family(json!({}), json!([{}]));
    board.steer(1, Steer::Cancel);
    board.steer(1, Steer::Retry);
    board.assert_status(1, "waiting children");
    board.assert_status(2, "pending unclaimed");
}

#[test]
fn a_parent_edited_after_its_end_runs_again() {
    let mut board = family(json!({}), json!([{}]));
    board.steer(1, Steer::Cancel);
    board.edit(1, json!({"title": "new"})).unwrap();
    // Cancelling it again is allowed, and changes nothing.
    board.steer(1, Steer::Cancel);
    board.steer(1, Steer::Retry);
    assert_eq!(board.status(1).state, CardState::Pending);
}

#[test]
fn a_parent_edited_while_it_waits_does_not_run_again() {
    let mut board = family(json!({}), json!([{}]));
    board.edit(1, json!({"title": "new"})).unwrap();
    board.steer(1, Steer::Cancel);
    board.steer(1, Steer::Retry);
    assert_eq!(board.status(1).state, CardState::Waiting);
}

#[test]
fn a_child_that_keeps_asking_wakes_its_parent_once() {
    let mut board = family(json!({"wake": "each"}), json!([{}]));
    board.work(2, question());
    board.work(1, done());
    board.steer(2, Steer::Answer("yes".into()));
    board.work(2, question());
    assert_eq!(wakes(&board), [[2]]);
    board.assert_status(1, "waiting children");
}

#[test]
fn a_retried_parent_makes_its_keyed_child_anew_only_if_it_was_done() {
    let step = json!([{"key": "step"}]);
    for (verdict, expected_id) in [(done(), 3), (failed(), 2)] {
        let mut board = family(json!({"wake": "all", "max_attempts": 1}), step.clone());
        board.work(2, done());
        board.work(1, verdict);
        board.steer(1, Steer::Retry);
        let attempt = board.take(1).unwrap();
        assert_eq!(board.add_children(attempt, step.clone()), [expected_id]);
    }
}
