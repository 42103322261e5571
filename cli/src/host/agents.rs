//! The engine's side of an agent's attempt: its plan, its opening milestone, and what its ending says of its harness.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;
use relevo_core::Result;
use relevo_core::internal::*;
use relevo_definitions::agents::Agent;
use relevo_definitions::memory::{MEMORY, Recall};
use relevo_runner::read_body;
use relevo_service::agents::{self, Choice, Surroundings, agent_named, budget_left, choose};
use relevo_service::credentials::harness_variables;
use relevo_service::skills;
use relevo_service::skills::SkillSet;

use super::Host;

const DEATHS_TO_MARK_DOWN: u32 = 3;
/// A harness that fails for one card again and again, although its probes succeed, is refusing that card.
const MOST_OUTAGES_OF_ONE_CARD: usize = 3;

#[derive(Default)]
pub struct Harnesses {
    /// Deaths at start in a row, by harness.
    deaths: Mutex<BTreeMap<String, u32>>,
    opening: Mutex<()>,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host {
    /// The inner error is why the agent cannot run this card now.
    pub(super) fn agent_plan(
        &self,
        card: &Dossier,
        plan: Option<&Plan>,
    ) -> Result<Result<Option<AgentPlan>, Reason>> {
        let Executor::Agent(name) = &card.status.executor else {
            return Ok(Ok(None));
        };
        let (settings, outages) = (
            self.workspace.settings.current(),
            self.engine.look(|state| state.outages().clone())?,
        );
        Ok(agent_named(&self.workspace, name).and_then(|agent| {
            let (max_usd, choice) = (
                budget_left(card)?,
                choose(&agent, &settings, Some(&card.fields), &outages)?,
            );
            SkillSet::of(&self.workspace, agent.clone(), &card.fields.skills)
                .map_err(|error| skills::missing(&error))?;
            plan.map(|_| harness_variables(&choice.harness, &self.workspace))
                .transpose()?;
            plan.map(|plan| {
                Ok(AgentPlan {
                    max_usd,
                    ..self.brief(&agent, &choice, plan)?
                })
            })
            .transpose()
        }))
    }

    /// What this agent is given for this plan, on this harness.
    pub(super) fn brief(
        &self,
        agent: &Arc<Agent>,
        choice: &Choice,
        plan: &Plan,
    ) -> Result<AgentPlan, Reason> {
        let (workspace, settings, kind) = (
            &self.workspace,
            self.workspace.settings.current(),
            choice.harness.kind(),
        );
        let skills = SkillSet::of(workspace, agent.clone(), &plan.fields.skills)
            .map_err(|error| skills::missing(&error))?;
        let body = read_body(&plan.workspace, &plan.fields);
        let reviewed = ["title", "body"].map(|name| plan.card_file["under_review"][name].as_str());
        let task = [Some(plan.fields.title.as_str()), body.as_deref()]
            .into_iter()
            .chain(reviewed)
            .flatten()
            .collect::<Vec<_>>()
            .join("\n");
        let shares =
            plan.fields.shared_memory != Some(false) && workspace.root.join(MEMORY).is_dir();
        let recall =
            shares.then(|| Recall::of(&workspace.root, Some(&task), settings.memory.budget));
        let around = Surroundings {
            body: body.as_deref(),
            skills: skills.text(&workspace.root, kind),
            memory: recall.as_ref().map(|recall| recall.text.as_str()),
            spawns: skills.spawning(workspace, [].iter()).allowed(),
        };
        let mut planned =
            agents::agent_plan(agent, choice, &settings, &self.program.to_string_lossy());
        planned.prompt = agents::prompt(agent, kind, plan, around);
        let (brief, recall) = (&mut planned.brief, recall.unwrap_or_default());
        (brief.memory, brief.memory_left_out) = (recall.loaded, recall.left_out.len() as u32);
        brief.skills = skills
            .preloaded
            .iter()
            .map(|skill| skill.name.clone())
            .collect();
        brief.not_enforced.extend(
            skills
                .preloaded
                .iter()
                .filter(|skill| skill.has_hooks)
                .map(|skill| format!("the hooks of the skill {}", skill.name)),
        );
        if kind != HarnessKind::Openai {
            (brief.skills_offered, brief.skills_routed) =
                (skills.offered.len() as u32, skills.is_routed());
        } else if !skills.offered.is_empty() {
            brief
                .not_enforced
                .push("available_skills (a bare model cannot load any)".to_owned());
        }
        Ok(planned)
    }

    /// Those of this card's running attempt.
    pub fn skills_of(&self, agent: &str, card: &Dossier) -> Result<SkillSet> {
        SkillSet::of(
            &self.workspace,
            self.workspace.agents.get(agent)?,
            &card.claimed_fields().skills,
        )
    }

    /// Watches for the agent's first tool call while the attempt is driven.
    pub(super) fn while_agent_works<T>(&self, attempt: Attempt, drive: impl FnOnce() -> T) -> T {
        let (working, finished) = crossbeam_channel::bounded::<()>(0);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while finished.recv_timeout(Duration::from_millis(100))
                    == Err(RecvTimeoutError::Timeout)
                    && self.folder(attempt).first_tool().is_none()
                {}
                let _ = self.open_with_milestone(attempt, None);
            });
            let _working = working;
            drive()
        })
    }

    /// Writes the opening milestone that the agent did not: from its first tool call, or else `otherwise`.
    pub fn open_with_milestone(
        &self,
        attempt: Attempt,
        otherwise: Option<(String, String)>,
    ) -> Result<()> {
        let first_call = self
            .folder(attempt)
            .first_tool()
            .filter(|(tool, _)| !tool.ends_with("milestone"));
        let opening = first_call.map(|(tool, detail)| {
            (
                format!("began with {tool}: {detail}")
                    .trim_end_matches([':', ' '])
                    .to_owned(),
                tool,
            )
        });
        let Some((text, tool)) = opening.or(otherwise) else {
            return Ok(());
        };
        let _opening = lock(&self.harnesses.opening);
        let card = self.engine.dossier(attempt.card.into())?;
        if !card.history.iter().any(|event| {
            event.attempt == Some(attempt.number)
                && matches!(event.change, Change::Milestone { .. })
        }) {
            let milestone = Change::Milestone {
                text,
                tool: Some(tool),
            };
            self.engine.submit_all(vec![Request::new(
                &Actor::engine(),
                Command::Record(attempt, milestone),
            )])?;
        }
        Ok(())
    }

    /// Marks the harness down if this ending calls for it, before the card is returned. Returns the verdict that
    /// then replaces the usual one, unless the agent had already reported how it ended.
    pub(super) fn judge_harness(
        &self,
        brief: &Brief,
        end: &StepEnd,
        card: &Dossier,
    ) -> Result<Option<Verdict>> {
        let reported = card.history.iter().any(|event| {
            event.attempt == Some(card.status.attempts)
                && matches!(event.change, Change::Reported { .. })
        });
        let deaths = {
            let mut deaths = lock(&self.harnesses.deaths);
            let count = deaths.entry(brief.harness.clone()).or_default();
            *count = if died_at_start(end) && !reported {
                *count % DEATHS_TO_MARK_DOWN + 1
            } else {
                0
            };
            *count
        };
        let prefix = format!("the harness `{}` is down", brief.harness);
        let in_a_row = card.changes().rev().take_while(|change| {
            !matches!(change, Change::Retried { .. } | Change::Waiting { .. })
        });
        let earlier_outages = in_a_row
            .filter(|change| matches!(change, Change::Rescued { reason, .. } if reason.message.starts_with(&prefix)))
            .count();
        let crashes = || {
            Reason::new(
                Code::Crash,
                format!(
                    "it died at start {DEATHS_TO_MARK_DOWN} times running: {}",
                    end.tail
                )
                .trim_end_matches([':', ' ']),
            )
        };
        let Some(reason) = outage(end).or_else(|| (deaths == DEATHS_TO_MARK_DOWN).then(crashes))
        else {
            return Ok(None);
        };
        let has_reset = end
            .report
            .as_ref()
            .is_some_and(|report| report.resets.is_some_and(|reset| reset > Time::now()));
        if earlier_outages >= MOST_OUTAGES_OF_ONE_CARD && !has_reset {
            return Ok(Some(Verdict::Failed(reason)).filter(|_| !reported));
        }
        let verdict = Verdict::Interrupted(Reason::new(
            Code::HarnessDown,
            format!("{prefix}: {}", reason.message),
        ));
        self.mark_down(brief, reason, end)
            .map(|()| Some(verdict).filter(|_| !reported))
    }

    pub(super) fn mark_down(&self, brief: &Brief, reason: Reason, end: &StepEnd) -> Result<()> {
        let until = end
            .report
            .as_ref()
            .and_then(|report| report.resets)
            .filter(|&reset| reason.code == Code::UsageLimit && reset > Time::now());
        let down = Change::HarnessDown {
            harness: brief.harness.clone(),
            reason,
            until,
            model: brief.model.clone(),
        };
        self.engine
            .command(&Actor::engine(), Command::Announce(down))
            .map(drop)
    }
}
