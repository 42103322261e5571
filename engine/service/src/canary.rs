//! The server's round, and the canary that is refreshed only when all of it went well.

use std::path::PathBuf;

use relevo_core::internal::{Delivery, Severity, awake_ms};
use relevo_core::{Code, Engine, Error, Reason, Result, Span, Time};
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};

use crate::alerts::{self, Finding, open_conditions, reconcile};
use crate::notify::{self, Message, Notifier};

const STORE: &str = "store";
const DISPATCH: &str = "dispatch";
const PING: &str = "canary_url";
const PING_FAILURES_TO_ALERT: u32 = 3;

pub fn canary_file(workspace: &Workspace) -> PathBuf {
    workspace.root.join(OWN_FOLDER).join("canary")
}

#[derive(Default)]
pub struct Rounds {
    last: Option<u64>,
    failed_pings: u32,
    /// The channels that were told directly that the store is failing, which the log could not record.
    told_of_store: Vec<String>,
}

impl Rounds {
    /// Does a round if one is due, and returns how long until the next. `dispatch` is what is wrong with that, if anything.
    pub fn tick(
        &mut self,
        engine: &Engine,
        workspace: &Workspace,
        notifier: &Notifier,
        dispatch: Option<Reason>,
    ) -> Span {
        let length = workspace.settings.current().round.millis();
        if self.last.is_none_or(|last| awake_ms() >= last + length) {
            self.last = Some(awake_ms());
            match self.round(engine, workspace, notifier, dispatch) {
                Ok(()) => self.told_of_store.clear(),
                Err(error) => self.report_store(engine, workspace, &error),
            }
        }
        Span::from_millis(
            self.last
                .map_or(0, |last| (last + length).saturating_sub(awake_ms())),
        )
    }

    fn round(
        &mut self,
        engine: &Engine,
        workspace: &Workspace,
        notifier: &Notifier,
        dispatch: Option<Reason>,
    ) -> Result<()> {
        // Rescue is part of every commit, so a store that takes commits is also rescuing.
        engine.check_writable()?;
        engine.log().head()?;
        let (canary, draft) = (
            canary_file(workspace),
            canary_file(workspace).with_extension("draft"),
        );
        // Before anything is cleared, since it too may find the disk full.
        std::fs::write(&draft, format!("{}\n", Time::now()))
            .map_err(|error| Error::io("write", &draft, error))?;
        alerts::pass(engine, workspace)?;
        reconcile(
            engine,
            workspace,
            &[STORE, DISPATCH],
            dispatch
                .map(|reason| Finding::broken(DISPATCH, reason))
                .into_iter()
                .collect(),
        )?;
        if !notifier.is_sound()
            || open_conditions(engine)?
                .iter()
                .any(|open| open.severity == Severity::Broken)
        {
            return Ok(());
        }
        std::fs::rename(&draft, &canary).map_err(|error| Error::io("write", &canary, error))?;
        self.ping(engine, workspace)
    }

    fn ping(&mut self, engine: &Engine, workspace: &Workspace) -> Result<()> {
        let url = workspace
            .settings
            .current()
            .canary_url
            .as_ref()
            .map(|source| workspace.secrets.value(source));
        let Some(Err(cause)) = url.map(|url| notify::ping(&url?).map_err(|failure| failure.cause))
        else {
            self.failed_pings = 0;
            return reconcile(engine, workspace, &[PING], Vec::new());
        };
        self.failed_pings += 1;
        if self.failed_pings != PING_FAILURES_TO_ALERT {
            return Ok(());
        }
        let reason = Reason::new(
            Code::CanaryCold,
            format!("`canary_url` cannot be pinged: {cause}"),
        );
        reconcile(
            engine,
            workspace,
            &[PING],
            vec![Finding::attention(
                PING,
                reason.with_hint("check it in relevo.toml"),
            )],
        )
    }

    /// Raising the condition is also the test of whether the store takes writes again.
    fn report_store(&mut self, engine: &Engine, workspace: &Workspace, error: &Error) {
        let reason = store_failing(error);
        let (settings, key) = (workspace.settings.current(), STORE.to_owned());
        let delivery = Delivery {
            kind: "alert_raised".to_owned(),
            key: key.clone(),
            reason: reason.clone(),
            time: Time::now(),
        };
        let message = Message::about_condition(workspace, None, delivery);
        for (name, channel) in settings
            .channels
            .iter()
            .filter(|(_, channel)| channel.alerts)
        {
            if !self.told_of_store.contains(name)
                && notify::send(workspace, channel, &message).is_ok()
            {
                self.told_of_store.push(name.clone());
            }
        }
        let raised = relevo_core::Change::AlertRaised {
            key,
            reason,
            severity: Severity::Broken,
            parks: Vec::new(),
            channels: Vec::new(),
            covers: None,
        };
        if engine
            .command(
                &relevo_core::Actor::engine(),
                relevo_core::internal::Command::Announce(raised),
            )
            .is_err()
        {
            tracing::error!(%error, "the round failed");
        }
    }
}

pub fn store_failing(error: &Error) -> Reason {
    Reason::new(Code::StoreFailing, error.to_string()).with_hint(
        error
            .hint()
            .unwrap_or("check the disk's free space and permissions"),
    )
}
