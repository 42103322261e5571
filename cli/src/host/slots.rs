//! Who has room to start another attempt.

use std::collections::BTreeMap;

use relevo_core::Result;
use relevo_core::internal::{Executor, Source};
use relevo_service::agents::{agent_named, choose};

use super::Host;

/// What an attempt counts against.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pool {
    Processes,
    Agents,
    Harness(String),
    Own(Executor),
}

/// The pools that an attempt of this executor would count against, each with its size.
pub fn pools(
    host: &Host,
    executor: &Executor,
    processes: Option<usize>,
) -> Result<Vec<(Pool, usize)>> {
    let settings = host.workspace.settings.current();
    let (processes, own) = (
        (
            Pool::Processes,
            processes.unwrap_or(settings.concurrency.get()),
        ),
        Pool::Own(executor.clone()),
    );
    Ok(match executor {
        Executor::Queue(_) => vec![(own, 0)],
        // These start no process. Messages go one at a time so that they arrive in order.
        Executor::Notify(_) => vec![(own, 1)],
        Executor::Flow => vec![(own, processes.1)],
        Executor::Command => vec![processes],
        Executor::Agent(name) => {
            let (agent, outages) = (
                agent_named(&host.workspace, name).ok(),
                host.engine.look(|state| state.outages().clone())?,
            );
            let harness = agent
                .as_ref()
                .and_then(|agent| choose(agent, &settings, None, &outages).ok());
            let harness = harness.map(|choice| {
                (
                    Pool::Harness(choice.name),
                    choice.harness.concurrency.map_or(usize::MAX, usize::from),
                )
            });
            let executor = executor.clone();
            let (_, on_workers) = host
                .engine
                .look(move |state| state.attempts_of(&executor))?;
            let own = (
                own,
                agent
                    .and_then(|agent| agent.concurrency)
                    .unwrap_or(usize::MAX)
                    .saturating_sub(on_workers),
            );
            [
                processes,
                (Pool::Agents, settings.agent_concurrency.get()),
                own,
            ]
            .into_iter()
            .chain(harness)
            .collect()
        }
    })
}

pub struct Slots(BTreeMap<Pool, usize>);

impl Slots {
    pub fn taken_by<'a>(attempts: impl Iterator<Item = &'a Vec<(Pool, usize)>>) -> Self {
        let mut slots = Self(BTreeMap::new());
        attempts.for_each(|pools| slots.take(pools));
        slots
    }

    pub fn room_in(&self, pools: &[(Pool, usize)]) -> usize {
        pools
            .iter()
            .map(|(pool, size)| size.saturating_sub(self.0.get(pool).copied().unwrap_or(0)))
            .min()
            .unwrap_or(0)
    }

    pub fn take(&mut self, pools: &[(Pool, usize)]) {
        pools
            .iter()
            .for_each(|(pool, _)| *self.0.entry(pool.clone()).or_default() += 1);
    }
}
