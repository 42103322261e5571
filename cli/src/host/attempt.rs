//! One attempt that the engine runs, from its claim to its recorded ending. Each has a thread.

use std::io;
use std::time::Duration;

use relevo_core::internal::*;
use relevo_core::{ErrorKind, Result};
use relevo_runner::{Board, Driver};
use relevo_service::credentials::{credentials, secrets_of};
use relevo_service::planner;

use super::Host;

const PAUSE: Duration = Duration::from_millis(500);
/// Trouble such as a full disk is waited out for a minute before the attempt is given back.
const MOST_TRIES: usize = 120;

struct HostBoard<'a> {
    host: &'a Host,
    attempt: Attempt,
    actor: &'a Actor,
}

impl Board for HostBoard<'_> {
    fn record(&self, change: Change) -> io::Result<()> {
        self.host.engine.command(self.actor, Command::Record(self.attempt, change)).map(drop).map_err(io::Error::other)
    }

    fn progress(&self) -> io::Result<(Option<Intent>, bool)> {
        let card = self.attempt.card;
        self.host.engine.look(move |state| state.progress(card)).map_err(io::Error::other)
    }

    fn keep(&self, content: &[u8]) -> io::Result<()> {
        self.host.blobs.put(content).map(drop)
    }
}

impl Host {
    /// Returns once the attempt's ending is in the log and none of its processes is left.
    pub(super) fn see_through(&self, attempt: Attempt, adopted: bool) {
        let (mut begun, mut tries) = (adopted, 0);
        let (actor, verdict) = loop {
            match self.drive(attempt, &mut begun) {
                Ok(ending) => break ending,
                Err(_) if self.is_current(attempt) == Ok(false) => break interrupted("it was cancelled".to_owned()),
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
        // The ending is refused if the card was cancelled meanwhile, and only then does `Stopped` change anything.
        let ending = || {
            vec![
                Request::new(&actor, Command::End(attempt, verdict.clone())),
                Request::new(&actor, Command::Stopped(attempt)),
            ]
        };
        while let Err(error) = self.engine.submit_all(ending()) {
            tracing::debug!(card = attempt.card, %error, "cannot record an ending yet");
            std::thread::sleep(PAUSE);
        }
    }

    pub fn is_current(&self, attempt: Attempt) -> Result<bool> {
        self.engine.look(move |state| state.is_current(attempt))
    }

    fn drive(&self, attempt: Attempt, begun: &mut bool) -> io::Result<(Actor, Verdict)> {
        let card = self.engine.dossier(attempt.card.into()).map_err(io::Error::other)?;
        let (folder, actor) =
            (self.folder(attempt), card.claim().map_or_else(Actor::engine, |claim| claim.actor.clone()));
        let plan = if *begun { folder.live_plan() } else { Some(self.plan(&card).map_err(io::Error::other)?) };
        let Some(plan) = plan else {
            return Ok(interrupted("the machine restarted, or the engine was stopped as the attempt began".to_owned()));
        };
        if !*begun {
            if let Err(missing) = secrets_of(&plan.fields, &self.workspace, &self.workspace.settings.current()) {
                return Ok((Actor::engine(), Verdict::Blocked(missing)));
            }
            folder.begin(&plan)?;
            *begun = true;
        }
        if card.status.state != CardState::Running {
            folder.stop();
        }
        let verdict = self.with_driver(&plan, &actor, |driver| match &plan.fields.notify {
            Some(channel) if !plan.closing => self.send_card(driver, &plan, &card, channel),
            _ => driver.run().map(|evidence| judge(attempt.card, evidence)),
        })?;
        Ok((actor, verdict))
    }

    pub(super) fn plan(&self, card: &Dossier) -> Result<Plan> {
        planner::plan(&self.engine, &self.workspace, &self.workspace.settings.current(), card)
    }

    pub(super) fn with_driver<T>(&self, plan: &Plan, actor: &Actor, drive: impl FnOnce(&Driver) -> T) -> T {
        let (settings, attempt) = (self.workspace.settings.current(), plan.attempt);
        // An adopted process has its secrets already, and must be seen to its end even if they can no longer be read.
        let secrets = secrets_of(&plan.fields, &self.workspace, &settings).unwrap_or_default();
        let credentials =
            credentials(secrets, &self.engine.issue(attempt, actor), self.search_path(), &self.workspace, &settings);
        drive(&Driver::new(
            plan,
            &credentials,
            &HostBoard { host: self, attempt, actor },
            &self.keepers,
            &self.workspace.store,
        ))
    }
}

fn interrupted(message: String) -> (Actor, Verdict) {
    (Actor::engine(), Verdict::Interrupted(Reason::new(Code::Interrupted, message)))
}

pub(super) fn engine_trouble(error: io::Error) -> relevo_core::Error {
    match error.downcast::<relevo_core::Error>() {
        Ok(error) => error,
        Err(error) => {
            relevo_core::Error::new(ErrorKind::Unavailable, format!("the engine cannot examine the attempt: {error}"))
        }
    }
}
