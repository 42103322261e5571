//! Named locks, and the locks on output paths.

use relevo_core::CardId;
use relevo_core::internal::{Attempt, Command, Steer};
use serde_json::json;

use crate::board::{Board, done, failed};

fn first_attempt(card: CardId) -> Attempt {
    Attempt { card, number: 1 }
}

#[test]
fn a_lock_lasts_through_retries_until_its_card_ends() {
    let mut board = Board::new();
    board.add_all(json!([{"locks": ["db"]}, {"locks": ["db"]}, {"locks": ["db2"]}]));
    board.assert_claims(&[1, 3]);
    board.end(first_attempt(1), failed());
    board.assert_claims(&[]);
    board.assert_status(2, "pending locked");
    board.steer(1, Steer::Cancel);
    board.assert_claims(&[2]);
}

#[test]
fn path_locks_cover_subfolders_and_ignore_case_and_unicode_form() {
    let mut board = Board::new();
    board.add_all(json!([
        {"outputs": ["Año/notes"]},
        {"outputs": ["an\u{303}o/NOTES/a.md"]},
        {"outputs": ["año"]},
        {"outputs": ["./x/../año/*.md"]},
        {"outputs": ["año/notes2"]},
    ]));
    board.assert_claims(&[1, 5]);
}

#[test]
fn a_cancelled_card_keeps_its_locks_and_its_retry_waits_until_its_processes_are_gone() {
    let mut board = Board::new();
    board.add_all(json!([{"run": "x", "locks": ["db"]}, {"locks": ["db"]}]));
    let attempt = board.take(1).unwrap();
    board.steer(1, Steer::Cancel);
    board.steer(1, Steer::Retry);
    board.assert_claims(&[]);
    board.assert_status(1, "pending stopping");
    board.send(Command::Stopped(attempt)).unwrap();
    board.assert_claims(&[2]);
}

#[test]
fn children_borrow_their_parents_lock_one_at_a_time() {
    let mut board = Board::new();
    let two_with_one_lock = json!([{"locks": ["db"]}, {"locks": ["db"]}]);
    board.add_all(two_with_one_lock.clone());
    let parent = board.claim();
    board.add_children(parent, two_with_one_lock);
    board.end(parent, done());
    for next in [3, 4, 2] {
        board.assert_claims(&[next]);
        board.end(first_attempt(next), done());
    }
}

#[test]
fn a_ring_of_waits_blocks_as_a_deadlock() {
    let mut board = Board::new();
    board.add_all(json!([{"locks": ["a"]}, {"locks": ["b"]}]));
    let parents = board.claim_up_to(2);
    for (parent, others_lock) in parents.into_iter().zip(["b", "a"]) {
        board.add_children(parent, json!([{"locks": [others_lock]}]));
        board.end(parent, done());
    }
    board.assert_claims(&[]);
    board.assert_status(3, "blocked deadlock");
}

#[test]
fn a_claim_that_passes_over_a_locked_card_takes_no_more_than_it_asked_for() {
    let mut board = Board::new();
    board.add_all(json!([{"locks": ["db"]}, {"locks": ["db"]}, {}, {}]));
    assert_eq!(board.claim_up_to(2), [first_attempt(1), first_attempt(3)]);
}
