use relevo_core::internal::*;
use serde_json::json;

use crate::board::*;

fn offered(board: &mut Board, taker: Taker, within: Option<CardId>) -> Vec<CardId> {
    board
        .send(Command::Offer {
            executors: vec![Executor::Command],
            taker,
            within,
            count: 9,
        })
        .unwrap()
        .into_cards()
}

#[test]
fn an_offer_holds_what_that_taker_can_start_within_that_run() {
    let (mut board, worker) = (
        Board::new(),
        Taker {
            tags: vec!["gpu".into()],
            only_tagged: false,
        },
    );
    board
        .add_all(&[json!({"run": "x"}), json!({"run": "x"})], None)
        .unwrap();
    let parent = board.take(2).unwrap();
    let children = json!([{"run": "x"}, {"run": "x", "priority": 1}, {"run": "x", "needs": ["gpu"]}, {"run": "x", "after": [1]}, {}, {"run": "x", "dir": "/etc"}]);
    board
        .add_all(children.as_array().unwrap(), Some(parent))
        .unwrap();
    board.end(parent, done());
    assert_eq!(offered(&mut board, Taker::server(), Some(2)), [4, 3, 8]);
    assert_eq!(offered(&mut board, worker, None), [4, 1, 3, 5]);
    assert!(board.take(6).is_err() && board.take(2).is_err());
}

#[test]
fn what_was_decided_on_an_older_view_of_a_card_is_refused() {
    let (mut board, reason) = (Board::new(), Reason::new(Code::InputMissing, "a.md"));
    board.add(json!({"run": "x"}));
    board
        .send(Command::Block {
            card: 1,
            seen: 1,
            reason,
        })
        .unwrap();
    assert!(board.send(Command::Unblock { card: 1, seen: 1 }).is_err());
    assert_eq!(board.stands(1), "blocked input_missing");
    board.send(Command::Unblock { card: 1, seen: 2 }).unwrap();
    assert!(
        board
            .send(Command::Take {
                card: 1,
                seen: 2,
                assignee: None
            })
            .is_err()
    );
    board.take(1).unwrap();
}

#[test]
fn an_intent_is_recorded_once_and_closes_nothing() {
    let (mut board, intent) = (
        Board::new(),
        Intent::Skip {
            text: "nothing".into(),
        },
    );
    board.add(json!({"run": "x"}));
    let attempt = board.take(1).unwrap();
    (0..2).for_each(|_| {
        drop(
            board
                .send(Command::Report(attempt, intent.clone()))
                .unwrap(),
        )
    });
    assert_eq!(
        (
            board.story(1).as_str(),
            board.look(|state| state.progress(1).0)
        ),
        ("created claimed reported", Some(intent))
    );
    assert!(
        board
            .send(Command::Record(attempt, Change::Approved {}))
            .is_err()
    );
}

#[test]
fn only_a_card_with_nothing_to_verify_closes_in_a_batch() {
    let mut board = Board::new();
    board
        .add_all(
            &[
                json!({}),
                json!({"outputs": ["a"]}),
                json!({"timeout": "1s"}),
            ],
            None,
        )
        .unwrap();
    let answers: Vec<_> = board
        .claim_all(3)
        .into_iter()
        .map(|attempt| board.send(Command::CompleteIfPlain(attempt, None)).unwrap())
        .collect();
    assert_eq!(
        answers,
        [
            Answer::Now(CardState::Done),
            Answer::Nothing,
            Answer::Nothing
        ]
    );
}

#[test]
fn a_cancelled_remote_attempt_holds_its_card_until_its_own_stop_or_the_end_of_its_lease() {
    let (mut board, assignee) = (
        Board::new(),
        Assignee {
            worker: "far".into(),
            instance: "1".into(),
            lease: LEASE,
        },
    );
    board.add(json!({"run": "x"}));
    board
        .send(Command::Take {
            card: 1,
            seen: 1,
            assignee: Some(assignee),
        })
        .unwrap();
    [Steer::Cancel, Steer::Retry]
        .into_iter()
        .for_each(|verb| drop(board.steer(1, verb).unwrap()));
    board
        .send(Command::Stopped(Attempt { card: 1, number: 7 }))
        .unwrap();
    assert!(board.take(1).is_err());
    board.pass(LEASE);
    board.take(1).unwrap();
    assert_eq!(
        board.story(1),
        "created claimed cancelled retried stopped claimed"
    );
}
