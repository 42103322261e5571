//! Outside workers, and the processes under keepers. They report late, twice, or never.

use relevo_core::ErrorKind;
use relevo_core::internal::*;
use relevo_host::alerts;

use crate::world::{HARNESS, World};

pub const LEASE: Span = Span::from_secs(2);

#[derive(Clone)]
pub struct Worker {
    pub attempt: Attempt,
    /// A process under a keeper, which has not ended.
    pub is_alive: bool,
    /// By its own clock; only a remote one has a limit.
    pub lives_until: u64,
    is_kept: bool,
    verdict: Option<Verdict>,
}

fn done() -> Verdict {
    Verdict::Done {
        summary: None,
        outputs: Vec::new(),
        verified: true,
    }
}

impl World<'_> {
    pub fn claim(&mut self) {
        self.statuses();
        let (due, before) = (self.model.due(self.now.wall), self.model.events.len());
        let Ok(answer) = self.send(Command::Claim {
            queue: DEFAULT_QUEUE.into(),
            tags: Vec::new(),
            count: 1,
            lease: LEASE,
        }) else {
            return;
        };
        let granted = answer.into_grants().pop().map(|grant| grant.attempt);
        self.the_best_card_is_claimed(due.first().copied(), granted, before);
        self.workers.extend(granted.map(|attempt| Worker {
            attempt,
            is_alive: false,
            lives_until: 0,
            is_kept: false,
            verdict: None,
        }));
    }

    /// As the dispatcher does: adopt, stop what is cancelled, then fill the slots.
    pub fn dispatch(&mut self) {
        let kept: Vec<_> = self
            .engine
            .look(|state| state.kept().iter().map(|id| state.status(id)).collect())
            .unwrap();
        for Status {
            id: card,
            attempts: number,
            state,
            ..
        } in kept
        {
            let attempt = Attempt { card, number };
            if state != CardState::Running {
                self.workers
                    .iter_mut()
                    .filter(|worker| worker.attempt == attempt)
                    .for_each(|worker| worker.is_alive = false);
                let _ = self.send(Command::Stopped(attempt));
            } else if self.workers.iter().all(|worker| worker.attempt != attempt) {
                let _ = self.send(Command::End(
                    attempt,
                    Verdict::Interrupted(Reason::new(Code::Interrupted, "it never began")),
                ));
            }
        }
        let executors = vec![
            Executor::Command,
            Executor::Flow,
            Executor::Agent("director".into()),
        ];
        for card in self
            .send(Command::Offer {
                executors,
                taker: Taker::server(),
                within: None,
                count: 2,
            })
            .map(Answer::into_cards)
            .unwrap_or_default()
        {
            let seen = self
                .engine
                .look(move |state| state.status(card).last)
                .unwrap();
            let is_remote =
                self.model.cards[&card].fields.steps.is_empty() && self.random.u8(0..3) == 0;
            let assignee = is_remote.then(|| Assignee {
                worker: "far".into(),
                instance: "1".into(),
                lease: LEASE,
            });
            for Grant { attempt, .. } in self
                .send(Command::Take {
                    card,
                    seen,
                    assignee,
                })
                .map(Answer::into_grants)
                .unwrap_or_default()
            {
                self.no_twin(attempt);
                self.workers.push(Worker {
                    attempt,
                    is_alive: true,
                    lives_until: if is_remote {
                        self.now.awake + LEASE.millis()
                    } else {
                        u64::MAX
                    },
                    is_kept: !is_remote,
                    verdict: None,
                });
            }
        }
    }

    /// Mostly one that is at work; sometimes one that should have stopped long ago.
    pub fn work(&mut self) {
        let is_stale = self.random.u8(0..5) == 0;
        let candidates: Vec<_> = (0..self.workers.len())
            .filter(|&at| self.model.is_current(self.workers[at].attempt) != is_stale)
            .collect();
        let Some(at) = self.random.choice(candidates) else {
            return;
        };
        let attempt = self.workers[at].attempt;
        if self.workers[at].is_kept || self.random.u8(0..4) > 0 {
            self.report(at);
        } else if self.send(Command::Heartbeat(attempt)).is_ok() {
            assert!(!is_stale, "a stale heartbeat was accepted");
            self.renewed.insert(attempt.card, self.now.awake);
            self.workers[at].lives_until = self.now.awake + LEASE.millis();
        }
    }

    pub fn finish_all_work(&mut self) {
        for at in 0..self.workers.len() {
            if self.model.is_current(self.workers[at].attempt) {
                self.report(at);
            }
        }
    }

    fn report(&mut self, at: usize) {
        let Worker {
            attempt,
            is_kept,
            verdict,
            ..
        } = self.workers[at].clone();
        let verdict = verdict.unwrap_or_else(|| self.do_work(attempt, is_kept));
        (self.workers[at].verdict, self.workers[at].is_alive) = (Some(verdict.clone()), false);
        self.statuses();
        let (was_current, before) = (self.model.is_current(attempt), self.model.events.len());
        let answer = self.send(Command::End(attempt, verdict));
        let ended = self.model.events[before..].iter().any(|event| {
            event.card == Some(attempt.card)
                && !matches!(event.change, Change::Stopped {})
                && event
                    .change
                    .reason()
                    .is_none_or(|why| why.code != Code::LeaseExpired)
        });
        assert!(
            was_current || !ended,
            "the report of {attempt:?}, which is over, changed its card"
        );
        match answer {
            Ok(_) => {
                assert!(
                    !self.model.is_current(attempt),
                    "the acknowledged ending of {attempt:?} is not on the disk"
                )
            }
            Err(error) => assert!(
                !was_current || error.kind() == ErrorKind::Unavailable,
                "a current attempt was refused: {error}"
            ),
        }
    }

    fn do_work(&mut self, attempt: Attempt, is_kept: bool) -> Verdict {
        let fields = self.model.cards[&attempt.card].fields.clone();
        let children = match fields.agent {
            Some(_) if !self.is_calm => (0..self.random.u8(0..3))
                .map(|_| self.random_card(true))
                .collect(),
            _ => fields.steps,
        };
        if !children.is_empty()
            && self
                .send(Command::add(children, Some(attempt)).unwrap())
                .is_err()
        {
            return Verdict::Interrupted(Reason::new(
                Code::Interrupted,
                "it could not add its children",
            ));
        }
        match if self.is_calm {
            u8::MAX
        } else {
            self.random.u8(0..12)
        } {
            0 | 1 => Verdict::Failed(Reason::new(Code::WorkerFailed, "it broke")),
            2 => Verdict::Blocked(Reason::new(Code::Question, "which?")),
            3 if is_kept => Verdict::Lost(Reason::new(Code::ProcessLost, "it was killed")),
            4 | 5 if fields.agent.is_some() => {
                let reason = Reason::new(Code::NotSignedIn, "it is not signed in");
                let _ = self.send(Command::Announce(Change::HarnessDown {
                    harness: HARNESS.to_owned(),
                    reason,
                    until: None,
                    model: None,
                }));
                let _ = alerts::update_gates(&self.engine, self.workspace);
                Verdict::Interrupted(Reason::new(Code::HarnessDown, "its harness is down"))
            }
            _ => done(),
        }
    }
}
