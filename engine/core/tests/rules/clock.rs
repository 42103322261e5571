//! A wall clock that is wrong for a while, and is then put right.

use relevo_core::internal::{Change, Code, Command, Past, Reason, Source, Span, Time};
use serde_json::json;

use crate::board::{Board, failed, spec};

const HOUR: Span = Span::from_secs(3600);
const DAY: Span = Span::from_secs(86_400);
const YEARS: Span = Span::from_secs(1000 * 86_400 + 5 * 3600);

fn set_clock(board: &mut Board, wall: Time) {
    board.now.wall = wall;
    board.pass(Span::default());
}

/// When each delay ends. A board rebuilt from the log must say the same.
fn delays(board: &mut Board) -> Vec<Time> {
    let live: Vec<_> = board.look(|state| state.delayed().collect());
    let rebuilt = Past::replay(&board.log, Some(board.now.wall), |_| true).unwrap();
    assert_eq!(
        rebuilt
            .look(|state| state.delayed().collect::<Vec<_>>())
            .unwrap(),
        live
    );
    live.into_iter().map(|(due, _)| due).collect()
}

fn add_delayed(board: &mut Board, wait: Span, keeps_hour: bool) {
    let mut card = spec(json!({"at": board.now.wall + wait}));
    card.at_counted_from = Some(board.now.wall);
    card.at_keeps_hour = keeps_hour;
    board.send(Command::add(vec![card], None).unwrap()).unwrap();
}

#[test]
fn what_a_false_clock_delayed_is_timed_again_and_a_written_date_is_not() {
    let mut board = Board::new();
    let start = board.now.wall;
    board.add(json!({"at": start + DAY}));
    set_clock(&mut board, start + YEARS);
    assert_eq!(delays(&mut board), []);
    let flaky = board.add(json!({"run": "x", "backoff": "10s"}));
    board.work(flaky, failed());
    add_delayed(&mut board, HOUR, false);
    add_delayed(&mut board, HOUR, true);
    board.add(json!({"at": start + YEARS + DAY}));
    set_clock(&mut board, start);
    let after = |secs| start + Span::from_secs(secs);
    assert_eq!(
        delays(&mut board),
        [
            after(10),
            after(3600),
            after(6 * 3600),
            start + DAY,
            start + YEARS + DAY
        ]
    );
}

#[test]
fn a_clock_that_was_behind_starts_nothing_early_when_it_returns() {
    let mut board = Board::new();
    let start = board.now.wall;
    add_delayed(&mut board, DAY, false);
    set_clock(&mut board, start - YEARS);
    set_clock(&mut board, start + HOUR);
    assert_eq!(delays(&mut board), [start + DAY]);
}

#[test]
fn outages_reminders_pauses_and_spending_come_back_with_the_clock() {
    let mut board = Board::new();
    let start = board.now.wall;
    let attempt = |board: &mut Board| {
        let card = board.add(json!({"agent": "a"}));
        board.take(card).unwrap();
    };
    attempt(&mut board);
    set_clock(&mut board, start + YEARS);
    attempt(&mut board);
    let reason = Reason::new(Code::UsageLimit, "spent");
    let down = json!({"kind": "harness_down", "harness": "h", "reason": reason, "until": start + YEARS + HOUR});
    let raised =
        json!({"kind": "alert_raised", "key": "k", "reason": reason, "channels": ["phone"]});
    for change in [down, raised] {
        board
            .send(Command::Announce(serde_json::from_value(change).unwrap()))
            .unwrap();
    }
    board
        .send(Command::Pause {
            flow: None,
            paused: true,
        })
        .unwrap();
    set_clock(&mut board, start);
    board.look(|state| {
        assert_eq!(state.outages()["h"].since, start);
        assert_eq!(state.outages()["h"].until, Some(start + HOUR));
        assert_eq!(state.conditions().next().unwrap().told, start);
        assert_eq!(state.outbox().next().unwrap().2.time, start);
        assert_eq!(state.pauses().next().unwrap().1, start);
        assert_eq!(state.spent_since(start - HOUR, None).attempts, 2);
        assert_eq!(state.spent_since(start + DAY, None).attempts, 0);
    });
}

#[test]
fn a_firing_that_only_the_false_clock_found_due_is_dropped() {
    let mut board = Board::new();
    let late = Change::ScheduleFired {
        flow: "f".into(),
        planned: board.now.wall + YEARS,
        run: None,
    };
    board
        .send(Command::trigger(late, Some(spec(json!({})))).unwrap())
        .unwrap();
    assert_eq!(board.events(0), []);
}
