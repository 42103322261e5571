//! The scheduler on a real engine, with the time that the test gives it.

use std::ops::ControlFlow;
use std::sync::Arc;

use relevo_core::internal::{Blobs, Command, MemoryLog, Now};
use relevo_core::{Actor, Change, ClaimRequest, Code, Engine, Event, Reason};
use relevo_definitions::workspace::Workspace;
use relevo_host::alerts;
use relevo_host::board::OpenBoard;
use relevo_host::services::flow_checker::FlowChecker;
use relevo_host::services::scheduler::Scheduler;
use relevo_host::supervisor::Service;
use relevo_protocol::holder::Role;

struct Board {
    engine: Engine,
    board: Arc<OpenBoard>,
    _folder: tempfile::TempDir,
}

fn set_clock(time: &str) {
    Now {
        wall: time.parse().unwrap(),
        awake: 0,
    }
    .simulate();
}

impl Board {
    /// A flow whose schedule has been dealt with up to `start`.
    fn new(front: &str, start: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("flows")).unwrap();
        std::fs::write(
            folder.path().join("flows/f.md"),
            format!("---\n{front}\nqueue: default\ntitle: '{{{{date}}}}'\ntimezone: Europe/Madrid\n---\n"),
        )
        .unwrap();
        let workspace = Arc::new(Workspace::at(folder.path()).unwrap());
        set_clock(start);
        let engine = Engine::simulated(Arc::new(MemoryLog::default())).unwrap();
        let blobs = Arc::new(Blobs::in_store(&workspace.store));
        let board = Arc::new(OpenBoard::new(
            engine.clone(),
            workspace.clone(),
            blobs,
            Role::Serve,
        ));
        let mut checker = FlowChecker {
            board: board.clone(),
            refused_runs: Default::default(),
        };
        checker.run_once(Now::read()).unwrap();
        let caught_up = Change::ScheduleSkipped {
            flow: "f".to_owned(),
            planned: start.parse().unwrap(),
            reason: Reason::new(Code::Paused, ""),
        };
        board
            .command(Command::trigger(caught_up, None).unwrap())
            .unwrap();
        Self {
            engine,
            board,
            _folder: folder,
        }
    }

    /// What a pass at this time does: the date of each run, or the code of each skip.
    fn at(&self, now: &str) -> Vec<String> {
        set_clock(now);
        let before = self.engine.log().head().unwrap().seq();
        let mut done = Vec::new();
        Scheduler(self.board.clone()).run_once(Now::read()).unwrap();
        let note = |event: Event| {
            match event.change {
                Change::Created { fields, .. } => done.push(fields.title.clone()),
                Change::ScheduleSkipped { reason, .. } => done.push(reason.code.to_string()),
                _ => {}
            }
            ControlFlow::Continue(())
        };
        self.engine.log().scan(before, note).unwrap();
        done
    }

    fn alerts(&self) -> Vec<String> {
        alerts::pass(&self.board).unwrap();
        alerts::open_conditions(&self.engine)
            .unwrap()
            .into_iter()
            .map(|open| open.key)
            .filter(|key| key.starts_with("missed"))
            .collect()
    }

    fn claimable(&self) -> usize {
        let mut request = ClaimRequest::default();
        request.count = 9;
        self.engine
            .claim(&Actor::worker("w"), request)
            .unwrap()
            .len()
    }
}

#[test]
fn half_past_two_fires_once_on_each_day_when_the_clocks_change_and_never_twice_after_a_jump_back() {
    let board = Board::new(
        "schedule: 30 2 * * *\noverlap: allow",
        "2093-03-28T12:00:00Z",
    );
    assert_eq!(
        [
            board.at("2093-03-29T00:59:00Z"),
            board.at("2093-03-29T01:00:00Z"),
            board.at("2093-03-29T01:31:00Z")
        ],
        [vec![], vec!["2093-03-29"], vec![]]
    );
    let board = Board::new(
        "schedule: 30 2 * * *\noverlap: allow",
        "2093-10-24T12:00:00Z",
    );
    let passes = ["25T00:30", "25T01:30", "24T23:00", "25T00:30", "26T01:30"]
        .map(|time| board.at(&format!("2093-10-{time}:00Z")));
    assert_eq!(
        passes,
        [
            vec!["2093-10-25"],
            vec![],
            vec![],
            vec![],
            vec!["2093-10-26"]
        ]
    );
}

#[test]
fn after_three_missed_periods_the_policy_decides_and_each_skip_is_an_event_and_an_alert() {
    for (policy, now, expected) in [
        ("latest", "09", ["missed", "missed", "2093-01-03"]),
        ("latest", "22", ["missed"; 3]),
        ("none", "09", ["missed"; 3]),
        ("all", "22", ["2093-01-01", "2093-01-02", "2093-01-03"]),
    ] {
        let board = Board::new(
            &format!("schedule: 0 8 * * *\ncatch_up: {policy}"),
            "2093-01-01T00:00:00Z",
        );
        assert_eq!(board.at(&format!("2093-01-03T{now}:00:00Z")), expected);
        assert_eq!(
            (board.alerts().len(), board.claimable()),
            (
                usize::from(policy != "all"),
                usize::from(expected[2] != "missed")
            )
        );
    }
}

#[test]
fn overlap_skips_queues_or_allows_and_only_a_blocked_run_raises_an_alert() {
    for (policy, second, at_once) in [
        ("skip", "overlap", 1),
        ("queue", "2093-01-02", 1),
        ("allow", "2093-01-02", 2),
    ] {
        let board = Board::new(
            &format!("schedule: 0 8 * * *\noverlap: {policy}"),
            "2093-01-01T00:00:00Z",
        );
        board.at("2093-01-01T07:00:00Z");
        assert_eq!(
            (
                board.at("2093-01-02T07:00:00Z"),
                board.claimable(),
                board.alerts().len()
            ),
            (vec![second.to_owned()], at_once, 0)
        );
    }
    let board = Board::new("schedule: 0 8 * * *\nhold: true", "2093-01-01T00:00:00Z");
    board.at("2093-01-01T07:00:00Z");
    assert_eq!(
        (board.at("2093-01-02T07:00:00Z"), board.alerts()),
        (vec!["run_blocked".to_owned()], vec!["missed:f".to_owned()])
    );
}

#[test]
fn a_schedule_goes_on_at_its_true_times_after_a_clock_that_was_years_ahead() {
    for policy in ["latest", "none", "all"] {
        let board = Board::new(
            &format!("schedule: 0 8 1 * *\noverlap: allow\ncatch_up: {policy}"),
            "2093-01-01T12:00:00Z",
        );
        assert_eq!(board.at("2096-01-01T12:00:00Z").len(), 36);
        assert_eq!(board.at("2093-01-01T12:01:00Z"), [""; 0]);
        assert_eq!(board.alerts(), [""; 0]);
        assert_eq!(board.at("2093-02-01T07:00:00Z"), ["2093-02-01"]);
    }
}

#[test]
fn a_firing_that_fell_due_while_the_clock_was_false_is_caught_up() {
    let board = Board::new(
        "schedule: 0 8 * * *\noverlap: allow",
        "2093-01-01T06:59:00Z",
    );
    board.at("2093-03-01T00:00:00Z");
    assert_eq!(board.at("2093-01-01T07:05:00Z"), ["2093-01-01"]);
}

#[test]
fn a_clock_that_was_years_behind_leaves_nothing_to_catch_up() {
    let board = Board::new(
        "schedule: 0 8 * * *\noverlap: allow\ncatch_up: all",
        "2093-01-01T00:00:00Z",
    );
    assert_eq!(board.at("2093-01-01T07:00:00Z"), ["2093-01-01"]);
    assert_eq!(board.at("2090-01-01T00:00:00Z"), [""; 0]);
    assert_eq!(board.at("2093-01-01T07:10:00Z"), [""; 0]);
    assert_eq!(board.at("2093-01-02T07:00:00Z"), ["2093-01-02"]);
}
