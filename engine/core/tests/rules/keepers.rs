//! The commands with which the engine runs cards itself: offers, takes, reports and stops.

use relevo_core::internal::{Answer, Assignee, Attempt, Command, Steer, Taker};
use relevo_core::{CardId, CardState, Change, Code, Executor, Intent, Reason};
use serde_json::json;

use crate::board::{Board, LEASE, done};

fn offered(board: &mut Board, taker: Taker, within: Option<CardId>) -> Vec<CardId> {
    let offer = Command::Offer {
        executors: vec![Executor::Command],
        taker,
        within,
        count: 9,
    };
    board.send(offer).unwrap().into_cards()
}

#[test]
fn an_offer_holds_what_that_taker_can_start_within_that_run() {
    let mut board = Board::new();
    board.add_all(json!([{"run": "x"}, {"run": "x"}]));
    let parent = board.take(2).unwrap();
    let children = json!([
        {"run": "x"},                   // 3
        {"run": "x", "priority": 1},    // 4
        {"run": "x", "needs": ["gpu"]}, // 5 is not for the server.
        {"run": "x", "after": [1]},     // 6 is not ready.
        {},                             // 7 is for an outside worker.
        {"run": "x", "dir": "/etc"},    // 8 cannot leave the server.
    ]);
    board.add_children(parent, children);
    board.end(parent, done());

    assert_eq!(offered(&mut board, Taker::server(), Some(2)), [4, 3, 8]);
    let worker = Taker {
        flows: Vec::new(),
        tags: vec!["gpu".into()],
        only_tagged: false,
    };
    assert_eq!(offered(&mut board, worker, None), [4, 1, 3, 5]);
    assert!(board.take(6).is_err());
    assert!(board.take(2).is_err());
}

#[test]
fn what_was_decided_on_an_older_view_of_a_card_is_refused() {
    let mut board = Board::new();
    board.add(json!({"run": "x"}));
    let block = Command::Block {
        card: 1,
        seen: 1,
        reason: Reason::new(Code::InputMissing, "a.md"),
    };
    board.send(block).unwrap();
    assert!(board.send(Command::Unblock { card: 1, seen: 1 }).is_err());
    board.assert_status(1, "blocked input_missing");

    board.send(Command::Unblock { card: 1, seen: 2 }).unwrap();
    let stale_take = Command::Take {
        card: 1,
        seen: 2,
        assignee: None,
    };
    assert!(board.send(stale_take).is_err());
    board.take(1).unwrap();
}

#[test]
fn an_intent_is_recorded_once_and_closes_nothing() {
    let mut board = Board::new();
    board.add(json!({"run": "x"}));
    let attempt = board.take(1).unwrap();
    let intent = Intent::Skip {
        text: "nothing".into(),
    };
    let report = Command::Report(attempt, intent.clone());
    board.send(report.clone()).unwrap();
    board.send(report).unwrap();
    board.assert_history(1, "created claimed reported");
    let (reported, _has_children) = board.look(|state| state.progress(1));
    assert_eq!(reported, Some(intent));

    let own_approval = Command::Record(attempt, Change::Approved {});
    assert!(board.send(own_approval).is_err());
}

#[test]
fn only_a_card_with_nothing_to_verify_closes_in_a_batch() {
    let mut board = Board::new();
    board.add_all(json!([{}, {"outputs": ["a"]}, {"timeout": "1s"}]));
    let attempts = board.claim_up_to(3);
    let mut complete = |attempt| board.send(Command::CompleteIfPlain(attempt, None));
    assert_eq!(complete(attempts[0]), Ok(Answer::Now(CardState::Done)));
    assert_eq!(complete(attempts[1]), Ok(Answer::Nothing));
    assert_eq!(complete(attempts[2]), Ok(Answer::Nothing));
}

#[test]
fn a_cancelled_remote_attempt_holds_its_card_until_its_own_stop_or_the_end_of_its_lease() {
    let mut board = Board::new();
    board.add(json!({"run": "x"}));
    let assignee = Assignee {
        worker: "far".into(),
        instance: "1".into(),
        lease: LEASE,
    };
    let take_for_worker = Command::Take {
        card: 1,
        seen: 1,
        assignee: Some(assignee),
    };
    board.send(take_for_worker).unwrap();
    board.steer(1, Steer::Cancel);
    board.steer(1, Steer::Retry);

    let another_attempt = Attempt { card: 1, number: 7 };
    board.send(Command::Stopped(another_attempt)).unwrap();
    assert!(board.take(1).is_err());

    board.pass(LEASE);
    board.take(1).unwrap();
    board.assert_history(1, "created claimed cancelled retried stopped claimed");
}
