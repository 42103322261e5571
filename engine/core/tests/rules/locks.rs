use relevo_core::internal::*;
use serde_json::json;

use crate::board::*;

#[test]
fn a_lock_lasts_through_retries_until_its_card_ends() {
    let mut board = Board::new();
    board
        .add_all(
            &[
                json!({"locks": ["db"]}),
                json!({"locks": ["db"]}),
                json!({"locks": ["db2"]}),
            ],
            None,
        )
        .unwrap();
    assert_eq!(board.claimable(), [1, 3]);
    board.end(Attempt { card: 1, number: 1 }, failed());
    assert_eq!(
        (board.claimable(), board.stands(2).as_str()),
        (vec![], "pending locked")
    );
    board.steer(1, Steer::Cancel).unwrap();
    assert_eq!(board.claimable(), [2]);
}

#[test]
fn path_locks_cover_subfolders_and_ignore_case_and_unicode_form() {
    let mut board = Board::new();
    let outputs = [
        "Año/notes",
        "an\u{303}o/NOTES/a.md",
        "año",
        "./x/../año/*.md",
        "año/notes2",
    ];
    board
        .add_all(&outputs.map(|output| json!({"outputs": [output]})), None)
        .unwrap();
    assert_eq!(board.claimable(), [1, 5]);
}

#[test]
fn a_cancelled_card_keeps_its_locks_and_its_retry_waits_until_its_processes_are_gone() {
    let mut board = Board::new();
    board
        .add_all(
            &[
                json!({"run": "x", "locks": ["db"]}),
                json!({"locks": ["db"]}),
            ],
            None,
        )
        .unwrap();
    let attempt = board.take(1).unwrap();
    board.steer(1, Steer::Cancel).unwrap();
    board.steer(1, Steer::Retry).unwrap();
    assert_eq!(
        (board.claimable(), board.stands(1).as_str()),
        (vec![], "pending stopping")
    );
    board.send(Command::Stopped(attempt)).unwrap();
    assert_eq!(board.claimable(), [2]);
}

#[test]
fn children_borrow_their_parents_lock_one_at_a_time() {
    let mut board = Board::new();
    let locked = json!({"locks": ["db"]});
    board
        .add_all(&[locked.clone(), locked.clone()], None)
        .unwrap();
    let parent = board.claim();
    board
        .add_all(&[locked.clone(), locked], Some(parent))
        .unwrap();
    board.end(parent, done());
    for next in [3, 4, 2] {
        assert_eq!(board.claimable(), [next]);
        board.end(
            Attempt {
                card: next,
                number: 1,
            },
            done(),
        );
    }
}

#[test]
fn a_ring_of_waits_blocks_as_a_deadlock() {
    let mut board = Board::new();
    board
        .add_all(&[json!({"locks": ["a"]}), json!({"locks": ["b"]})], None)
        .unwrap();
    for (parent, wanted) in board.claim_all(2).into_iter().zip(["b", "a"]) {
        board
            .add_all(&[json!({"locks": [wanted]})], Some(parent))
            .unwrap();
        board.end(parent, done());
    }
    assert!(board.claimable().is_empty());
    assert_eq!(board.stands(3), "blocked deadlock");
}

#[test]
fn a_claim_that_passes_over_a_locked_card_takes_no_more_than_it_asked_for() {
    let mut board = Board::new();
    board
        .add_all(
            &[
                json!({"locks": ["db"]}),
                json!({"locks": ["db"]}),
                json!({}),
                json!({}),
            ],
            None,
        )
        .unwrap();
    assert_eq!(
        board
            .claim_all(2)
            .iter()
            .map(|attempt| attempt.card)
            .collect::<Vec<_>>(),
        [1, 3]
    );
}
