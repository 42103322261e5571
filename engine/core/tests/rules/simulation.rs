//! Random commands, clock moves, snapshots and restarts, with the invariants checked after each step.
//! `RELEVO_SEED=N` replays one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use relevo_core::internal::*;
use serde_json::json;

use crate::board::{Board, LEASE, done, failed, spec};

const SEEDS: u64 = 60;
const STEPS: usize = 250;

#[test]
fn the_invariants_hold_under_random_use() {
    let seeds = std::env::var("RELEVO_SEED").map_or(0..SEEDS, |seed| {
        seed.parse().map(|seed| seed..seed + 1).unwrap()
    });
    let mut kinds = std::collections::BTreeSet::new();
    for seed in seeds.clone() {
        println!("RELEVO_SEED={seed}");
        kinds.extend(
            Simulation::run(seed)
                .iter()
                .map(|event| event.change.kind()),
        );
    }
    let expected = [
        "completed",
        "rescued",
        "failed",
        "blocked",
        "waiting",
        "woken",
        "stopped",
        "retried",
        "outdated",
        "approved",
    ];
    assert!(
        seeds.count() == 1 || expected.iter().all(|kind| kinds.contains(kind)),
        "the runs are too tame: {kinds:?}"
    );
}

struct Simulation {
    board: Board,
    random: fastrand::Rng,
    cards: CardId,
    /// Stale ones are kept, to be used by mistake.
    attempts: Vec<Attempt>,
    /// From the events alone: each card's latest attempt, and whether its processes may be alive.
    live: BTreeMap<CardId, (u32, bool)>,
    fields: BTreeMap<CardId, CardSpec>,
}

impl Simulation {
    fn run(seed: u64) -> Vec<Event> {
        let folder = tempfile::tempdir().unwrap();
        let cache = folder.path().join("cache");
        let board = Board::over(Arc::new(MemoryLog::default()), Some(cache.clone()));
        let (attempts, live, fields) = Default::default();
        let mut sim = Self {
            board,
            random: fastrand::Rng::with_seed(seed),
            cards: 0,
            attempts,
            live,
            fields,
        };
        let mut moments = Vec::new();
        for step in 1..=STEPS {
            let before = sim.board.writer.head().seq();
            let refused = sim.step();
            let events = sim.board.events(before);
            assert!(
                !refused || events.is_empty(),
                "a refusal changed something: {events:?}"
            );
            events
                .iter()
                .for_each(|event| sim.one_live_attempt_and_one_result(event));
            sim.every_card_moves_or_says_why();
            moments.extend(
                events
                    .last()
                    .filter(|_| step % 5 == 0)
                    .map(|last| (last.seq, sim.statuses())),
            );
            match step % 100 {
                30 | 60 => sim.board.writer.snapshot(),
                90 => sim.a_restart_changes_nothing(&cache),
                _ => {}
            }
        }
        for (seq, statuses) in moments {
            assert_eq!(sim.statuses_at(seq, None), statuses, "after event {seq}");
        }
        assert_eq!(
            sim.statuses_at(Seq::MAX, Some(sim.board.now.wall)),
            sim.statuses()
        );
        sim.board.events(0)
    }

    fn step(&mut self) -> bool {
        let card = self.random.u32(1..=self.cards.max(1));
        let recent = &self.attempts[self.attempts.len().saturating_sub(4)..];
        let attempt = self
            .random
            .choice(recent)
            .copied()
            .unwrap_or(Attempt { card: 1, number: 1 });
        let command = match self.random.u8(0..if self.cards == 0 { 1 } else { 20 }) {
            0..=1 => Command::add(vec![self.card()], None).unwrap(),
            2..=3 => Command::add(vec![self.card(), self.card()], Some(attempt)).unwrap(),
            4..=7 => Command::Claim {
                flows: Vec::new(),
                queue: DEFAULT_QUEUE.into(),
                tags: vec![],
                count: 2,
                lease: LEASE,
            },
            8 => Command::Take {
                card,
                seen: self.board.status(card).last,
                assignee: None,
            },
            9..=12 => Command::End(attempt, done()),
            13 => Command::End(attempt, failed()),
            14 => Command::End(attempt, Verdict::Blocked(Reason::new(Code::Question, "?"))),
            15 => match self
                .board
                .writer
                .read(self.board.now, |state| {
                    state.kept().min().map(|id| state.status(id))
                })
                .unwrap()
            {
                Some(kept) if kept.state == CardState::Running => {
                    Command::Steer(kept.id, Steer::Cancel)
                }
                Some(kept) => Command::Stopped(Attempt {
                    card: kept.id,
                    number: kept.attempts,
                }),
                None => Command::Stopped(attempt),
            },
            16 => {
                self.board.pass(Span::from_secs(self.random.u64(0..90)));
                return false;
            }
            _ => {
                let edit = Steer::Edit {
                    fields: Box::new(self.card()),
                    seen: self.board.status(card).last,
                };
                let (answer, reject) = (Steer::Answer("so".into()), Steer::Reject("no".into()));
                let all = [
                    Steer::Cancel,
                    Steer::Retry,
                    Steer::Retry,
                    Steer::Hold,
                    Steer::Release,
                    Steer::Approve(vec![]),
                    answer,
                    reject,
                    edit,
                ];
                Command::Steer(card, self.random.choice(all).unwrap())
            }
        };
        let answer = self.board.send(command);
        self.attempts.extend(
            answer
                .clone()
                .map(Answer::into_grants)
                .unwrap_or_default()
                .iter()
                .map(|grant| grant.attempt),
        );
        answer.is_err()
    }

    fn card(&mut self) -> CardSpec {
        let after: Vec<_> = (0..self.random.u8(0..2).min(self.cards as u8))
            .map(|_| self.random.u32(1..=self.cards))
            .collect();
        let mut sometimes = |value| {
            if self.random.u8(0..5) == 0 {
                Some(value)
            } else {
                None
            }
        };
        let (locks, wake, review, always) = (
            sometimes("db"),
            sometimes("each"),
            sometimes("human"),
            sometimes("").is_some(),
        );
        let (priority, max_attempts) = (self.random.i32(0..2), self.random.u16(1..4));
        spec(
            json!({"after": after, "locks": Vec::from_iter(locks), "wake": wake, "review": review, "always": always, "priority": priority, "max_attempts": max_attempts}),
        )
    }

    fn one_live_attempt_and_one_result(&mut self, event: &Event) {
        let Some(id) = event.card else { return };
        let (latest, alive) = self.live.get(&id).copied().unwrap_or_default();
        match &event.change {
            Change::Created { fields, .. } | Change::Edited { fields } => {
                self.cards = self.cards.max(id);
                self.fields.insert(id, CardSpec::clone(fields));
            }
            Change::Claimed { .. } => {
                assert!(
                    !alive && event.attempt == Some(latest + 1),
                    "a twin: {event:?}"
                );
                self.dependencies_allow(id);
                self.live.insert(id, (latest + 1, true));
            }
            Change::Cancelled { .. }
                if self
                    .board
                    .writer
                    .read(self.board.now, |s| s.kept().contains(id))
                    .unwrap() => {}
            Change::Completed { .. }
            | Change::Failed { .. }
            | Change::Rescued { .. }
            | Change::Waiting { .. }
            | Change::Submitted { .. }
            | Change::Blocked { .. }
            | Change::Cancelled { .. }
            | Change::Stopped {} => {
                assert!(
                    event.attempt.is_none_or(|number| number == latest),
                    "a stale attempt was heard: {event:?}"
                );
                if event.attempt.is_some() {
                    self.live.insert(id, (latest, false));
                }
            }
            _ => {}
        }
    }

    fn dependencies_allow(&mut self, id: CardId) {
        let fields = self.fields[&id].clone();
        for dependency in fields.after {
            let CardRef::Id(other) = dependency else {
                panic!("stored dependencies are ids")
            };
            let Status { state, stuck, .. } = self.board.status(other);
            assert!(
                state == CardState::Done || (fields.always && (state.has_ended() || stuck)),
                "{id} started before {other}"
            );
        }
    }

    fn every_card_moves_or_says_why(&mut self) {
        let statuses = self.statuses();
        let open = |id: &CardId| {
            !statuses[*id as usize - 1].state.has_ended() && !statuses[*id as usize - 1].stuck
        };
        let check = |state: &State| {
            let offered: u64 = state.ready_lanes().map(|(_, count, _)| count).sum();
            let with = |codes: &[Code]| {
                statuses
                    .iter()
                    .filter(|s| s.reason.as_ref().is_some_and(|r| codes.contains(&r.code)))
                    .count() as u64
            };
            let ready = with(&[Code::Unclaimed, Code::NoSlot]);
            assert!(
                (ready..=ready + with(&[Code::Locked])).contains(&offered),
                "dispatch and `why` disagree"
            );
            for status in &statuses {
                assert_eq!(status.reason.is_none(), status.state == CardState::Done);
                assert!(
                    status
                        .reason
                        .as_ref()
                        .is_none_or(|reason| reason.code != Code::Other),
                    "{status:?}"
                );
                assert!(
                    state.in_state(status.state).contains(status.id)
                        && state.stuck().contains(status.id) == status.stuck
                );
                assert!(
                    status.state != CardState::Waiting
                        || state.children(status.id).iter().any(open),
                    "waits for nothing: {status:?}"
                );
            }
        };
        self.board.writer.read(self.board.now, check).unwrap();
    }

    fn a_restart_changes_nothing(&mut self, cache: &std::path::Path) {
        let before = self.statuses();
        self.board.writer = Board::new().writer;
        self.board.writer = Writer::open(
            self.board.log.clone(),
            Some(cache.to_owned()),
            self.board.now,
        )
        .unwrap();
        assert_eq!(self.statuses(), before);
    }

    fn statuses_at(&self, seq: Seq, clock: Option<Time>) -> Vec<Status> {
        let past = Past::replay(&self.board.log, clock, |event| event.seq <= seq).unwrap();
        past.look(|state| {
            (1..=state.card_count())
                .map(|id| state.status(id))
                .collect()
        })
        .unwrap()
    }

    fn statuses(&mut self) -> Vec<Status> {
        (1..=self.cards).map(|id| self.board.status(id)).collect()
    }
}
