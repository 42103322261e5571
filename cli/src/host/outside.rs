//! The engine's part in an outside worker's attempt: the same checks before and after as for its own.

use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;
use relevo_core::Result;
use relevo_core::internal::*;
use relevo_definitions::settings::Settings;
use relevo_service::credentials::secrets_of;

use super::Host;
use super::attempt::engine_trouble;

const HEARTBEAT: Duration = Duration::from_millis(100);

impl Host {
    /// Runs `when`, records the inputs and takes the baseline. Returns a verdict if the attempt ends here.
    pub fn prepare_outside(&self, card: &Dossier, actor: &Actor) -> Result<Option<Verdict>> {
        let has_preparing =
            has_preparing(card.claimed_fields(), &self.workspace.settings.current());
        if !has_preparing && card.status.attempts == 1 {
            return Ok(None);
        }
        let plan = self.plan(card)?;
        // A check of the attempt before may still run, if the command that started it was killed.
        self.folder(Attempt {
            number: plan.attempt.number - 1,
            ..plan.attempt
        })
        .stop();
        if !has_preparing {
            return Ok(None);
        }
        let secrets = || {
            secrets_of(
                &plan.fields,
                &self.workspace,
                &self.workspace.settings.current(),
            )
            .err()
        };
        if let Some(missing) = self.preflight(card, true)?.or_else(secrets) {
            return Ok(Some(Verdict::Blocked(missing)));
        }
        self.folder(plan.attempt)
            .begin(&plan)
            .map_err(engine_trouble)?;
        let ended = self
            .with_driver(&plan, actor, |driver| driver.prepare())
            .map_err(engine_trouble)?;
        Ok(ended.map(|evidence| judge(card.status.id, evidence)))
    }

    /// Verifies the outputs and runs the checks.
    pub fn close_outside(&self, card: &Dossier, actor: &Actor, intent: Intent) -> Result<Verdict> {
        let (plan, id) = (self.plan(card)?, card.status.id);
        let (_, waits) = self.engine.look(move |state| state.progress(id))?;
        if !plan.commands.is_empty() {
            self.folder(plan.attempt)
                .resume(&plan)
                .map_err(engine_trouble)?;
        }
        let close = || {
            self.with_driver(&plan, actor, |driver| match intent {
                Intent::Complete { summary, outputs } => driver.close(summary, &outputs, waits),
                Intent::Skip { text } => driver.skip(text),
                other => Ok(Evidence::Declared(other)),
            })
        };
        Ok(judge(
            id,
            self.while_holding(&[plan.attempt], close)
                .map_err(engine_trouble)?,
        ))
    }

    /// Keeps these leases alive while the engine, not the worker, takes the time.
    pub fn while_holding<T>(&self, attempts: &[Attempt], work: impl FnOnce() -> T) -> T {
        let (working, finished) = crossbeam_channel::bounded::<()>(0);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                while finished.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                    let beats = attempts.iter().map(|&attempt| {
                        Request::new(&Actor::engine(), Command::Heartbeat(attempt))
                    });
                    let answers = self.engine.submit_all(beats.collect()).unwrap_or_default();
                    let cancelled = attempts
                        .iter()
                        .zip(answers)
                        .filter(|(_, answer)| answer.is_err());
                    cancelled.for_each(|(&attempt, _)| self.folder(attempt).stop());
                }
            });
            let _working = working;
            work()
        })
    }
}

pub fn has_preparing(
    CardSpec {
        inputs,
        outputs,
        body_file,
        dir,
        when,
        check,
        ..
    }: &CardSpec,
    Settings { hooks, .. }: &Settings,
) -> bool {
    !inputs.is_empty()
        || !outputs.is_empty()
        || [
            body_file,
            dir,
            when,
            check,
            &hooks.before_attempt,
            &hooks.before_close,
        ]
        .iter()
        .any(|field| field.is_some())
}
