//! The work of an agent's attempt.
//!
//! The harness says how its client is started. The driver writes the client's files, records what
//! the agent is given, and writes the prompt last. So if the prompt exists, an earlier engine has
//! done all of that.

use std::os::unix::fs::symlink;
use std::{fs, io};

use relevo_core::internal::{AgentPlan, Attempt, Change, Exit, Step, StepEnd, create_folder_in};
use relevo_harness::{HarnessKind, Launch, Setup, Style};

use super::context::Driver;
use crate::folder::{AttemptFolder, write_whole};

impl Driver<'_> {
    pub(super) fn run_agent(&self, agent: &AgentPlan) -> io::Result<StepEnd> {
        let Some(kind) = HarnessKind::named(&agent.kind) else {
            let cause = format!(
                "this version of Relevo has no harness of the kind `{}`",
                agent.kind
            );
            return Ok(StepEnd::silent(Exit::NotStarted(cause)));
        };
        let first_output = self.plan.fields.outputs.first();
        let mut variables = self.credentials.env.clone();
        variables.extend(self.credentials.harness_env.clone());
        let launch = kind.plan_launch(&Setup {
            agent,
            dir: &self.place.dir,
            variables: &variables,
            folder: self.folder.path(),
            workspace: &self.plan.workspace,
            output: first_output.map(|output| self.place.locate(output)),
            is_confined: self.plan.confinement.holds(Step::Work),
        });
        if !self.folder.prompt().exists() {
            let prompt = match self.final_prompt(agent, kind) {
                Ok(prompt) => prompt,
                Err(cause) => return Ok(StepEnd::silent(Exit::NotStarted(cause))),
            };
            self.write_client_files(&launch)?;
            self.take_over_sessions(agent);
            self.record_brief(agent, &launch, &prompt)?;
            write_whole(&self.folder.prompt(), prompt.as_bytes())?;
        }
        let mut job = self.job(Step::Work, launch.argv);
        job.env.extend(self.credentials.harness_env.clone());
        job.env.extend(launch.env);
        job.harness = Some(kind);
        if let Some(walled) = &mut job.walled {
            walled.home_files = launch.home_files;
            walled.client = Some(kind.behind(&agent.command));
            if launch.only_reads {
                walled.forbid_writing();
            }
        }
        self.run_job(&job)
    }

    /// The prompt as the model gets it. The error says why a bare model cannot be given its inputs.
    fn final_prompt(&self, agent: &AgentPlan, kind: HarnessKind) -> Result<String, String> {
        let mut prompt = self.redactor().text(&agent.prompt);
        if agent.prompt_is_final {
            return Ok(prompt);
        }
        prompt.push_str(&self.worktree_as_text()?);
        if kind.style() == Style::BareModel {
            prompt.push_str(&self.inputs_as_text()?);
        }
        Ok(prompt)
    }

    /// A confined client keeps its sessions in its attempt's folder.
    fn take_over_sessions(&self, agent: &AgentPlan) {
        if let Some(resumption) = &agent.resumes {
            let earlier = AttemptFolder::new(
                self.store,
                Attempt {
                    number: resumption.attempt,
                    ..self.plan.attempt
                },
            );
            // Without them the client cannot resume, and the next attempt then starts afresh.
            let _ = fs::rename(earlier.sessions(), self.folder.sessions());
        }
    }

    fn write_client_files(&self, launch: &Launch) -> io::Result<()> {
        for file in &launch.files {
            if let Some(folder) = file.path.parent() {
                create_folder_in(self.store, folder)?;
            }
            fs::write(&file.path, &file.content)?;
        }
        for link in &launch.links {
            // An engine that was stopped halfway may have made it.
            if !link.path.is_symlink() {
                symlink(&link.target, &link.path)?;
            }
        }
        Ok(())
    }

    /// Keeps the prompt and the profile on the board, so that the attempt can be replayed.
    fn record_brief(&self, agent: &AgentPlan, launch: &Launch, prompt: &str) -> io::Result<()> {
        let profile = self.redactor().text(&agent.profile_text);
        self.board.keep(prompt.as_bytes())?;
        self.board.keep(profile.as_bytes())?;
        let mut brief = Box::new(agent.brief.clone());
        brief.prompt = blake3::hash(prompt.as_bytes()).to_string();
        brief.not_enforced.extend_from_slice(&launch.not_enforced);
        if !self.plan.confinement.holds(Step::Work) {
            let bare = "confinement (`confine` is false, so it ran with all of your rights)";
            brief.not_enforced.push(bare.to_owned());
        }
        self.board.record(Change::Briefed { brief })
    }
}
