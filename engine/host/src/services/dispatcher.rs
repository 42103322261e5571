//! Keeps the slots full, and adopts what an earlier engine left running.
//!
//! The log says which attempts are this machine's. Each pass gives a thread to any of them that has
//! none, stops those that were cancelled, and then claims ready cards while there is room. Nothing
//! slow happens here: hooks, secrets and the work itself are all on the attempt's own thread.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};
use relevo_core::internal::{Attempt, Command, Dossier, Now, Request, Source, State, Taker};
use relevo_core::{Actor, CardId, Code, Executor, Result};

use super::slots::{Limit, Slots, limits};
use crate::alerts;
use crate::attempt::{
    Attempts, Inputs, Start, actor_for, engine_trouble, kept_attempts, live_locally, obstacle,
};
use crate::supervisor::{DISPATCHER, Service};

/// Only an edit of the settings has to wait for this. Everything else wakes the dispatcher.
const IDLE_TICK: Duration = Duration::from_secs(1);
/// A stop can race with the start of its attempt, so it is repeated.
const STOPPING_TICK: Duration = Duration::from_millis(50);
/// How often it looks while a card waits for its turn under a rate.
const RATE_TICK: Duration = Duration::from_millis(50);

const KEEPERS_IDLE_FOR_MS: u64 = 5000;

/// How much of the board an engine works.
#[derive(Clone, Copy, Default)]
pub struct Share {
    /// Overrides `concurrency` in the settings.
    pub slots: Option<usize>,
    /// The one run that it works, if not the whole board.
    pub within: Option<CardId>,
    /// Set by `--only-tagged`: it takes only the commands and agents that need the tag `server`.
    pub only_tagged: bool,
}

/// Lets another thread have the dispatcher end its attempts, at no cost to their cards.
pub struct Interrupter {
    is_asked: AtomicBool,
    is_done: AtomicBool,
    wake: Sender<()>,
}

impl Interrupter {
    /// From now on no attempt starts, and those that run are stopped.
    pub fn interrupt(&self) {
        self.is_asked.store(true, Ordering::Relaxed);
        ring(&self.wake);
    }

    /// Whether the last of them has ended.
    pub fn is_done(&self) -> bool {
        self.is_done.load(Ordering::Relaxed)
    }
}

/// The service that starts attempts.
pub struct Dispatcher {
    attempts: Arc<Attempts>,
    share: Share,
    /// The attempts that have a thread, with the slots that each takes.
    active: BTreeMap<Attempt, Vec<Limit>>,
    /// When any last did, in awake time.
    last_active: u64,
    /// Each thread sends its attempt as the last thing that it does.
    report_end: Sender<Attempt>,
    ended: Receiver<Attempt>,
    interrupter: Arc<Interrupter>,
    woken: Receiver<()>,
}

/// A request to claim or block one card, with the slots that its attempt would take.
struct Proposal {
    request: Request,
    limits: Vec<Limit>,
}

impl Service for Dispatcher {
    fn name(&self) -> &'static str {
        DISPATCHER
    }

    fn run_once(&mut self, now: Now) -> Result<Duration> {
        // Before the log is read, or an attempt that ends in between would be adopted again.
        for attempt in self.ended.try_iter() {
            self.active.remove(&attempt);
        }
        let is_interrupted = self.interrupter.is_asked.load(Ordering::Relaxed);
        let mut wait = self.adopt_and_stop(is_interrupted)?;
        if !is_interrupted {
            while self.fill_slots()? {}
        }
        if !self.active.is_empty() {
            self.last_active = now.awake;
        } else if is_interrupted {
            self.interrupter.is_done.store(true, Ordering::Relaxed);
        } else if now.awake > self.last_active + KEEPERS_IDLE_FOR_MS {
            self.attempts.machine.processes.dismiss_idle();
        }
        if let Some(trouble) = self.attempts.trouble() {
            return Err(trouble);
        }
        if self.attempts.board.engine.look(State::awaits_rate)? {
            wait = wait.min(RATE_TICK);
        }
        // A delay that runs out is no commit, so nothing else would wake the dispatcher for it.
        if let Some((due, _card)) = self
            .attempts
            .board
            .engine
            .look(|state| state.delayed().next())?
        {
            wait = wait.min(due.since(now.wall).into());
        }
        Ok(wait)
    }

    fn wakers(&self) -> Vec<Receiver<()>> {
        vec![
            self.attempts
                .board
                .engine
                .subscribe(State::has_work_for_engine),
            self.woken.clone(),
        ]
    }
}

impl Dispatcher {
    /// Its first pass adopts the attempts that are running.
    pub fn new(attempts: Arc<Attempts>, share: Share) -> Self {
        let (report_end, ended) = unbounded();
        let (wake, woken) = bounded(1);
        let interrupter = Interrupter {
            is_asked: AtomicBool::new(false),
            is_done: AtomicBool::new(false),
            wake,
        };
        Self {
            attempts,
            share,
            active: BTreeMap::new(),
            last_active: 0,
            report_end,
            ended,
            interrupter: Arc::new(interrupter),
            woken,
        }
    }

    /// The handle for ending its attempts.
    pub fn interrupter(&self) -> Arc<Interrupter> {
        self.interrupter.clone()
    }

    /// Returns how long the next pass can wait.
    fn adopt_and_stop(&mut self, is_interrupted: bool) -> Result<Duration> {
        let board = self.attempts.board.clone();
        let mut wait = IDLE_TICK;
        for kept in kept_attempts(&board)? {
            let attempt = kept.attempt;
            if !self.active.contains_key(&attempt) {
                tracing::info!(
                    card = attempt.card,
                    attempt = attempt.number,
                    "adopting an attempt"
                );
                let limits = limits(&board, &kept.executor, self.share.slots)?;
                self.start(attempt, limits, Start::Adopted)?;
            }
            if kept.is_cancelled || is_interrupted {
                board.folder(attempt).stop();
                wait = STOPPING_TICK;
            }
        }
        Ok(wait)
    }

    /// Claims one batch of cards. Returns whether it got anywhere, and so whether to go on.
    fn fill_slots(&mut self) -> Result<bool> {
        let engine = self.attempts.board.engine.clone();
        let mut slots = Slots::default();
        for limits in self.active.values() {
            slots.take(limits);
        }
        let open = self.executors_with_room(&slots)?;
        let Some(count) = open.values().map(|limits| slots.room_under(limits)).max() else {
            return Ok(false);
        };
        let offer = Command::Offer {
            executors: open.keys().cloned().collect(),
            taker: self.taker(),
            within: self.share.within,
            count,
        };
        let offered = engine.command(&Actor::engine(), offer)?.into_cards();
        let proposals = self.propose(engine.dossiers_of(offered)?, &open, slots)?;

        let (requests, limits): (Vec<_>, Vec<_>) = proposals
            .into_iter()
            .map(|proposal| (proposal.request, proposal.limits))
            .unzip();
        let mut got_anywhere = false;
        for (answer, limits) in engine.submit_all(requests)?.into_iter().zip(limits) {
            // The rules refuse a card that has changed since it was offered.
            let Ok(answer) = answer else { continue };
            got_anywhere = true;
            if let Some(grant) = answer.into_grants().pop() {
                self.start(grant.attempt, limits, Start::Claimed)?;
            }
        }
        Ok(got_anywhere)
    }

    /// The executors that have ready cards and a free slot, each with its limits.
    fn executors_with_room(&self, slots: &Slots) -> Result<BTreeMap<Executor, Vec<Limit>>> {
        let board = &self.attempts.board;
        let gated_agents = board.engine.look(State::wanted_agents)?;
        if !gated_agents.is_empty() {
            alerts::update_gates(board)?;
        }
        let mut open = BTreeMap::new();
        for executor in self.ready_executors()? {
            // An agent whose first card has only just arrived has not been checked against outages
            // and budgets. That commit wakes the dispatcher again.
            if matches!(&executor, Executor::Agent(name) if !gated_agents.contains(name)) {
                continue;
            }
            let limits = limits(board, &executor, self.share.slots)?;
            if slots.room_under(&limits) > 0 {
                open.insert(executor, limits);
            }
        }
        Ok(open)
    }

    /// Decides which of the offered cards to claim, and which to block.
    fn propose(
        &self,
        offered: Vec<Dossier>,
        open: &BTreeMap<Executor, Vec<Limit>>,
        mut slots: Slots,
    ) -> Result<Vec<Proposal>> {
        let mut proposals = Vec::new();
        for dossier in offered {
            let card = dossier.status.id;
            let seen = dossier.status.last;
            let executor = &dossier.status.executor;
            let Some(limits) = open
                .get(executor)
                .filter(|limits| slots.room_under(limits) > 0)
            else {
                continue;
            };
            if let Some(reason) = obstacle(&self.attempts.board, &dossier, Inputs::UnlessWhen)? {
                // Its harness has only just gone down. The gates hold the card without blocking it.
                if reason.code == Code::HarnessDown && self.is_gated_by_now(executor)? {
                    continue;
                }
                let request = Request::new(&Actor::engine(), Command::Block { card, seen, reason });
                proposals.push(Proposal {
                    request,
                    limits: Vec::new(),
                });
                continue;
            }
            slots.take(limits);
            let request = Request::new(
                &actor_for(executor),
                Command::Take {
                    card,
                    seen,
                    assignee: None,
                },
            );
            proposals.push(Proposal {
                request,
                limits: limits.clone(),
            });
            // Budgets are looked at again before the next agent starts.
            if matches!(executor, Executor::Agent(_)) {
                break;
            }
        }
        Ok(proposals)
    }

    fn taker(&self) -> Taker {
        Taker {
            only_tagged: self.share.only_tagged,
            ..Taker::server()
        }
    }

    fn ready_executors(&self) -> Result<Vec<Executor>> {
        let taker = self.taker();
        self.attempts
            .board
            .engine
            .look(move |state| state.ready_executors(&taker))
    }

    fn is_gated_by_now(&self, executor: &Executor) -> Result<bool> {
        let board = &self.attempts.board;
        alerts::update_gates(board)?;
        Ok(!self.ready_executors()?.contains(executor))
    }

    /// If no thread can be had, a later pass adopts the attempt.
    fn start(&mut self, attempt: Attempt, limits: Vec<Limit>, start: Start) -> Result<()> {
        let attempts = self.attempts.clone();
        let report_end = self.report_end.clone();
        let wake = self.interrupter.wake.clone();
        let live = move || {
            live_locally(&attempts, attempt, start);
            // It fails only once the dispatcher is gone, and nobody counts slots any more.
            let _ = report_end.send(attempt);
            ring(&wake);
        };
        let threads = &self.attempts.machine.threads;
        threads
            .spawn(format!("card {}", attempt.card), Box::new(live))
            .map_err(engine_trouble)?;
        self.active.insert(attempt, limits);
        Ok(())
    }
}

fn ring(wake: &Sender<()>) {
    // If the channel is full, a pass is due already.
    let _ = wake.try_send(());
}
