//! A wall clock that is wrong for a while, and is then put right.

use relevo_core::internal::{Command, Past, Source, State};
use relevo_core::{CardSpec, Change, Code, Reason, Span, Time};
use serde_json::json;

use crate::board::{Board, failed, spec};

const HOUR: Span = Span::from_secs(3600);
const DAY: Span = Span::from_secs(86_400);
/// The five hours make a false clock wrong about the time of day too.
const YEARS: Span = Span::from_secs(1000 * 86_400 + 5 * 3600);

fn set_clock(board: &mut Board, wall: Time) {
    board.now.wall = wall;
    board.pass(Span::default());
}

/// When each delay ends. A board rebuilt from the log must say the same.
fn delays(board: &mut Board) -> Vec<Time> {
    let delayed = |state: &State| state.delayed().collect::<Vec<_>>();
    let live = board.look(delayed);
    let rebuilt = Past::replay(&board.log, Some(board.now.wall), |_| true).unwrap();
    assert_eq!(rebuilt.look(delayed).unwrap(), live);
    live.into_iter().map(|(due, _card)| due).collect()
}

/// A card whose time was given as a span, like "in an hour".
fn due_in(board: &Board, wait: Span) -> CardSpec {
    CardSpec {
        at_counted_from: Some(board.now.wall),
        ..spec(json!({"at": board.now.wall + wait}))
    }
}

fn add_all(board: &mut Board, cards: Vec<CardSpec>) {
    board.send(Command::add(cards, None).unwrap()).unwrap();
}

fn start_an_agent(board: &mut Board) {
    let card = board.add(json!({"agent": "a"}));
    board.take(card).unwrap();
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
    let in_an_hour = due_in(&board, HOUR);
    let at_a_time_of_day = CardSpec {
        at_keeps_hour: true,
        ..in_an_hour.clone()
    };
    add_all(&mut board, vec![in_an_hour, at_a_time_of_day]);
    board.add(json!({"at": start + YEARS + DAY}));

    set_clock(&mut board, start);
    let expected = [
        start + Span::from_secs(10),
        start + HOUR,
        start + Span::from_secs(6 * 3600),
        start + DAY,
        start + YEARS + DAY,
    ];
    assert_eq!(delays(&mut board), expected);
}

#[test]
fn a_clock_that_was_behind_starts_nothing_early_when_it_returns() {
    let mut board = Board::new();
    let start = board.now.wall;
    let in_a_day = due_in(&board, DAY);
    add_all(&mut board, vec![in_a_day]);
    set_clock(&mut board, start - YEARS);
    set_clock(&mut board, start + HOUR);
    assert_eq!(delays(&mut board), [start + DAY]);
}

#[test]
fn outages_reminders_pauses_and_spending_come_back_with_the_clock() {
    let mut board = Board::new();
    let start = board.now.wall;
    start_an_agent(&mut board);

    set_clock(&mut board, start + YEARS);
    start_an_agent(&mut board);
    let reason = Reason::new(Code::UsageLimit, "spent");
    board.announce(&json!({
        "kind": "harness_down", "harness": "h", "reason": reason, "until": start + YEARS + HOUR,
    }));
    board.announce(&json!({
        "kind": "alert_raised", "key": "k", "reason": reason, "channels": ["phone"],
    }));
    board.pause();

    set_clock(&mut board, start);
    board.look(|state| {
        assert_eq!(state.outages()["h"].since, start);
        assert_eq!(state.outages()["h"].until, Some(start + HOUR));
        assert_eq!(state.conditions().next().unwrap().told, start);
        let (_event, _channel, delivery) = state.outbox().next().unwrap();
        assert_eq!(delivery.time, start);
        assert_eq!(state.pauses().next(), Some((None, start)));
        assert_eq!(state.spent_since(start - HOUR, None).attempts, 2);
        assert_eq!(state.spent_since(start + DAY, None).attempts, 0);
    });
}

#[test]
fn a_firing_that_only_the_false_clock_found_due_is_dropped() {
    let mut board = Board::new();
    let firing = Change::ScheduleFired {
        flow: "f".into(),
        planned: board.now.wall + YEARS,
        run: None,
    };
    let trigger = Command::trigger(firing, Some(spec(json!({})))).unwrap();
    board.send(trigger).unwrap();
    assert_eq!(board.events(0), []);
}
