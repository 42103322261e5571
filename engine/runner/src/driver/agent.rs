//! The work of an agent's attempt.

use std::io;

use relevo_core::internal::*;
use relevo_harness::{HarnessKind, Setup, Style};

use super::Driver;

impl Driver<'_> {
    pub(super) fn run_agent(&self, agent: &AgentPlan) -> io::Result<StepEnd> {
        let Some(kind) = HarnessKind::named(&agent.kind) else {
            let cause = format!(
                "this version of Relevo has no harness of the kind `{}`",
                agent.kind
            );
            return Ok(StepEnd::silent(Exit::NotStarted(cause)));
        };
        let output = self
            .plan
            .fields
            .outputs
            .first()
            .map(|output| self.place.locate(output));
        let launch = kind.plan_launch(&Setup {
            agent,
            folder: self.folder.path(),
            workspace: &self.plan.workspace,
            output,
        });
        // The prompt is written last, so where it exists an earlier engine has done all this.
        if !self.folder.prompt().exists() {
            let mut prompt = self.redactor().text(&agent.prompt);
            if kind.style() == Style::BareModel && !agent.prompt_is_final {
                match self.inputs_as_text() {
                    Ok(inputs) => prompt.push_str(&inputs),
                    Err(cause) => return Ok(StepEnd::silent(Exit::NotStarted(cause))),
                }
            }
            let profile = self.redactor().text(&agent.profile_text);
            for relevo_harness::ConfigFile { path, content } in &launch.files {
                path.parent()
                    .map_or(Ok(()), |folder| create_folder_in(self.store, folder))
                    .and_then(|()| std::fs::write(path, content))?;
            }
            launch
                .links
                .iter()
                .filter(|link| !link.path.is_symlink())
                .try_for_each(|link| std::os::unix::fs::symlink(&link.target, &link.path))?;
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
        job.harness = Some(kind);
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
