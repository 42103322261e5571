//! Choosing cards for a worker, and preparing them without holding up its polls.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use relevo_core::internal::{
    Answer, Assignee, Attempt, Command, Dossier, Request, Source, Verdict,
};
use relevo_core::{Actor, Code, Executor, Reason, Result, Worker};
use relevo_protocol::worker::Assignment;

use super::harnesses::HarnessTrials;
use super::packing::pack;
use crate::agents::agent_named;
use crate::alerts;
use crate::attempt::{
    Attempts, Doer, Ending, Halt, Inputs, Life, engine_trouble, obstacle, persist,
};
use crate::locking::lock;

/// Cards that the worker cannot run may stand before one that it can.
const MOST_PASSED_OVER: usize = 16;

/// Gives attempts to remote workers.
pub struct Assigner {
    attempts: Arc<Attempts>,
    trials: HarnessTrials,
    preparations: Mutex<BTreeMap<Attempt, Preparation>>,
    /// So that no two polls both take an agent's last place.
    choosing: Mutex<()>,
}

enum Preparation {
    UnderWay,
    /// It waits for the worker's next poll.
    Ready(Box<Assignment>),
}

/// An attempt that was claimed for a remote worker.
struct Held {
    attempt: Attempt,
    is_this_workers: bool,
    /// A cancelled one still takes a slot, until the lease that its keeper goes by has run out.
    is_running: bool,
}

impl Assigner {
    /// It knows of no attempt yet. Those that an earlier server gave out are in the log.
    pub fn new(attempts: Arc<Attempts>) -> Self {
        Self {
            attempts,
            trials: HarnessTrials::default(),
            preparations: Mutex::default(),
            choosing: Mutex::default(),
        }
    }

    /// Fills the worker's free slots, and returns its prepared attempts that it is not `holding`.
    pub fn assign(
        self: &Arc<Self>,
        worker: &Worker,
        assignee: &Assignee,
        holding: &[Attempt],
    ) -> Result<Vec<Assignment>> {
        let mut held = self.held(assignee)?;
        let in_use = held.iter().filter(|held| held.is_this_workers).count();
        let room = (worker.slots as usize).saturating_sub(in_use);
        if room > 0 && self.claim_for(worker, assignee, room)? > 0 {
            held = self.held(assignee)?;
        }
        let mut preparations = lock(&self.preparations);
        // What was prepared for a worker that never came back.
        preparations.retain(|attempt, preparation| {
            matches!(preparation, Preparation::UnderWay)
                || held.iter().any(|held| held.attempt == *attempt)
        });
        let mut assignments = Vec::new();
        for Held { attempt, .. } in held
            .into_iter()
            .filter(|held| held.is_this_workers && held.is_running)
        {
            if holding.contains(&attempt) {
                continue;
            }
            match preparations.remove(&attempt) {
                Some(Preparation::Ready(assignment)) => {
                    assignments.push(*assignment);
                    continue;
                }
                Some(Preparation::UnderWay) => {}
                None => self.start_preparing(attempt, worker)?,
            }
            preparations.insert(attempt, Preparation::UnderWay);
        }
        Ok(assignments)
    }

    fn held(&self, assignee: &Assignee) -> Result<Vec<Held>> {
        let own = assignee.clone();
        self.attempts.board.engine.look(move |state| {
            let held = state
                .remote_attempts()
                .map(|(attempt, worker, instance)| Held {
                    attempt,
                    is_this_workers: *worker == own.worker && *instance == own.instance,
                    is_running: state.is_current(attempt),
                });
            held.collect()
        })
    }

    /// Returns how many cards it claimed.
    fn claim_for(&self, worker: &Worker, assignee: &Assignee, room: usize) -> Result<usize> {
        let engine = &self.attempts.board.engine;
        let _turn = lock(&self.choosing);
        let executors = self.executors_for(worker)?;
        if executors.is_empty() {
            return Ok(0);
        }
        let offer = Command::Offer {
            executors,
            taker: worker.taker(),
            within: None,
            count: room + MOST_PASSED_OVER,
        };
        let offered = engine.command(&Actor::engine(), offer)?.into_cards();
        let mut claimed = 0;
        for card in engine.dossiers_of(offered)? {
            if claimed == room {
                break;
            }
            let Some(request) = self.request_for(&card, worker, assignee)? else {
                continue;
            };
            // The rules refuse it if the card has changed since it was offered.
            if let [Ok(Answer::Granted(_))] = engine.submit_all(vec![request])?[..] {
                claimed += 1;
            }
        }
        Ok(claimed)
    }

    /// Those that have ready cards, and whose work this worker can do.
    fn executors_for(&self, worker: &Worker) -> Result<Vec<Executor>> {
        let board = &self.attempts.board;
        let taker = worker.taker();
        let mut executors = Vec::new();
        for executor in board
            .engine
            .look(move |state| state.ready_executors(&taker))?
        {
            let can_run = match &executor {
                Executor::Agent(name) => self.trials.choose(board, worker, name, None)?.is_some(),
                other => *other == Executor::Command,
            };
            if can_run {
                executors.push(executor);
            }
        }
        Ok(executors)
    }

    /// The request that claims the card or blocks it. `None` leaves it to others.
    fn request_for(
        &self,
        card: &Dossier,
        worker: &Worker,
        assignee: &Assignee,
    ) -> Result<Option<Request>> {
        let id = card.status.id;
        let seen = card.status.last;
        let actor = match &card.status.executor {
            Executor::Agent(name) if self.has_place_for(name, card, worker)? => Actor::agent(name),
            Executor::Agent(_) => return Ok(None),
            _ => Actor::worker(&worker.name),
        };
        let request = match obstacle(&self.attempts.board, card, Inputs::UnlessWhen)? {
            // A harness that is down on the server may well be up on the worker.
            Some(reason) if reason.code != Code::HarnessDown => Request::new(
                &Actor::engine(),
                Command::Block {
                    card: id,
                    seen,
                    reason,
                },
            ),
            _ => Request::new(
                &actor,
                Command::Take {
                    card: id,
                    seen,
                    assignee: Some(assignee.clone()),
                },
            ),
        };
        Ok(Some(request))
    }

    fn has_place_for(&self, agent: &str, card: &Dossier, worker: &Worker) -> Result<bool> {
        let board = &self.attempts.board;
        // The agent that was claimed last may have used up a budget.
        alerts::update_gates(board)?;
        let executor = card.status.executor.clone();
        let (here, on_workers) = board
            .engine
            .look(move |state| state.attempts_of(&executor))?;
        let limit = agent_named(&board.workspace, agent)
            .ok()
            .and_then(|agent| agent.concurrency);
        if limit.is_some_and(|limit| here + on_workers >= limit) {
            return Ok(false);
        }
        Ok(self
            .trials
            .choose(board, worker, agent, Some(&card.fields))?
            .is_some())
    }

    /// On a thread of its own, so that a slow `when` or hook delays no other card.
    fn start_preparing(self: &Arc<Self>, attempt: Attempt, worker: &Worker) -> Result<()> {
        let lease = self.attempts.keep_leases(vec![attempt])?;
        let assigner = self.clone();
        let worker = worker.clone();
        let prepare = move || {
            let prepared = persist(&assigner.attempts, attempt, || {
                assigner.prepare(attempt, &worker)
            });
            // From here on the lease is the worker's to renew. It polls well within that.
            drop(lease);
            let mut preparations = lock(&assigner.preparations);
            match prepared {
                Some(assignment) => {
                    preparations.insert(attempt, Preparation::Ready(Box::new(assignment)))
                }
                None => preparations.remove(&attempt),
            };
            drop(preparations);
            // The worker's poll is waiting for the next commit.
            assigner.attempts.board.engine.wake_subscribers();
        };
        let threads = &self.attempts.machine.threads;
        threads
            .spawn(format!("card {}", attempt.card), Box::new(prepare))
            .map_err(engine_trouble)
    }

    fn prepare(&self, attempt: Attempt, worker: &Worker) -> Result<Assignment, Halt> {
        let board = &self.attempts.board;
        let card = board.dossier(attempt.card)?;
        if card.attempt() != attempt {
            return Err(Ending::interrupted("its lease ran out").into());
        }
        let mut harness = None;
        if let Executor::Agent(name) = &card.status.executor {
            let Some(choice) = self
                .trials
                .choose(board, worker, name, Some(&card.fields))?
            else {
                let reason = Reason::new(
                    Code::HarnessDown,
                    format!("its harnesses are down on `{}`", worker.name),
                );
                return Err(Ending::by_engine(Verdict::Interrupted(reason)).into());
            };
            self.trials.count(board, worker, &choice)?;
            harness = Some(Box::new(choice));
        }
        let life = Life::prepare(&self.attempts, &card, Doer::Remote(harness))?;
        pack(board, life.plan)
    }
}
