//! How attempts end, and what each ending costs its card.

use relevo_core::internal::{Answer, Command, Steer, Verdict};
use relevo_core::{CardState, Code, Reason, Span};
use serde_json::json;

use crate::board::{Board, LEASE, assert_refused, done, failed};

#[test]
fn backoff_doubles_up_to_ten_minutes_and_the_cap_ends_it() {
    let mut board = Board::new();
    board.add(json!({"backoff": "4m", "max_attempts": 4}));
    for seconds in [240, 480, 600] {
        board.work(1, failed());
        board.pass(Span::from_secs(seconds - 1));
        board.assert_status(1, "pending backoff");
        board.pass(Span::from_secs(1));
    }
    board.work(1, failed());
    board.assert_status(1, "failed worker_failed");
    assert_eq!(board.status(1).failures, 4);
}

#[test]
fn heartbeats_keep_a_lease_and_expiry_counts_toward_the_cap() {
    let mut board = Board::new();
    board.add(json!({"max_attempts": 2}));
    let attempt = board.claim();
    for _ in 0..3 {
        board.pass(Span::from_secs(59));
        board.send(Command::Heartbeat(attempt)).unwrap();
    }
    board.assert_history(1, "created claimed");

    board.pass(LEASE);
    board.claim();
    board.pass(LEASE);
    board.assert_history(1, "created claimed rescued claimed rescued failed");
    board.assert_status(1, "failed lease_expired");
    assert_eq!(board.status(1).failures, 2);
}

#[test]
fn a_jump_of_the_wall_clock_rescues_nothing() {
    let mut board = Board::new();
    board.add(json!({}));
    board.claim();
    board.now.wall = board.now.wall + Span::from_secs(86_400);
    board.pass(Span::from_secs(1));
    board.assert_history(1, "created claimed");
}

#[test]
fn an_accepted_ending_can_be_repeated_but_not_changed() {
    let mut board = Board::new();
    board.add(json!({}));
    let attempt = board.claim();
    board.end(attempt, done());
    let repeated = board.send(Command::End(attempt, done()));
    assert_eq!(repeated, Ok(Answer::Now(CardState::Done)));
    assert_refused(board.send(Command::End(attempt, failed())));
    assert_refused(board.try_steer(1, Steer::Cancel));
    board.assert_history(1, "created claimed completed");
}

#[test]
fn a_card_with_outputs_is_not_closed_on_its_workers_word() {
    let mut board = Board::new();
    board.add(json!({"outputs": ["a"]}));
    let attempt = board.claim();
    let unverified = Verdict::Done {
        summary: None,
        outputs: Vec::new(),
        verified: false,
    };
    assert_refused(board.send(Command::End(attempt, unverified)));
}

#[test]
fn interruptions_are_free_until_ten_in_a_row() {
    let mut board = Board::new();
    board.add(json!({"run": "true", "max_attempts": 1}));
    let interrupted = Verdict::Interrupted(Reason::new(Code::Interrupted, "stopped"));
    for _ in 0..10 {
        board.work(1, interrupted.clone());
    }
    board.assert_status(1, "blocked interrupted");
    assert_eq!(board.status(1).failures, 0);

    board.steer(1, Steer::Release);
    board.work(1, done());
    board.assert_status(1, "done");
}

#[test]
fn escalation_takes_the_last_attempt_and_never_the_first() {
    let mut board = Board::new();
    board.add(json!({"agent": "small", "escalate": "big", "max_attempts": 2}));
    board.add(json!({"agent": "small", "escalate": "big", "max_attempts": 1}));
    board.work(1, failed());
    assert_eq!(board.status(1).executor.to_string(), "agent:big");
    assert_eq!(board.status(2).executor.to_string(), "agent:small");
}
