//! What people do to cards: holds, edits, retries, reviews and pauses.

use relevo_core::Intent;
use relevo_core::internal::{Evidence, Steer, judge};
use serde_json::json;

use crate::board::{Board, assert_mentions, assert_refused, done, done_with, failed, files};

#[test]
fn a_hold_lets_the_running_attempt_finish_and_stops_the_next() {
    let mut board = Board::new();
    board.add(json!({"backoff": "0s"}));
    let attempt = board.claim();
    board.steer(1, Steer::Hold);
    board.end(attempt, failed());
    board.assert_status(1, "blocked held");
    board.assert_claims(&[]);
    board.steer(1, Steer::Release);
    board.assert_claims(&[1]);
}

#[test]
fn a_hold_is_recorded_once_and_only_what_it_can_change_is_held_or_released() {
    let mut board = Board::new();
    board.add(json!({}));
    assert_refused(board.try_steer(1, Steer::Release));
    let attempt = board.claim();
    for steer in [Steer::Hold, Steer::Hold, Steer::Release, Steer::Cancel] {
        board.steer(1, steer);
    }
    assert_refused(board.try_steer(1, Steer::Hold));
    board.assert_history(1, "created claimed held released cancelled");
    let cancelled = board.events(4).remove(0);
    assert_eq!(cancelled.attempt, Some(attempt.number));
}

#[test]
fn an_edit_can_name_a_dependency_by_its_key() {
    let mut board = Board::new();
    board.add_all(json!([{}, {"key": "b"}]));
    board.edit(1, json!({"after": ["b"]})).unwrap();
    board.assert_claims(&[2]);
}

#[test]
fn an_answer_does_not_end_a_hold() {
    let mut board = Board::new();
    board.add(json!({}));
    let question = Intent::Ask {
        text: "which?".into(),
    };
    board.work(1, judge(Evidence::Declared(question)));
    board.steer(1, Steer::Hold);
    board.steer(1, Steer::Answer("this".into()));
    board.assert_status(1, "blocked held");
    assert_eq!(board.status(1).failures, 0);
}

#[test]
fn an_attempt_closes_against_the_fields_it_was_claimed_with() {
    let mut board = Board::new();
    board.add(json!({}));
    let attempt = board.claim();
    board.edit(1, json!({"review": "human"})).unwrap();
    board.end(attempt, done());
    board.assert_status(1, "done");

    board.steer(1, Steer::Retry);
    board.work(1, done());
    board.assert_status(1, "blocked review");
}

#[test]
fn an_edit_cannot_make_a_cycle_even_among_done_cards() {
    let mut board = Board::new();
    board.add_all(json!([{"key": "a"}, {"after": ["a"]}]));
    board.work(1, done());
    board.work(2, done());
    let error = board.edit(1, json!({"after": [2]})).unwrap_err();
    assert_mentions(&error, "2 -> 1");
}

#[test]
fn retrying_a_done_card_waits_for_running_dependents_and_outdates_done_ones() {
    let mut board = Board::new();
    board.add_all(json!([{"key": "a"}, {"key": "b", "after": ["a"]}, {"after": ["b"]}]));
    board.work(1, done());
    let dependent = board.claim();
    assert_refused(board.try_steer(1, Steer::Retry));

    board.end(dependent, done());
    board.work(3, done());
    board.steer(1, Steer::Retry);
    assert!(!board.status(1).outdated);
    assert!(board.status(2).outdated);
    assert!(board.status(3).outdated);
    assert_eq!(board.claim().number, 2);
}

#[test]
fn a_retry_outdates_each_done_dependent_once_and_no_other() {
    let mut board = Board::new();
    board.add_all(json!([
        {"key": "a"},
        {"key": "b", "after": ["a"]},
        {"after": ["a", "b"]},
        {"after": ["a"]},
    ]));
    for card in 1..=3 {
        board.work(card, done());
    }
    for _ in 0..2 {
        board.steer(1, Steer::Retry);
        board.work(1, done());
    }
    board.assert_history(3, "created claimed completed outdated");
    board.assert_history(4, "created");
}

#[test]
fn a_rejection_spends_a_failure_and_a_changed_file_voids_approval() {
    let mut board = Board::new();
    board.add(json!({"review": "human", "backoff": "0s"}));
    board.work(1, done_with(files("first draft")));
    board.steer(1, Steer::Reject("too short".into()));
    board.work(1, done_with(files("second draft")));
    assert_refused(board.try_steer(1, Steer::Approve(files("changed since"))));
    board.steer(1, Steer::Approve(files("second draft")));
    board.assert_status(1, "done");
    assert_eq!(board.status(1).failures, 1);
}

#[test]
fn a_pause_holds_back_every_lane() {
    let mut board = Board::new();
    board.add(json!({}));
    board.pause();
    board.assert_status(1, "pending paused");
    board.assert_claims(&[]);
    board.resume();
    board.assert_claims(&[1]);
}

#[test]
fn an_edit_does_not_cut_a_backoff_short() {
    let mut board = Board::new();
    board.add(json!({}));
    board.work(1, failed());
    board.edit(1, json!({"title": "renamed"})).unwrap();
    board.assert_status(1, "pending backoff");
}
