//! Who has room to start another attempt.
//!
//! An attempt takes one slot in each of several pools: an agent's counts as a process, as an agent,
//! against its harness and against its own profile. It can start only if all of them have room.

use std::collections::BTreeMap;

use relevo_core::internal::Source;
use relevo_core::{Executor, Result};

use crate::agents::{agent_named, choose};
use crate::board::OpenBoard;

/// What an attempt counts against.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pool {
    Processes,
    Agents,
    Harness(String),
    /// One agent, or one channel.
    Own(Executor),
}

/// A pool, and how many slots it has now.
#[derive(Clone)]
pub struct Limit {
    pool: Pool,
    slots: usize,
}

impl Limit {
    fn new(pool: Pool, slots: usize) -> Self {
        Self { pool, slots }
    }
}

/// The limits on an attempt of this executor. `processes` overrides the settings' `concurrency`.
pub fn limits(
    board: &OpenBoard,
    executor: &Executor,
    processes: Option<usize>,
) -> Result<Vec<Limit>> {
    let settings = board.settings();
    let processes = processes.unwrap_or(settings.concurrency.get());
    let own = Pool::Own(executor.clone());
    let name = match executor {
        Executor::Queue(_) => return Ok(vec![Limit::new(own, 0)]),
        // These two start no process. Messages go one at a time, so that they arrive in order.
        Executor::Notify(_) => return Ok(vec![Limit::new(own, 1)]),
        Executor::Flow => return Ok(vec![Limit::new(own, processes)]),
        Executor::Command => return Ok(vec![Limit::new(Pool::Processes, processes)]),
        Executor::Agent(name) => name,
    };
    let mut limits = vec![
        Limit::new(Pool::Processes, processes),
        Limit::new(Pool::Agents, settings.agent_concurrency.get()),
    ];
    // An agent that is missing or has no harness is blocked when its card is offered.
    let Ok(agent) = agent_named(&board.workspace, name) else {
        return Ok(limits);
    };
    let executor = executor.clone();
    let (_here, on_workers) = board
        .engine
        .look(move |state| state.attempts_of(&executor))?;
    let slots = agent.concurrency.unwrap_or(usize::MAX);
    limits.push(Limit::new(own, slots.saturating_sub(on_workers)));
    let outages = board.engine.look(|state| state.outages().clone())?;
    if let Ok(choice) = choose(&agent, &settings, None, &outages) {
        let slots = choice.harness.concurrency.map_or(usize::MAX, usize::from);
        limits.push(Limit::new(Pool::Harness(choice.name), slots));
    }
    Ok(limits)
}

/// How many slots of each pool are taken.
#[derive(Default)]
pub struct Slots(BTreeMap<Pool, usize>);

impl Slots {
    /// How many more attempts fit under all of these limits.
    pub fn room_under(&self, limits: &[Limit]) -> usize {
        let room = |limit: &Limit| {
            limit
                .slots
                .saturating_sub(self.0.get(&limit.pool).copied().unwrap_or(0))
        };
        limits.iter().map(room).min().unwrap_or(0)
    }

    /// Counts one more attempt.
    pub fn take(&mut self, limits: &[Limit]) {
        for limit in limits {
            *self.0.entry(limit.pool.clone()).or_default() += 1;
        }
    }
}
