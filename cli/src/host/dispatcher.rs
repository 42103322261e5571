//! Keeps the slots full, and adopts what an earlier engine left running.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, select, unbounded};
use relevo_core::Result;
use relevo_core::internal::*;

use super::Host;
use super::slots::Slots;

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

pub struct Dispatcher {
    host: Arc<Host>,
    slots: Option<usize>,
    active: BTreeMap<Attempt, Executor>,
    ended: (Sender<Attempt>, Receiver<Attempt>),
    interrupting: bool,
}

impl Dispatcher {
    pub fn new(host: Arc<Host>, slots: Option<usize>) -> Self {
        Self { host, slots, active: BTreeMap::new(), ended: unbounded(), interrupting: false }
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
            error.iter().for_each(|error| self.host.vitals.note_trouble(error));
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
        let mut wait = IDLE_TICK;
        for (attempt, executor, wanted) in self.host.kept()? {
            if !self.active.contains_key(&attempt) {
                tracing::info!(card = attempt.card, attempt = attempt.number, "adopting an attempt");
                self.start(attempt, executor, true);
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
        let (engine, settings) = (self.host.engine.clone(), self.host.workspace.settings.current());
        let mut slots = Slots::new(self.slots.unwrap_or(settings.concurrency.get()), &self.active);
        let mut executors = engine.look(State::ready_executors)?;
        executors.retain(|executor| slots.room_for(executor) > 0);
        let Some(count) = executors.iter().map(|executor| slots.room_for(executor)).max() else { return Ok(false) };
        let offered = engine.command(&Actor::engine(), Command::Offer { executors, within: None, count })?.into_cards();
        let (mut requests, mut executors) = (Vec::new(), Vec::new());
        for dossier in engine.dossiers_of(offered)? {
            let Status { id: card, last: seen, ref executor, .. } = dossier.status;
            requests.push(match self.host.preflight(&dossier, true)? {
                Some(reason) => Request::new(&Actor::engine(), Command::Block { card, seen, reason }),
                None if slots.take(executor) => Request::new(&actor_for(executor), Command::Take { card, seen }),
                None => continue,
            });
            executors.push(dossier.status.executor);
        }
        let answers = engine.submit_all(requests)?;
        let got_anywhere = answers.iter().any(Result::is_ok);
        for (answer, executor) in answers.into_iter().zip(executors) {
            if let Some(grant) = answer.ok().and_then(|answer| answer.into_grants().pop()) {
                self.start(grant.attempt, executor, false);
            }
        }
        Ok(got_anywhere)
    }

    fn start(&mut self, attempt: Attempt, executor: Executor, adopted: bool) {
        let (host, ended) = (self.host.clone(), self.ended.0.clone());
        let thread = std::thread::Builder::new().name(format!("card {}", attempt.card)).spawn(move || {
            host.see_through(attempt, adopted);
            let _ = ended.send(attempt);
        });
        match thread {
            Ok(_) => _ = self.active.insert(attempt, executor),
            Err(error) => {
                tracing::error!(card = attempt.card, %error, "cannot start a thread; the attempt will be adopted")
            }
        }
    }
}

fn actor_for(executor: &Executor) -> Actor {
    match executor {
        Executor::Command => Actor::worker("local"),
        Executor::Agent(name) => Actor::agent(name),
        _ => Actor::engine(),
    }
}
