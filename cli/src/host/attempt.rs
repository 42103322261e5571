//! One attempt that the engine runs, from its claim to its recorded ending. Each has a thread.

use std::cell::Cell;
use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use relevo_core::internal::*;
use relevo_core::{ErrorKind, Result};
use relevo_runner::{Board, Driver};
use relevo_service::credentials::{credentials, secrets_of};
use relevo_service::{lineage, planner};

use super::Host;

const PAUSE: Duration = Duration::from_millis(500);
/// Trouble such as a full disk is waited out for a minute before the attempt is given back.
const MOST_TRIES: usize = 120;

struct HostBoard<'a> {
    host: &'a Host,
    plan: &'a Plan,
    actor: &'a Actor,
    /// Set when the ending is the harness's fault rather than the card's.
    outage: Cell<Option<Verdict>>,
}

impl Board for HostBoard<'_> {
    fn record(&self, change: Change) -> io::Result<()> {
        let is_brief = matches!(change, Change::Briefed { .. });
        self.host
            .engine
            .command(self.actor, Command::Record(self.plan.attempt, change))
            .map_err(io::Error::other)?;
        // A bare model calls no tool from which its opening milestone could be taken.
        match self
            .plan
            .agent
            .as_ref()
            .filter(|agent| is_brief && agent.kind == HarnessKind::Openai)
        {
            Some(agent) => self.open(agent, "asks the model for the card's output"),
            None => Ok(()),
        }
    }

    fn progress(&self) -> io::Result<(Option<Intent>, bool)> {
        let card = self.plan.attempt.card;
        self.host
            .engine
            .look(move |state| state.progress(card))
            .map_err(io::Error::other)
    }

    fn keep(&self, content: &[u8]) -> io::Result<()> {
        self.host.blobs.put(content).map(drop)
    }

    fn work_ended(&self, end: &StepEnd, measured: Option<Change>) -> io::Result<()> {
        let Some(measured) = measured else {
            return Ok(());
        };
        let card = self
            .host
            .engine
            .dossier(self.plan.attempt.card.into())
            .map_err(io::Error::other)?;
        if let Some(agent) = &self.plan.agent {
            self.outage.set(
                self.host
                    .judge_harness(&agent.brief, end, &card)
                    .map_err(io::Error::other)?,
            );
            if end.report.as_ref().is_some_and(|report| report.worked) || end.went_well() {
                self.open(agent, "worked without saying what it would do")?;
            }
        }
        let mut this_attempt = card
            .history
            .iter()
            .filter(|event| event.attempt == Some(self.plan.attempt.number));
        if this_attempt.any(|event| matches!(event.change, Change::Measured { .. })) {
            Ok(())
        } else {
            self.record(measured)
        }
    }

    fn underived(&self, outputs: &[FileRecord]) -> io::Result<Option<(String, String)>> {
        lineage::underived(&self.host.engine, self.plan, outputs).map_err(io::Error::other)
    }
}

impl HostBoard<'_> {
    fn open(&self, agent: &AgentPlan, text: &str) -> io::Result<()> {
        self.host
            .open_with_milestone(
                self.plan.attempt,
                Some((text.to_owned(), agent.brief.harness.clone())),
            )
            .map_err(io::Error::other)
    }
}

impl Host {
    /// Returns once the attempt's ending is in the log and none of its processes is left.
    pub(super) fn see_through(&self, attempt: Attempt, adopted: bool) {
        let (mut begun, mut tries) = (adopted, 0);
        let (actor, verdict) = loop {
            let driven = self.drive(attempt, &mut begun);
            // What was seen at the old path means nothing. An engine at the new one adopts the attempt.
            if !self.workspace.is_in_place() {
                return;
            }
            match driven {
                Ok(ending) => break ending,
                Err(_) if self.closing.load(Ordering::Relaxed) => return,
                Err(_) if self.is_current(attempt) == Ok(false) => {
                    break interrupted("it was cancelled".to_owned());
                }
                Err(error) if tries == MOST_TRIES => {
                    self.folder(attempt).stop();
                    break interrupted(format!("the engine could not run it: {error}"));
                }
                Err(error) => {
                    if tries == 0 {
                        tracing::warn!(card = attempt.card, %error, "cannot go on with an attempt; trying again");
                    }
                    self.vitals.note_trouble(&error);
                }
            }
            tries += 1;
            std::thread::sleep(PAUSE);
        };
        while let Err(error) = self.record_ending(&actor, attempt, verdict.clone())
            && !self.closing.load(Ordering::Relaxed)
        {
            tracing::debug!(card = attempt.card, %error, "cannot record an ending yet");
            std::thread::sleep(PAUSE);
        }
    }

    /// The ending is refused if the card was cancelled meanwhile, and only then does `Stopped` change anything.
    pub(super) fn record_ending(
        &self,
        actor: &Actor,
        attempt: Attempt,
        verdict: Verdict,
    ) -> Result<()> {
        self.engine
            .submit_all(
                [Command::End(attempt, verdict), Command::Stopped(attempt)]
                    .map(|command| Request::new(actor, command))
                    .into(),
            )
            .map(drop)
    }

    pub fn is_current(&self, attempt: Attempt) -> Result<bool> {
        self.engine.look(move |state| state.is_current(attempt))
    }

    fn drive(&self, attempt: Attempt, begun: &mut bool) -> io::Result<(Actor, Verdict)> {
        let card = self
            .engine
            .dossier(attempt.card.into())
            .map_err(io::Error::other)?;
        let (folder, actor) = (self.folder(attempt), card.claimant());
        let mut plan = if *begun {
            match folder.adopt(&self.workspace.root)? {
                Ok(plan) => plan,
                Err(lost) => return Ok(interrupted(lost.to_string())),
            }
        } else {
            self.plan(&card).map_err(io::Error::other)?
        };
        if !*begun {
            if let Err(missing) = secrets_of(
                &plan.fields,
                &self.workspace,
                &self.workspace.settings.current(),
            ) {
                return Ok((Actor::engine(), Verdict::Blocked(missing)));
            }
            match self
                .agent_plan(&card, Some(&plan))
                .map_err(io::Error::other)?
            {
                Ok(agent) => plan.agent = agent,
                Err(reason) if reason.code == Code::HarnessDown => {
                    return Ok((Actor::engine(), Verdict::Interrupted(reason)));
                }
                Err(reason) => return Ok((Actor::engine(), Verdict::Blocked(reason))),
            }
            folder.begin(&plan)?;
            *begun = true;
        }
        if card.status.state != CardState::Running {
            folder.stop();
        }
        let (verdict, outage) =
            self.with_board(&plan, &actor, |driver| match &card.status.executor {
                Executor::Notify(channel) => self.send_card(driver, &plan, &card, channel),
                Executor::Flow => self.expand_card(driver, &plan),
                Executor::Agent(_) => self
                    .while_agent_works(attempt, || driver.run())
                    .map(|evidence| judge(attempt.card, evidence)),
                _ => driver.run().map(|evidence| judge(attempt.card, evidence)),
            });
        let verdict = match outage.unwrap_or(verdict?) {
            Verdict::Failed(reason) if plan.closing && reason.hint.is_none() => {
                let id = attempt.card;
                Verdict::Failed(reason.with_hint(format!("the cards under it are done: retry the one at fault (`relevo list --parent {id}`), or `relevo retry {id}` only to verify again")))
            }
            verdict => verdict,
        };
        if let Verdict::Done { outputs, .. } = &verdict
            && card
                .changes()
                .any(|change| matches!(change, Change::Waiting { .. }))
        {
            let milestone = Change::Milestone {
                text: what_was_verified(&plan.fields, outputs),
                tool: None,
            };
            self.engine
                .command(&Actor::engine(), Command::Record(attempt, milestone))
                .map_err(io::Error::other)?;
        }
        Ok((actor, verdict))
    }

    pub(super) fn plan(&self, card: &Dossier) -> Result<Plan> {
        let plan = planner::plan(
            &self.engine,
            &self.workspace,
            &self.workspace.settings.current(),
            card,
        )?;
        let lease_file = self
            .shared
            .as_ref()
            .filter(|_| self.role != super::Role::Command)
            .map(|shared| shared.lease_file.clone());
        Ok(Plan { lease_file, ..plan })
    }

    pub(super) fn with_driver<T>(
        &self,
        plan: &Plan,
        actor: &Actor,
        drive: impl FnOnce(&Driver) -> T,
    ) -> T {
        self.with_board(plan, actor, drive).0
    }

    pub(super) fn with_board<T>(
        &self,
        plan: &Plan,
        actor: &Actor,
        drive: impl FnOnce(&Driver) -> T,
    ) -> (T, Option<Verdict>) {
        let (settings, token) = (
            self.workspace.settings.current(),
            self.engine.issue(plan.attempt, actor),
        );
        let credentials = credentials(
            plan,
            Some(&token),
            self.search_path(),
            &self.workspace,
            &settings,
        );
        let board = HostBoard {
            host: self,
            plan,
            actor,
            outage: Cell::new(None),
        };
        (
            drive(&Driver::new(
                plan,
                &credentials,
                &board,
                &self.keepers,
                &self.workspace.store,
            )),
            board.outage.take(),
        )
    }
}

fn what_was_verified(fields: &CardSpec, outputs: &[FileRecord]) -> String {
    let files = outputs
        .iter()
        .take(20)
        .map(|file| format!("{} is fresh and not blank ({:.12})", file.path, file.hash));
    let sources = fields
        .derives_from
        .iter()
        .map(|source| format!("it traces back to {source} of this run"));
    let facts: Vec<_> = ["every child has ended".to_owned()]
        .into_iter()
        .chain(files)
        .chain(sources)
        .chain(fields.check.as_ref().map(|_| "`check` passed".to_owned()))
        .collect();
    format!("verified: {}", facts.join("; "))
}

fn interrupted(message: String) -> (Actor, Verdict) {
    (
        Actor::engine(),
        Verdict::Interrupted(Reason::new(Code::Interrupted, message)),
    )
}

pub(super) fn engine_trouble(error: io::Error) -> relevo_core::Error {
    match error.downcast::<relevo_core::Error>() {
        Ok(error) => error,
        Err(error) => relevo_core::Error::new(
            ErrorKind::Unavailable,
            format!("the engine cannot examine the attempt: {error}"),
        ),
    }
}
