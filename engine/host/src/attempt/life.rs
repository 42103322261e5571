//! The steps that every attempt takes before and after its work, wherever that is done.

use std::io;
use std::time::Duration;

use relevo_core::internal::{
    AgentPlan, Command, Credentials, Dossier, Evidence, Plan, Request, Source, Step, StepEnd,
    Verdict, judge,
};
use relevo_core::{Actor, CardSpec, Change, Code, Executor, FileRecord, Intent, Reason, Result};
use relevo_harness::{HarnessKind, Style};
use relevo_runner::{Driver, Lost, SecretMissing, Worked, site_of};

use super::briefing::{brief, choose_harness};
use super::credentials::credentials_for;
use super::endings::{Ending, Halt, WorkEnd};
use super::put_back::PutBack;
use super::recording::Recording;
use super::result;
use super::sessions::{could_not_resume, resumption};
use super::shared::{Attempts, engine_trouble};
use crate::agents::{Choice, RESUMING, agent_named, budget_left};
use crate::confinement::{confinement_of, explain_refusals};
use crate::planner;

const SECRET_PAUSE: Duration = Duration::from_secs(1);
/// Once work is under way, a secret that cannot be read is waited for, for about a minute: blocking
/// the card would have the work done again.
const MOST_TRIES_FOR_A_SECRET: usize = 60;
const MOST_FILES_NAMED: usize = 20;

/// Who does the work of an attempt.
pub enum Doer {
    /// A keeper on this machine, or the engine itself.
    Local,
    /// A remote worker. For an agent, with the harness that was chosen among that worker's.
    Remote(Option<Box<Choice>>),
    /// A worker that claimed the card by itself.
    Outside,
}

/// One attempt, between two of its steps.
pub struct Life<'a> {
    attempts: &'a Attempts,
    card: &'a Dossier,
    actor: Actor,
    credentials: Credentials,
    /// All that its steps need but their secrets. It is also on disk, for the next engine.
    pub plan: Plan,
}

impl<'a> Life<'a> {
    /// Everything before the work. Steps that an earlier call or an earlier engine took are not
    /// taken again.
    pub fn prepare(attempts: &'a Attempts, card: &'a Dossier, doer: Doer) -> Result<Self, Halt> {
        let mut life = match Self::begun_plan(attempts, card)? {
            Ok(plan) => Self::resume(attempts, card, plan),
            Err(_) => Self::begin(attempts, card, doer)?,
        };
        match life.drive(|driver| driver.prepare())? {
            Some(evidence) => Err(life.ending(judge(evidence)).into()),
            None => Ok(life),
        }
    }

    /// Takes up an attempt whose work was done elsewhere, in order to finish it.
    pub fn resume(attempts: &'a Attempts, card: &'a Dossier, plan: Plan) -> Self {
        let actor = card.claimant();
        let credentials = credentials_for(attempts, card, &plan);
        Self {
            attempts,
            card,
            actor,
            credentials,
            plan,
        }
    }

    /// The plan of the card's latest attempt as it would be made now, without its agent.
    pub fn new_plan(attempts: &Attempts, card: &Dossier) -> Result<Plan> {
        let board = &attempts.board;
        let mut plan = planner::plan(&board.engine, &board.workspace, &board.settings(), card)?;
        plan.lease_file = attempts.machine.lease_file.clone();
        plan.confinement = confinement_of(board, &attempts.machine.program, card, &plan)?;
        Ok(plan)
    }

    /// The plan with which the card's latest attempt began here. The inner error says why there is
    /// none that this engine could go on with.
    pub(super) fn begun_plan(attempts: &Attempts, card: &Dossier) -> Result<Result<Plan, Lost>> {
        let board = &attempts.board;
        let adopted = board
            .folder(card.attempt())
            .adopt(&board.workspace.root)
            .map_err(engine_trouble)?;
        let claimed = card.claim().map(|claim| claim.time);
        Ok(match adopted {
            // A restored log can hand out an attempt's number again.
            Ok(plan) if Some(plan.claimed) != claimed => Err(Lost::NotBegun),
            adopted => adopted,
        })
    }

    /// Runs the card's command or agent under a keeper, or learns how it ended.
    pub(super) fn work(&mut self) -> Result<WorkEnd, Halt> {
        self.drive(|driver| driver.work()).map(WorkEnd::Exited)
    }

    /// Everything after the work.
    pub fn finish(mut self, work: WorkEnd) -> Result<Ending> {
        let denied_tools = work.denied_tools();
        let verdict = match self.judge_work(work) {
            Ok(Verdict::Failed(reason)) => {
                let log = self.attempts.board.folder(self.plan.attempt).log();
                Verdict::Failed(explain_refusals(reason, &self.plan, &denied_tools, &log))
            }
            Ok(Verdict::Done {
                summary,
                outputs,
                verified,
            }) => match result::take_in(&self.attempts.board, &self.actor, &self.plan, &outputs)? {
                Some(reason) => Verdict::Failed(reason),
                None => Verdict::Done {
                    summary,
                    outputs,
                    verified,
                },
            },
            Ok(verdict) => verdict,
            Err(halt) => return halt.into_ending(),
        };
        let id = self.card.status.id;
        let verdict = match verdict {
            Verdict::Failed(reason) if self.plan.closing && reason.hint.is_none() => Verdict::Failed(reason.with_hint(format!(
                "the cards under it are done: retry the one at fault (`relevo list --parent {id}`), \
                or `relevo retry {id}` only to verify again"
            ))),
            verdict => verdict,
        };
        let has_had_children = self
            .card
            .changes()
            .any(|change| matches!(change, Change::Waiting { .. }));
        if let Verdict::Done { outputs, .. } = &verdict
            && has_had_children
            && self.card.is_under_keeper()
        {
            let milestone = Change::Milestone {
                text: what_was_verified(&self.plan.fields, outputs),
                tool: None,
            };
            self.attempts
                .board
                .command(Command::Record(self.plan.attempt, milestone))?;
        }
        Ok(self.ending(verdict))
    }

    fn begin(attempts: &'a Attempts, card: &'a Dossier, doer: Doer) -> Result<Self, Halt> {
        let mut plan = Self::new_plan(attempts, card)?;
        if let Some(input) = plan
            .handed_over
            .first()
            .filter(|_| !matches!(doer, Doer::Local))
        {
            let message = format!(
                "an earlier card wrote {input} in its worktree, which only the server can read"
            );
            let reason = Reason::new(Code::InputMissing, message)
                .with_hint("run this card there, with `run` or `agent` and `needs: server`");
            return Err(Ending::by_engine(Verdict::Failed(reason)).into());
        }
        if needs_walls_here(&plan, &doer) {
            attempts.board.walls_proof.require()?;
        }
        let put_back = PutBack::before(&attempts.board, card)?;
        put_back.name_in(&mut plan);
        plan.agent = plan_agent(attempts, card, &plan, doer)?;
        let life = Self::resume(attempts, card, plan);
        let Credentials {
            missing_secret,
            missing_harness_secret,
            ..
        } = &life.credentials;
        if let Some(missing) = missing_secret.as_ref().or(missing_harness_secret.as_ref()) {
            return Err(missing.clone().into());
        }
        attempts
            .board
            .folder(life.plan.attempt)
            .begin(&life.plan)
            .map_err(engine_trouble)?;
        put_back
            .write_copies(&attempts.board)
            .map_err(engine_trouble)?;
        Ok(life)
    }

    fn judge_work(&mut self, work: WorkEnd) -> Result<Verdict, Halt> {
        let id = self.card.status.id;
        let evidence = match work {
            WorkEnd::Judged(verdict) => return Ok(verdict),
            WorkEnd::Exited(Worked { end, measured }) => {
                if let Some(outage) = self.take_stock(&end, measured)? {
                    return Ok(outage);
                }
                self.drive(|driver| driver.conclude(end.clone()))?
            }
            WorkEnd::Reported(Intent::Complete { summary, outputs }) => {
                let (_intent, waits) = self
                    .attempts
                    .board
                    .engine
                    .look(move |state| state.progress(id))?;
                self.drive(|driver| driver.close(summary.clone(), &outputs, waits))?
            }
            WorkEnd::Reported(Intent::Skip { text }) => {
                self.drive(|driver| driver.skip(text.clone()))?
            }
            WorkEnd::Reported(intent) => Evidence::Declared(intent),
        };
        Ok(judge(evidence))
    }

    /// Records what the work used. Returns a verdict if its ending is its harness's fault.
    fn take_stock(&self, end: &StepEnd, measured: Option<Change>) -> Result<Option<Verdict>> {
        let Some(measured) = measured else {
            return Ok(None);
        };
        let board = &self.attempts.board;
        let attempt = self.plan.attempt;
        // The work has added events since the card was read.
        let card = board.dossier(attempt.card)?;
        let mut outage = None;
        if let Some(agent) = &self.plan.agent {
            if could_not_resume(agent, end) {
                let message = "its client could not go on in its session, so it starts afresh";
                outage = Some(Verdict::Interrupted(Reason::new(
                    Code::Interrupted,
                    message,
                )));
            } else if !self.was_stopped_by_walls(agent, end) {
                outage = self
                    .attempts
                    .outage_judge
                    .judge(board, &agent.brief, end, &card)?;
            }
            if end.went_well() || end.report.as_ref().is_some_and(|report| report.worked) {
                let text = "worked without saying what it would do";
                self.attempts
                    .openings
                    .write_or_else(attempt, text, &agent.brief.harness)?;
            }
        }
        // After a crash, an earlier engine may have got this far.
        if !card.is_measured() {
            board
                .engine
                .command(&self.actor, Command::Record(attempt, measured))?;
            self.tell_of_discarded(end)?;
        }
        Ok(outage)
    }

    /// A script is the agent itself, so what the walls refuse it says nothing of its harness.
    fn was_stopped_by_walls(&self, agent: &AgentPlan, end: &StepEnd) -> bool {
        let is_script =
            HarnessKind::named(&agent.kind).is_some_and(|kind| kind.style() == Style::Script);
        is_script
            && !end.went_well()
            && self.plan.confinement.holds(Step::Work)
            && site_of(&self.plan).refusal_in(&end.tail).is_some()
    }

    fn tell_of_discarded(&self, end: &StepEnd) -> Result<()> {
        if end.discarded.is_empty() {
            return Ok(());
        }
        let board = &self.attempts.board;
        let names = board.redactor().text(&end.discarded.join(", "));
        let milestone = Change::Milestone {
            text: format!(
                "what it made in its private home was thrown away: {names}; `writes` can name a path in yours"
            ),
            tool: None,
        };
        // The rules refuse it if the card has been cancelled, and then nobody expects a result.
        let request = Request::new(
            &Actor::engine(),
            Command::Record(self.plan.attempt, milestone),
        );
        board.engine.submit_all(vec![request])?;
        Ok(())
    }

    /// Has the driver take some steps. No process starts without its secrets: those are fetched
    /// again until they can be read, and in the end the card is blocked.
    fn drive<T>(&mut self, steps: impl Fn(&Driver) -> io::Result<T>) -> Result<T, Halt> {
        let attempts = self.attempts;
        let board = &attempts.board;
        let mut tries = 1;
        loop {
            let recording = Recording {
                board,
                openings: &attempts.openings,
                card: self.card,
                plan: &self.plan,
                actor: &self.actor,
            };
            let driver = Driver::new(
                &self.plan,
                &self.credentials,
                &recording,
                &*attempts.machine.processes,
                &board.workspace.store,
            );
            let missing = match steps(&driver).map_err(io::Error::downcast::<SecretMissing>) {
                Ok(result) => return Ok(result),
                Err(Ok(SecretMissing(reason))) => reason,
                Err(Err(error)) => return Err(engine_trouble(error).into()),
            };
            if tries == MOST_TRIES_FOR_A_SECRET || !board.folder(self.plan.attempt).may_run() {
                return Err(missing.into());
            }
            if tries == 1 {
                tracing::warn!(
                    card = self.plan.attempt.card,
                    "waiting, since {}",
                    missing.message
                );
            }
            tries += 1;
            attempts.machine.threads.sleep(SECRET_PAUSE);
            self.credentials = credentials_for(attempts, self.card, &self.plan);
        }
    }

    fn ending(&self, verdict: Verdict) -> Ending {
        Ending {
            actor: self.actor.clone(),
            verdict,
        }
    }
}

/// A worker that does the work proves its own walls.
fn needs_walls_here(plan: &Plan, doer: &Doer) -> bool {
    let is_confined = |step| plan.confinement.holds(step);
    let mut around_work = plan.commands.iter().filter(|(step, _)| *step != Step::Work);
    around_work.any(|(step, _)| is_confined(*step))
        || (matches!(doer, Doer::Local) && is_confined(Step::Work))
}

/// The harness, the prompt and the limits, if the card is an agent's.
fn plan_agent(
    attempts: &Attempts,
    card: &Dossier,
    plan: &Plan,
    doer: Doer,
) -> Result<Option<AgentPlan>, Halt> {
    let Executor::Agent(name) = &card.status.executor else {
        return Ok(None);
    };
    let board = &attempts.board;
    let agent = agent_named(&board.workspace, name)?;
    let max_usd = budget_left(card)?;
    let is_local = matches!(doer, Doer::Local);
    let choice = match doer {
        Doer::Remote(Some(choice)) => *choice,
        _ => choose_harness(board, &agent, card)??,
    };
    let mut briefed = brief(board, &attempts.machine.program, &agent, &choice, plan)?;
    if is_local && choice.harness.kind().abilities().resumes {
        briefed.resumes = resumption(card, &briefed.brief);
    }
    if let Some(resumption) = &briefed.resumes {
        briefed.brief.resumed = Some(resumption.session.clone());
        briefed.prompt.insert_str(0, RESUMING);
    }
    Ok(Some(AgentPlan { max_usd, ..briefed }))
}

/// The last milestone of a parent, whose own attempt did none of the work that closes it.
fn what_was_verified(fields: &CardSpec, outputs: &[FileRecord]) -> String {
    let mut facts = vec!["every child has ended".to_owned()];
    for file in outputs.iter().take(MOST_FILES_NAMED) {
        facts.push(format!(
            "{} is fresh and not blank ({:.12})",
            file.path, file.hash
        ));
    }
    for source in &fields.derives_from {
        facts.push(format!("it traces back to {source} of this run"));
    }
    if fields.check.is_some() {
        facts.push("`check` passed".to_owned());
    }
    format!("verified: {}", facts.join("; "))
}
