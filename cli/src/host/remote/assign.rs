//! Choosing cards for a worker, and packing what it needs for each.

use std::collections::BTreeMap;

use relevo_core::Result;
use relevo_core::internal::*;
use relevo_definitions::skills::Skill;
use relevo_runner::{Parcel, expand};
use relevo_service::agents::{Choice, agent_named, budget_left, usable};
use relevo_service::alerts;

use super::harness_at;
use crate::host::attempt::engine_trouble;
use crate::host::{Host, lock};
use crate::worker::protocol::{Assignment, WORKSPACE_PLACEHOLDER};

const FIRST_TRIAL_AFTER: Span = Span::from_secs(30);
const LONGEST_BETWEEN_TRIALS: Span = Span::from_secs(600);
/// Cards that the worker cannot run may stand before one that it can.
const MOST_LOOKED_AT: usize = 16;

impl Host {
    pub fn assign(
        &self,
        worker: &Worker,
        assignee: &Assignee,
        holding: &[Attempt],
    ) -> Result<Vec<Assignment>> {
        let held = || {
            let own = assignee.clone();
            self.engine.look(move |state| {
                let its = state.remote_attempts().filter(|(_, name, instance)| {
                    (*name, *instance) == (&own.worker, &own.instance)
                });
                its.map(|(attempt, ..)| attempt).collect::<Vec<_>>()
            })
        };
        let mut attempts = held()?;
        if attempts.len() < worker.slots as usize
            && self.take_for(worker, assignee, worker.slots as usize - attempts.len())?
        {
            attempts = held()?;
        }
        let pack = |attempt| {
            self.with_in_hand(attempt, || self.pack(attempt, worker))
                .transpose()
        };
        attempts
            .into_iter()
            .filter(|attempt| !holding.contains(attempt))
            .filter_map(pack)
            .collect()
    }

    /// Returns whether it took any.
    fn take_for(&self, worker: &Worker, assignee: &Assignee, room: usize) -> Result<bool> {
        let (_turn, taker, mut taken) = (lock(&self.remotes.choosing), worker.taker(), 0);
        let mut executors = self.engine.look({
            let taker = taker.clone();
            move |state| state.ready_executors(&taker)
        })?;
        executors.retain(|executor| match executor {
            Executor::Agent(name) => self
                .harness_for(worker, name, None)
                .is_ok_and(|choice| choice.is_some()),
            other => *other == Executor::Command,
        });
        if executors.is_empty() {
            return Ok(false);
        }
        let offer = Command::Offer {
            executors,
            taker,
            within: None,
            count: room + MOST_LOOKED_AT,
        };
        for card in self
            .engine
            .dossiers_of(self.engine.command(&Actor::engine(), offer)?.into_cards())?
        {
            let (id, seen) = (card.status.id, card.status.last);
            let actor = match &card.status.executor {
                _ if taken == room => break,
                Executor::Agent(name) if self.has_place_for(worker, name, &card)? => {
                    Actor::agent(name)
                }
                Executor::Agent(_) => continue,
                _ => Actor::worker(&worker.name),
            };
            let request = match self
                .preflight(&card, true)?
                .filter(|reason| reason.code != Code::HarnessDown)
            {
                Some(reason) => Request::new(
                    &Actor::engine(),
                    Command::Block {
                        card: id,
                        seen,
                        reason,
                    },
                ),
                None => Request::new(
                    &actor,
                    Command::Take {
                        card: id,
                        seen,
                        assignee: Some(assignee.clone()),
                    },
                ),
            };
            taken += usize::from(matches!(
                self.engine.submit_all(vec![request])?[..],
                [Ok(Answer::Granted(_))]
            ));
        }
        Ok(taken > 0)
    }

    fn has_place_for(&self, worker: &Worker, name: &str, card: &Dossier) -> Result<bool> {
        alerts::update_gates(&self.engine, &self.workspace)?;
        let executor = card.status.executor.clone();
        let (here, elsewhere) = self
            .engine
            .look(move |state| state.attempts_of(&executor))?;
        let limit = agent_named(&self.workspace, name)
            .ok()
            .and_then(|agent| agent.concurrency);
        Ok(limit.is_none_or(|limit| here + elsewhere < limit)
            && self
                .harness_for(worker, name, Some(&card.fields))?
                .is_some())
    }

    /// The agent's first harness that the worker has and that is not down there. A worker is not probed: now and then
    /// one card tries a harness that is down, at no cost to the card.
    fn harness_for(
        &self,
        worker: &Worker,
        agent: &str,
        card: Option<&CardSpec>,
    ) -> Result<Option<Choice>> {
        let (outages, settings) = (
            self.engine.look(|state| state.outages().clone())?,
            self.workspace.settings.current(),
        );
        let is_up = |choice: &Choice| {
            let name = harness_at(&choice.name, &worker.name);
            outages.get(&name).is_none_or(|outage| {
                let (count, last) = lock(&self.remotes.trials)
                    .get(&name)
                    .copied()
                    // A trial that a false clock dated in the future would hold up the next until then.
                    .filter(|(_, last)| *last <= Time::now())
                    .unwrap_or((0, outage.since));
                let delay = Span::from_millis(
                    FIRST_TRIAL_AFTER.min(settings.round).millis() << count.min(20),
                );
                Time::now()
                    >= (last + delay.min(LONGEST_BETWEEN_TRIALS))
                        .max(outage.until.unwrap_or_default())
            })
        };
        let choices =
            agent_named(&self.workspace, agent).and_then(|agent| usable(&agent, &settings, card));
        Ok(choices
            .into_iter()
            .flatten()
            .find(|choice| worker.harnesses.contains(&choice.name) && is_up(choice)))
    }

    /// `None` if the attempt ends here.
    fn pack(&self, attempt: Attempt, worker: &Worker) -> Result<Option<Assignment>> {
        let card = self.engine.dossier(attempt.card.into())?;
        let (actor, mut plan, folder) = (card.claimant(), self.plan(&card)?, self.folder(attempt));
        let end = |verdict| {
            self.record_ending(&Actor::engine(), attempt, verdict)
                .map(|()| None)
        };
        if card.status.state != CardState::Running {
            // The worker has restarted, and the lease that its keeper goes by has to run out.
            return Ok(None);
        }
        let mut files = Vec::new();
        if let Executor::Agent(name) = &card.status.executor {
            let down = Reason::new(
                Code::HarnessDown,
                format!("its harnesses are down on `{}`", worker.name),
            );
            let Some(choice) = self.harness_for(worker, name, Some(&card.fields))? else {
                return end(Verdict::Interrupted(down));
            };
            self.count_trial(harness_at(&choice.name, &worker.name))?;
            let brief = |agent| {
                Ok(AgentPlan {
                    max_usd: budget_left(&card)?,
                    ..self.brief(&agent, &choice, &plan)?
                })
            };
            let mut agent = match agent_named(&self.workspace, name).and_then(brief) {
                Ok(agent) => agent,
                Err(reason) => return end(Verdict::Blocked(reason)),
            };
            for skill in &self.skills_of(name, &card)?.preloaded {
                files.extend(self.pack_skill(skill, &mut agent.prompt)?);
            }
            plan.agent = Some(agent);
        }
        if folder
            .live_plan()
            .is_none_or(|begun| begun.claimed != plan.claimed)
        {
            folder.begin(&plan).map_err(engine_trouble)?;
        }
        if let Some(evidence) = self
            .with_driver(&plan, &actor, |driver| driver.prepare())
            .map_err(engine_trouble)?
        {
            return end(judge(attempt.card, evidence));
        }
        let prepared = self.engine.dossier(attempt.card.into())?;
        let mut own = prepared
            .changes()
            .rev()
            .take_while(|change| !matches!(change, Change::Claimed { .. }));
        let recorded = own.find_map(|change| {
            if let Change::Started { inputs, .. } = change {
                Some(inputs.clone())
            } else {
                None
            }
        });
        files.extend(
            recorded
                .into_iter()
                .flatten()
                .map(|file| Parcel::of(&self.workspace.root, file.path, file.hash)),
        );
        if let Some(file) = files.iter().find(|file| file.path.starts_with('/')) {
            let cause = format!(
                "its input {} is outside the workspace; `--need server` keeps the card there",
                file.path
            );
            return end(judge(
                attempt.card,
                Evidence::Step(Step::Work, StepEnd::silent(Exit::NotStarted(cause))),
            ));
        }
        plan.commands.retain(|(step, _)| *step == Step::Work);
        let lease = card.claim().and_then(|claim| {
            if let Change::Claimed { lease, .. } = claim.change {
                lease
            } else {
                None
            }
        });
        Ok(Some(Assignment {
            plan,
            token: self.engine.issue(attempt, &actor),
            lease: lease.unwrap_or_default(),
            files,
        }))
    }

    fn count_trial(&self, harness: String) -> Result<()> {
        let outages: BTreeMap<_, _> = self.engine.look(|state| state.outages().clone())?;
        let mut trials = lock(&self.remotes.trials);
        trials.retain(|name, _| outages.contains_key(name));
        if outages.contains_key(&harness) {
            let trial = trials.entry(harness).or_default();
            *trial = (trial.0 + 1, Time::now());
        }
        Ok(())
    }

    /// Keeps a skill's files for a worker to fetch, and points this text at where they will be there.
    pub fn pack_skill(&self, skill: &Skill, text: &mut String) -> Result<Vec<Parcel>> {
        let (folder, there) = (
            self.workspace.root.join(skill.folder()),
            format!(".relevo/skills/{}", skill.name.replace('/', "-")),
        );
        *text = text.replace(
            &*folder.to_string_lossy(),
            &format!("{WORKSPACE_PLACEHOLDER}/{there}"),
        );
        let (limit, redactor) = (
            u64::from(self.workspace.settings.current().limits.file_mib) << 20,
            self.redactor(),
        );
        let pack = |name: String| {
            let file = folder.join(&name);
            let content = (file.metadata()?.len() <= limit)
                .then(|| std::fs::read(&file))
                .transpose()?;
            let Some(content) = content.filter(|content| !redactor.finds_secret(content)) else {
                return Ok(Parcel {
                    path: format!("{there}/{name}"),
                    hash: "0".repeat(64),
                    executable: false,
                });
            };
            Ok(Parcel {
                path: format!("{there}/{name}"),
                ..Parcel::of(&folder, name, self.blobs.put(&content)?)
            })
        };
        expand(&folder, None, "**")
            .into_iter()
            .map(pack)
            .collect::<std::io::Result<_>>()
            .map_err(engine_trouble)
    }
}
