//! Keeps the slots full, and adopts what an earlier engine left running.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select, unbounded};
use relevo_core::Result;
use relevo_core::internal::*;
use relevo_service::alerts;

use super::Host;
use super::slots::{Pool, Slots, pools};

/// Nothing waits for this but an edit of the settings, and a store that was failing.
const IDLE_TICK: Duration = Duration::from_secs(1);
/// A stop can race with the start of its attempt, so it is repeated.
const STOPPING_TICK: Duration = Duration::from_millis(50);
const KEEPERS_IDLE_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// Ends the running attempts at no cost to their cards, then returns.
    Interrupt,
    /// Returns at once; the attempts go on for the next engine to adopt.
    Leave,
}

/// How much of the board an engine works.
#[derive(Clone, Copy)]
pub struct Share {
    pub slots: Option<usize>,
    /// The one run that it works, if not the whole board.
    pub within: Option<CardId>,
    pub only_tagged: bool,
}

pub struct Dispatcher {
    host: Arc<Host>,
    share: Share,
    active: BTreeMap<Attempt, Vec<(Pool, usize)>>,
    ended: (Sender<Attempt>, Receiver<Attempt>),
    interrupting: bool,
}

impl Dispatcher {
    pub fn new(host: Arc<Host>, share: Share) -> Self {
        Self {
            host,
            share,
            active: BTreeMap::new(),
            ended: unbounded(),
            interrupting: false,
        }
    }

    pub fn run(mut self, orders: &Receiver<Order>) {
        let (commits, ended) = (self.host.engine.subscribe(), self.ended.1.clone());
        let (mut last_active, mut last_error) = (Instant::now(), None);
        loop {
            let passed = self.pass();
            let error = passed.as_ref().err().map(ToString::to_string);
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::error!(%error, "cannot dispatch; trying again");
            }
            error
                .iter()
                .for_each(|error| self.host.vitals.note_trouble(error));
            self.host.vitals.dispatched();
            last_error = error;
            if !self.active.is_empty() {
                last_active = Instant::now();
            } else if self.interrupting {
                return;
            } else if last_active.elapsed() > KEEPERS_IDLE_FOR {
                self.host.keepers.dismiss_idle();
            }
            select! {
                recv(commits) -> commit => if commit.is_err() { return },
                recv(ended) -> attempt => attempt.into_iter().chain(ended.try_iter()).for_each(|attempt| _ = self.active.remove(&attempt)),
                recv(orders) -> order => if order == Ok(Order::Interrupt) { self.interrupting = true } else { return },
                default(passed.unwrap_or(IDLE_TICK)) => {}
            }
        }
    }

    /// Returns how long the next pass can wait if nothing happens.
    fn pass(&mut self) -> Result<Duration> {
        self.host.workspace.require_in_place()?;
        let mut wait = IDLE_TICK;
        for (attempt, executor, wanted) in self.host.kept()? {
            if !self.active.contains_key(&attempt) {
                tracing::info!(
                    card = attempt.card,
                    attempt = attempt.number,
                    "adopting an attempt"
                );
                self.start(
                    attempt,
                    pools(&self.host, &executor, self.share.slots)?,
                    true,
                );
            }
            if !wanted || self.interrupting {
                self.host.folder(attempt).stop();
                wait = STOPPING_TICK;
            }
        }
        while !self.interrupting && self.fill_slots()? {}
        let due = self.host.engine.look(|state| state.delayed().next())?;
        Ok(due.map_or(wait, |(due, _)| wait.min(due.since(Time::now()).into())))
    }

    /// Returns whether it got anywhere, and so whether to call it again.
    fn fill_slots(&mut self) -> Result<bool> {
        let engine = self.host.engine.clone();
        // An agent whose first card arrives after this look has not passed the gates, and waits for the next pass.
        let gated = engine.look(State::wanted_agents)?;
        if !gated.is_empty() {
            alerts::update_gates(&engine, &self.host.workspace)?;
        }
        let (mut slots, mut open) = (Slots::taken_by(self.active.values()), BTreeMap::new());
        let is_gated = |executor: &Executor| !matches!(executor, Executor::Agent(name) if !gated.contains(name));
        for executor in self.ready_executors()?.into_iter().filter(is_gated) {
            let pools = pools(&self.host, &executor, self.share.slots)?;
            open.extend((slots.room_in(&pools) > 0).then_some((executor, pools)));
        }
        let Some(count) = open.values().map(|pools| slots.room_in(pools)).max() else {
            return Ok(false);
        };
        let offer = Command::Offer {
            executors: open.keys().cloned().collect(),
            taker: self.taker(),
            within: self.share.within,
            count,
        };
        let mut requests = Vec::new();
        for dossier in engine.dossiers_of(engine.command(&Actor::engine(), offer)?.into_cards())? {
            let Status {
                id: card,
                last: seen,
                ref executor,
                ..
            } = dossier.status;
            let Some(pools) = open.get(executor).filter(|pools| slots.room_in(pools) > 0) else {
                continue;
            };
            match self.host.preflight(&dossier, true)? {
                // Its harness went down since the gates were looked at; they will hold it without blocking it.
                Some(reason)
                    if reason.code == Code::HarnessDown && self.is_newly_gated(executor)? =>
                {
                    return Ok(false);
                }
                Some(reason) => requests.push((
                    Request::new(&Actor::engine(), Command::Block { card, seen, reason }),
                    pools,
                )),
                None => {
                    slots.take(pools);
                    requests.push((
                        Request::new(
                            &actor_for(executor),
                            Command::Take {
                                card,
                                seen,
                                assignee: None,
                            },
                        ),
                        pools,
                    ));
                    // Budgets are looked at again before the next agent starts.
                    if matches!(executor, Executor::Agent(_)) {
                        break;
                    }
                }
            }
        }
        let (requests, pools): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
        let answers = engine.submit_all(requests)?;
        let got_anywhere = answers.iter().any(Result::is_ok);
        for (answer, pools) in answers.into_iter().zip(pools) {
            if let Some(grant) = answer.ok().and_then(|answer| answer.into_grants().pop()) {
                self.start(grant.attempt, pools.clone(), false);
            }
        }
        Ok(got_anywhere)
    }

    fn taker(&self) -> Taker {
        Taker {
            only_tagged: self.share.only_tagged,
            ..Taker::server()
        }
    }

    fn ready_executors(&self) -> Result<Vec<Executor>> {
        let taker = self.taker();
        self.host
            .engine
            .look(move |state| state.ready_executors(&taker))
    }

    fn is_newly_gated(&self, executor: &Executor) -> Result<bool> {
        alerts::update_gates(&self.host.engine, &self.host.workspace)?;
        Ok(!self.ready_executors()?.contains(executor))
    }

    fn start(&mut self, attempt: Attempt, pools: Vec<(Pool, usize)>, adopted: bool) {
        let (host, ended) = (self.host.clone(), self.ended.0.clone());
        let thread = std::thread::Builder::new()
            .name(format!("card {}", attempt.card))
            .spawn(move || {
                host.see_through(attempt, adopted);
                let _ = ended.send(attempt);
            });
        match thread {
            Ok(_) => _ = self.active.insert(attempt, pools),
            Err(error) => {
                tracing::error!(card = attempt.card, %error, "cannot start a thread; the attempt will be adopted")
            }
        }
    }
}

pub(super) fn actor_for(executor: &Executor) -> Actor {
    match executor {
        Executor::Command => Actor::worker("local"),
        Executor::Agent(name) => Actor::agent(name),
        _ => Actor::engine(),
    }
}
