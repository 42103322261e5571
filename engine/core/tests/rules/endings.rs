use relevo_core::ErrorKind;
use relevo_core::internal::*;
use serde_json::json;

use crate::board::*;

#[test]
fn backoff_doubles_up_to_ten_minutes_and_the_cap_ends_it() {
    let mut board = Board::new();
    board.add(json!({"backoff": "4m", "max_attempts": 4}));
    for seconds in [240, 480, 600] {
        board.work(1, failed());
        board.pass(Span::from_secs(seconds - 1));
        assert_eq!(board.stands(1), "pending backoff");
        board.pass(Span::from_secs(1));
    }
    board.work(1, failed());
    assert_eq!(
        (board.stands(1).as_str(), board.status(1).failures),
        ("failed worker_failed", 4)
    );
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
    assert_eq!(board.story(1), "created claimed");
    board.pass(LEASE);
    board.claim();
    board.pass(LEASE);
    assert_eq!(
        board.story(1),
        "created claimed rescued claimed rescued failed"
    );
    assert_eq!(
        (board.stands(1).as_str(), board.status(1).failures),
        ("failed lease_expired", 2)
    );
}

#[test]
fn a_jump_of_the_wall_clock_rescues_nothing() {
    let mut board = Board::new();
    board.add(json!({}));
    board.claim();
    board.now.wall = board.now.wall + Span::from_secs(86_400);
    board.pass(Span::from_secs(1));
    assert_eq!(board.story(1), "created claimed");
}

#[test]
fn an_accepted_ending_can_be_repeated_but_not_changed() {
    let mut board = Board::new();
    board.add(json!({}));
    let attempt = board.claim();
    board.end(attempt, done());
    assert_eq!(
        board.send(Command::End(attempt, done())),
        Ok(Answer::Now(CardState::Done))
    );
    assert_eq!(
        board
            .send(Command::End(attempt, failed()))
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );
    assert_eq!(
        board.steer(1, Steer::Cancel).unwrap_err().kind(),
        ErrorKind::Refused
    );
    assert_eq!(board.story(1), "created claimed completed");
}

#[test]
fn a_card_with_outputs_is_not_closed_on_its_workers_word() {
    let mut board = Board::new();
    board.add(json!({"outputs": ["a"]}));
    let attempt = board.claim();
    let unverified = Verdict::Done {
        summary: None,
        outputs: vec![],
        verified: false,
    };
    assert_eq!(
        board
            .send(Command::End(attempt, unverified))
            .unwrap_err()
            .kind(),
        ErrorKind::Refused
    );
}

#[test]
fn interruptions_are_free_until_ten_in_a_row() {
    let mut board = Board::new();
    board.add(json!({"run": "true", "max_attempts": 1}));
    for _ in 0..10 {
        board.work(
            1,
            Verdict::Interrupted(Reason::new(Code::Interrupted, "stopped")),
        );
    }
    assert_eq!(
        (board.stands(1).as_str(), board.status(1).failures),
        ("blocked interrupted", 0)
    );
    board.steer(1, Steer::Release).unwrap();
    board.work(1, done());
    assert_eq!(board.stands(1), "done");
}

#[test]
fn escalation_takes_the_last_attempt_and_never_the_first() {
    let mut board = Board::new();
    board.add(json!({"agent": "small", "escalate": "big", "max_attempts": 2}));
    board.add(json!({"agent": "small", "escalate": "big", "max_attempts": 1}));
    board.work(1, failed());
    assert_eq!(
        [1, 2].map(|id| board.status(id).executor.to_string()),
        ["agent:big", "agent:small"]
    );
}
