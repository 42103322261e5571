//! The work of an agent's attempt.

use std::io;

use relevo_core::internal::*;

use super::Driver;
use crate::harness::{Setup, launch};

impl Driver<'_> {
    pub(super) fn run_agent(&self, agent: &AgentPlan) -> io::Result<StepEnd> {
        let output = self
            .plan
            .fields
            .outputs
            .first()
            .map(|output| self.place.locate(output));
        let launch = launch(&Setup {
            agent,
            folder: self.folder.path(),
            workspace: &self.plan.workspace,
            output,
        });
        // The prompt is written last, so where it exists an earlier engine has done all this.
        if !self.folder.prompt().exists() {
            let mut prompt = self.redactor().text(&agent.prompt);
            if agent.kind == HarnessKind::Openai && !agent.prompt_is_final {
                match self.inputs_as_text() {
                    Ok(inputs) => prompt.push_str(&inputs),
                    Err(cause) => return Ok(StepEnd::silent(Exit::NotStarted(cause))),
                }
            }
            let profile = self.redactor().text(&agent.profile_text);
            for (path, content) in &launch.files {
                path.parent()
                    .map_or(Ok(()), |folder| create_folder_in(self.store, folder))
                    .and_then(|()| std::fs::write(path, content))?;
            }
            launch
                .links
                .iter()
                .filter(|(link, _)| !link.is_symlink())
                .try_for_each(|(link, target)| std::os::unix::fs::symlink(target, link))?;
            [&prompt, &profile]
                .iter()
                .try_for_each(|text| self.board.keep(text.as_bytes()))?;
            let brief = Brief {
                prompt: blake3::hash(prompt.as_bytes()).to_string(),
                not_enforced: [agent.brief.not_enforced.clone(), launch.not_enforced].concat(),
                ..agent.brief.clone()
            };
            self.board.record(Change::Briefed {
                brief: Box::new(brief),
            })?;
            let draft = self.folder.prompt().with_extension("draft");
            std::fs::write(&draft, prompt)
                .and_then(|()| std::fs::rename(&draft, self.folder.prompt()))?;
        }
        let mut job = self.job(Step::Work, launch.argv);
        job.env.extend(
            self.credentials
                .harness_env
                .clone()
                .into_iter()
                .chain(launch.env),
        );
        job.harness = Some(agent.kind);
        self.run_process(&job)
    }
}

pub fn priced(agent: &AgentPlan, report: Option<&ClientReport>) -> Usage {
    let mut usage = report
        .map(|report| report.usage.clone())
        .unwrap_or_default();
    let price = usage
        .model
        .iter()
        .chain(&agent.brief.model)
        .find_map(|model| agent.prices.get(model));
    let estimate = || {
        Some((usage.input_tokens? as f64 * price?.0 + usage.output_tokens? as f64 * price?.1) / 1e6)
    };
    let (usd, basis) = match (usage.usd, estimate()) {
        (Some(usd), _) => (Some(usd), "reported"),
        (None, Some(usd)) => (Some(usd), "estimated"),
        (None, None) => (None, "unknown"),
    };
    (usage.usd, usage.cost) = (usd, basis.to_owned());
    usage
}
