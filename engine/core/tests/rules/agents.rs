//! What is special to agents: the caps on their children, handoffs, reviews and spending.

use relevo_core::internal::{Command, Steer, Verdict};
use relevo_core::{Actor, Change, Code, Executor, Reason, Time, Usage};
use serde_json::{Value, json};

use crate::board::{Board, assert_mentions, done, done_with, failed, files};

fn agent_cards(count: usize) -> Value {
    json!(vec![json!({"agent": "a"}); count])
}

#[test]
fn an_agent_meets_the_caps_on_children_and_depth_and_a_person_does_not() {
    let mut board = Board::new();
    board.writer.policy.max_children = 3;
    board.actor = Actor::agent("a");
    board.add_all(agent_cards(1));
    for (parent, first_child) in [(1, 2), (2, 5)] {
        let attempt = board.take(parent).unwrap();
        for (count, fits) in [(2, true), (2, false), (1, true), (1, false), (0, true)] {
            let added = board.try_add(Some(attempt), agent_cards(count));
            assert_eq!(added.is_ok(), fits, "{count} more under card {parent}");
        }
        let above = board.look(|state| state.ancestors(first_child).next());
        assert_eq!(above, Some(parent));
        board.end(attempt, done());
    }

    let childless = board.take(3).unwrap();
    let too_many = board.try_add(Some(childless), agent_cards(4));
    assert_mentions(&too_many.unwrap_err(), "3 children");

    let deepest = board.take(5).unwrap();
    let too_deep = board.try_add(Some(deepest), json!([{}]));
    assert_mentions(&too_deep.unwrap_err(), "3 levels");

    board.actor = Actor::user("ana");
    board.add_children(deepest, agent_cards(4));
}

#[test]
fn with_a_depth_of_one_an_agent_adds_no_child() {
    let mut board = Board::new();
    board.writer.policy.max_depth = 1;
    board.actor = Actor::agent("a");
    board.add(json!({"agent": "a"}));
    let attempt = board.take(1).unwrap();
    let error = board.try_add(Some(attempt), json!([{}])).unwrap_err();
    assert_mentions(&error, "1 levels");
}

#[test]
fn a_handoff_moves_the_card_at_no_cost_until_the_eleventh() {
    let mut board = Board::new();
    board.add(json!({"agent": "a"}));
    let handoff = Verdict::HandedOff {
        agent: "b".into(),
        text: String::new(),
    };
    for _ in 0..10 {
        board.work(1, handoff.clone());
    }
    assert_eq!(board.status(1).executor, Executor::Agent("b".into()));
    assert_eq!(board.status(1).failures, 0);
    board.work(1, handoff);
    assert_eq!(board.status(1).failures, 1);
}

#[test]
fn a_reviewers_verdict_decides_and_without_one_a_person_must() {
    let approval = |hash| Verdict::Reviewed {
        approved: true,
        text: "so".into(),
        files: files(hash),
    };
    let rejection = Verdict::Reviewed {
        approved: false,
        text: "so".into(),
        files: files("submitted"),
    };
    let cases = [
        (approval("submitted"), "done"),
        (approval("changed since"), "failed rejected"),
        (rejection, "failed rejected"),
        (Verdict::Skipped("no".into()), "blocked review"),
    ];
    for (verdict, expected) in cases {
        let mut board = Board::new();
        board.add(json!({"run": "x", "review": "critic", "priority": 5, "max_attempts": 1}));
        board.work(1, done_with(files("submitted")));
        let review_created = json!(board.events(3)[0]);
        assert_eq!(review_created["fields"]["agent"], "critic");
        assert_eq!(review_created["fields"]["priority"], 5);
        assert_eq!(review_created["fields"]["reviews"], true);
        board.work(2, verdict);
        board.assert_status(1, expected);
    }
}

#[test]
fn rejected_work_cannot_pass_as_a_skip() {
    let mut board = Board::new();
    let card = json!({"run": "x", "review": "human", "backoff": "0s"});
    let skip = Verdict::Skipped("nothing".into());

    let rejected = board.add(card.clone());
    board.work(rejected, done());
    board.steer(rejected, Steer::Reject("no".into()));
    board.work(rejected, skip.clone());
    board.assert_status(rejected, "blocked review");

    let only_failed = board.add(card);
    board.work(only_failed, failed());
    board.work(only_failed, skip);
    board.assert_status(only_failed, "done");
}

#[test]
fn spending_counts_what_a_cancelled_attempt_used_but_no_attempt_lost_to_an_outage() {
    let mut board = Board::new();
    board.add(json!({"agent": "a"}));
    for code in [Code::HarnessDown, Code::HarnessDown, Code::Interrupted] {
        board.work(1, Verdict::Interrupted(Reason::new(code, "")));
    }

    let attempt = board.take(1).unwrap();
    let usage = Usage {
        usd: Some(1.5),
        ..Usage::default()
    };
    let measured = Change::Measured {
        usage: Some(Box::new(usage)),
        touched: Vec::new(),
        branch: Some("b".into()),
        session: None,
        commit: Some("c".into()),
    };
    let measure = Command::Record(attempt, measured);
    board.send(measure.clone()).unwrap();
    board.steer(1, Steer::Cancel);
    board.send(measure.clone()).unwrap();
    board.send(Command::Stopped(attempt)).unwrap();
    assert!(board.send(measure).is_err());

    let spent = board.look(|state| state.spent_since(Time::from_millis(0), Some("a")));
    assert_eq!(spent.usd, 3.0);
    assert_eq!(spent.attempts, 2);
    assert!(board.look(|state| state.has_branch(1)));
}
