use relevo_core::internal::*;
use serde_json::json;

use crate::board::*;

#[test]
fn an_agent_meets_the_caps_on_children_and_depth_and_a_person_does_not() {
    let (mut board, child) = (Board::new(), json!({"agent": "a"}));
    (board.writer.policy.max_children, board.actor) = (3, Actor::agent("a"));
    board.add(child.clone());
    for (card, next) in [(1, 2), (2, 5)] {
        let attempt = board.take(card).unwrap();
        let added = [2, 2, 1, 1, 0].map(|count| {
            board
                .add_all(&vec![child.clone(); count], Some(attempt))
                .is_ok()
        });
        assert_eq!(
            (added, board.look(|state| state.ancestors(next).next())),
            ([true, false, true, false, true], Some(card))
        );
        board.end(attempt, done());
    }
    let first = board.take(3).unwrap();
    assert!(
        board
            .add_all(&vec![child.clone(); 4], Some(first))
            .unwrap_err()
            .message()
            .contains("3 children")
    );
    let deepest = board.take(5).unwrap();
    assert!(
        board
            .add_all(&[json!({})], Some(deepest))
            .unwrap_err()
            .message()
            .contains("3 levels")
    );
    board.actor = Actor::user("ana");
    board.add_all(&vec![child; 4], Some(deepest)).unwrap();
}

#[test]
fn with_a_depth_of_one_an_agent_adds_no_child() {
    let mut board = Board::new();
    (board.writer.policy.max_depth, board.actor) = (1, Actor::agent("a"));
    board.add(json!({"agent": "a"}));
    let attempt = board.take(1).unwrap();
    assert!(
        board
            .add_all(&[json!({})], Some(attempt))
            .unwrap_err()
            .message()
            .contains("1 levels")
    );
}

#[test]
fn a_handoff_moves_the_card_at_no_cost_until_the_eleventh() {
    let mut board = Board::new();
    board.add(json!({"agent": "a"}));
    let hand_off = |board: &mut Board| {
        board.work(
            1,
            Verdict::HandedOff {
                agent: "b".into(),
                text: String::new(),
            },
        );
        board.status(1)
    };
    let tenth = (0..10)
        .map(|_| hand_off(&mut board))
        .collect::<Vec<_>>()
        .remove(9);
    assert_eq!(
        (tenth.executor, tenth.failures),
        (Executor::Agent("b".into()), 0)
    );
    assert_eq!(hand_off(&mut board).failures, 1);
}

#[test]
fn a_reviewers_verdict_decides_and_without_one_a_person_must() {
    let file = |hash: &str| {
        vec![FileRecord {
            path: "a".into(),
            bytes: 1,
            hash: hash.into(),
        }]
    };
    let reviewed = |approved, hash| Verdict::Reviewed {
        approved,
        text: "so".into(),
        files: file(hash),
    };
    let cases = [
        (reviewed(true, "1"), "done"),
        (reviewed(true, "2"), "failed rejected"),
        (reviewed(false, "1"), "failed rejected"),
        (Verdict::Skipped("no".into()), "blocked review"),
    ];
    for (verdict, expected) in cases {
        let mut board = Board::new();
        board.add(json!({"run": "x", "review": "critic", "priority": 5, "max_attempts": 1}));
        board.work(
            1,
            Verdict::Done {
                summary: None,
                outputs: file("1"),
                verified: true,
            },
        );
        let review = &json!(board.events(3)[0])["fields"];
        assert_eq!(
            json!([review["agent"], review["priority"], review["reviews"]]),
            json!(["critic", 5, true])
        );
        board.work(2, verdict);
        assert_eq!(board.stands(1), expected);
    }
}

#[test]
fn rejected_work_cannot_pass_as_a_skip() {
    let (mut board, skip) = (Board::new(), || Verdict::Skipped("nothing".into()));
    board
        .add_all(
            &[(); 2].map(|()| json!({"run": "x", "review": "human", "backoff": "0s"})),
            None,
        )
        .unwrap();
    board.work(1, done());
    board.steer(1, Steer::Reject("no".into())).unwrap();
    board.work(2, failed());
    [1, 2].into_iter().for_each(|card| board.work(card, skip()));
    assert_eq!(
        [board.stands(1), board.stands(2)],
        ["blocked review", "done"]
    );
}

#[test]
fn spending_counts_what_a_cancelled_attempt_used_but_no_attempt_lost_to_an_outage() {
    let mut board = Board::new();
    board.add(json!({"agent": "a"}));
    let usage = Some(Box::new(Usage {
        usd: Some(1.5),
        ..Usage::default()
    }));
    let measured = Change::Measured {
        usage,
        touched: Vec::new(),
        branch: Some("b".into()),
        commit: None,
    };
    for code in [Code::HarnessDown, Code::HarnessDown, Code::Interrupted] {
        board.work(1, Verdict::Interrupted(Reason::new(code, "")));
    }
    let attempt = board.take(1).unwrap();
    board
        .send(Command::Record(attempt, measured.clone()))
        .unwrap();
    board.steer(1, Steer::Cancel).unwrap();
    board
        .send(Command::Record(attempt, measured.clone()))
        .unwrap();
    board.send(Command::Stopped(attempt)).unwrap();
    assert!(board.send(Command::Record(attempt, measured)).is_err());
    let (spent, has_branch) = board.look(|state| {
        (
            state.spent_since(Time::from_millis(0), Some("a")),
            state.has_branch(1),
        )
    });
    assert_eq!((spent.usd, spent.attempts, has_branch), (3.0, 2, true));
}
