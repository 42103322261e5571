//! Taking in what a worker sends of an attempt: its log, and at the end its outputs, which are then verified here.

use std::fs::File;
use std::os::unix::fs::FileExt;

use relevo_core::Result;
use relevo_core::internal::*;
use relevo_runner::Parcel;

use super::harness_at;
use crate::host::Host;
use crate::host::attempt::engine_trouble;
use crate::worker::protocol::{Ending, Renewed};

fn attempt_of(card: &Dossier) -> Attempt {
    Attempt {
        card: card.status.id,
        number: card.status.attempts,
    }
}

fn instructs_the_engine(path: &str) -> bool {
    const AT_THE_TOP: [&str; 6] = [
        "relevo.toml",
        "agents",
        "flows",
        "skills",
        "toolboxes",
        "board",
    ];
    let path = path.to_lowercase();
    path.split('/')
        .next()
        .is_some_and(|top| AT_THE_TOP.contains(&top))
        || path.split('/').any(|part| {
            part.starts_with('.')
                || ["claude.md", "agents.md", "gemini.md", "opencode.json"].contains(&part)
        })
}

impl Host {
    pub fn renew_remote(&self, card: &Dossier, offset: u64, stretch: &[u8]) -> Result<Renewed> {
        let (attempt, folder) = (attempt_of(card), self.folder(attempt_of(card)));
        self.engine
            .command(&Actor::engine(), Command::Heartbeat(attempt))?;
        // Another server gave it out.
        if !folder.path().exists() {
            folder
                .resume(&self.remote_plan(card)?)
                .map_err(engine_trouble)?;
        }
        let limit = (u64::from(self.workspace.settings.current().limits.log_mib) + 1) << 20;
        let append = || {
            let log = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .open(folder.log())?;
            if offset <= log.metadata()?.len().min(limit) {
                log.write_all_at(stretch, offset)?;
            }
            log.metadata().map(|log| log.len())
        };
        let more_outputs = self.more_outputs(card)?;
        // A full disk here must not end the work there.
        Ok(Renewed {
            logged: append().unwrap_or(offset),
            last_sign: folder.last_sign_of_life(),
            more_outputs,
        })
    }

    fn more_outputs(&self, card: &Dossier) -> Result<Vec<String>> {
        let id = card.status.id;
        let named = match self.engine.look(move |state| state.progress(id))?.0 {
            Some(Intent::Complete { outputs, .. }) => outputs,
            _ => Vec::new(),
        };
        Ok([named, card.said_while_delegating().1].concat())
    }

    /// With as much of its agent as the log knows.
    fn remote_plan(&self, card: &Dossier) -> Result<Plan> {
        let mut own = card
            .changes()
            .rev()
            .take_while(|change| !matches!(change, Change::Claimed { .. }));
        let brief = own.find_map(|change| {
            if let Change::Briefed { brief } = change {
                Some(Brief::clone(brief))
            } else {
                None
            }
        });
        let kind = |brief: &Brief| {
            self.workspace
                .settings
                .current()
                .harness_named(&brief.harness)
                .map(|harness| harness.kind())
        };
        let agent = brief.map(|brief| AgentPlan {
            kind: kind(&brief).unwrap_or_default(),
            brief,
            ..AgentPlan::default()
        });
        Ok(Plan {
            agent,
            ..self.plan(card)?
        })
    }

    pub fn end_remote(
        &self,
        card: &Dossier,
        worker: &str,
        Ending {
            end,
            measured,
            files,
            trouble,
        }: Ending,
    ) -> Result<()> {
        let (attempt, actor) = (attempt_of(card), card.claimant());
        let measured =
            measured.filter(|change| matches!(change, Change::Measured { branch: None, .. }));
        self.with_in_hand(attempt, || {
            let mut plan = self.remote_plan(card)?;
            self.folder(attempt).resume(&plan).map_err(engine_trouble)?;
            if let Some(AgentPlan { brief, .. }) = &mut plan.agent {
                brief.harness = harness_at(&brief.harness, worker);
                if outage(&end).is_none()
                    && (end.went_well() || end.report.as_ref().is_some_and(|report| report.worked))
                {
                    self.engine.command(
                        &Actor::engine(),
                        Command::Announce(Change::HarnessUp {
                            harness: brief.harness.clone(),
                        }),
                    )?;
                }
            }
            let is_current = self
                .engine
                .submit_all(vec![Request::new(&actor, Command::Heartbeat(attempt))])?[0]
                .is_ok();
            let trouble = if is_current && trouble.is_none() {
                self.take_outputs(card, &files)?.err()
            } else {
                trouble
            };
            let verdict = match trouble {
                Some(cause) => Some(Verdict::Failed(Reason::new(
                    Code::WorkerFailed,
                    format!("on the worker `{worker}`: {cause}"),
                ))),
                None if is_current && end.exit != Exit::Stopped => None,
                None => Some(Verdict::Interrupted(Reason::new(
                    Code::Interrupted,
                    format!("the worker `{worker}` was stopped, or could not renew its lease"),
                ))),
            };
            if let Some(verdict) = verdict {
                self.engine.submit_all(
                    measured
                        .map(|spent| Request::new(&actor, Command::Record(attempt, spent)))
                        .into_iter()
                        .collect(),
                )?;
                return self.record_ending(&actor, attempt, verdict);
            }
            let (evidence, outage) = self.with_board(&plan, &actor, |driver| {
                driver.conclude_elsewhere(end, measured)
            });
            self.record_ending(
                &actor,
                attempt,
                outage.unwrap_or(judge(attempt.card, evidence.map_err(engine_trouble)?)),
            )
        })
    }

    fn predates(&self, path: &str, time: Time) -> bool {
        let changed = self
            .workspace
            .root
            .join(path)
            .symlink_metadata()
            .and_then(|file| file.modified());
        changed
            .is_ok_and(|changed| Time::from(chrono::DateTime::<chrono::Utc>::from(changed)) < time)
    }

    /// The inner error is the worker's fault. No file is written unless all may be.
    fn take_outputs(&self, card: &Dossier, files: &[Parcel]) -> Result<Result<(), String>> {
        let (fields, more) = (card.claimed_fields(), self.more_outputs(card)?);
        let names = |outputs: &[String], file: &Parcel| {
            outputs
                .iter()
                .any(|output| covers(&join_path(fields.dir.as_deref(), output), &file.path))
        };
        let began = card
            .history
            .iter()
            .find(|event| matches!(event.change, Change::Claimed { .. }))
            .map_or_else(Time::now, |claim| claim.time);
        for file in files {
            // The owner chose the declared outputs. One that the work names is the worker's choice, and must not lead to a shell.
            let fault = match () {
                () if !file.stays_inside() => "is outside the workspace",
                () if names(&fields.outputs, file) => continue,
                () if !names(&more, file) => "is not among the card's outputs",
                () if instructs_the_engine(&file.path) => {
                    "instructs the engine or its agents, and was not declared"
                }
                () if self.predates(&file.path, began) => "was there before, and was not declared",
                () => continue,
            };
            return Ok(Err(format!("its output {} {fault}", file.path)));
        }
        for file in files {
            let Some(content) = self.blobs.get(&file.hash).map_err(engine_trouble)? else {
                return Ok(Err(format!("the content of {} never arrived", file.path)));
            };
            match file.unpack(&self.workspace.root, &content) {
                Err(error) if error.kind() == std::io::ErrorKind::StorageFull => {
                    return Err(engine_trouble(error));
                }
                Err(error) => {
                    return Ok(Err(format!(
                        "its output {} cannot be written on the server: {error}",
                        file.path
                    )));
                }
                Ok(()) => {}
            }
        }
        Ok(Ok(()))
    }
}
