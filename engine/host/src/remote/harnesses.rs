//! Which harness an agent uses on a worker.
//!
//! A worker is not probed. Now and then one card tries a harness that is down there, at no cost to
//! the card.

use std::collections::BTreeMap;
use std::sync::Mutex;

use relevo_core::internal::{Outage, Source};
use relevo_core::{CardSpec, Result, Span, Time, Worker};

use crate::agents::{Choice, agent_named, outage_holding, usable};
use crate::attempt::harness_at;
use crate::board::OpenBoard;
use crate::locking::lock;

const FIRST_TRIAL_AFTER: Span = Span::from_secs(30);
const LONGEST_BETWEEN_TRIALS: Span = Span::from_secs(600);

/// The cards that have tried each harness that is down on a worker.
#[derive(Default)]
pub(super) struct HarnessTrials(Mutex<BTreeMap<String, Trials>>);

#[derive(Clone, Copy)]
struct Trials {
    count: u32,
    last: Time,
}

impl HarnessTrials {
    /// The agent's first harness that the worker has, and that is up there or due for a trial.
    pub fn choose(
        &self,
        board: &OpenBoard,
        worker: &Worker,
        agent: &str,
        card: Option<&CardSpec>,
    ) -> Result<Option<Choice>> {
        let outages = board.engine.look(|state| state.outages().clone())?;
        let settings = board.settings();
        // An agent that cannot run anywhere is blocked by the dispatcher, with its reason.
        let Ok(agent) = agent_named(&board.workspace, agent) else {
            return Ok(None);
        };
        let choices = usable(&agent, &settings, card).unwrap_or_default();

        let first_delay = FIRST_TRIAL_AFTER.min(settings.round);
        Ok(choices.into_iter().find(|choice| {
            let name = harness_at(&choice.name, &worker.name);
            let outage = outage_holding(&outages, &name, choice.model_for(&agent));
            worker.harnesses.contains(&choice.name)
                && outage.is_none_or(|(_, outage)| self.is_due(&name, outage, first_delay))
        }))
    }

    /// Notes that a card has been given this harness, which counts if the harness is down.
    pub fn count(&self, board: &OpenBoard, worker: &Worker, choice: &Choice) -> Result<()> {
        let outages = board.engine.look(|state| state.outages().clone())?;
        let mut trials = lock(&self.0);
        let has_outage = |name: &String| outages.values().any(|outage| outage.harness == *name);
        trials.retain(|name, _| has_outage(name));
        let name = harness_at(&choice.name, &worker.name);
        if has_outage(&name) {
            let count = trials.get(&name).map_or(0, |earlier| earlier.count) + 1;
            trials.insert(
                name,
                Trials {
                    count,
                    last: Time::now(),
                },
            );
        }
        Ok(())
    }

    fn is_due(&self, name: &str, outage: &Outage, first_delay: Span) -> bool {
        let none_yet = Trials {
            count: 0,
            last: outage.since,
        };
        let trials = lock(&self.0).get(name).copied();
        // A trial that a false clock dated in the future would hold up the next until then.
        let trials = trials
            .filter(|trials| trials.last <= Time::now())
            .unwrap_or(none_yet);
        let delay = Span::from_millis(first_delay.millis() << trials.count.min(20));
        let due = trials.last + delay.min(LONGEST_BETWEEN_TRIALS);
        Time::now() >= due.max(outage.until.unwrap_or_default())
    }
}
