//! The work itself, and the measure of what it used and changed.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use relevo_core::internal::{AgentPlan, Change, ClientReport, Step, StepEnd, Usage};

use relevo_harness::{HarnessKind, OutputReader, ProcessEnd, list_price};

use super::context::Driver;
use crate::keeper::read_sessions;

/// What came of an attempt's work.
pub struct Worked {
    /// How its process ended.
    pub end: StepEnd,
    /// What it used and changed, for an agent or a worktree.
    pub measured: Option<Change>,
}

impl Driver<'_> {
    /// Runs the card's command or agent, or learns how it ended if it was started before.
    pub fn work(&self) -> io::Result<Worked> {
        let end = match &self.plan.agent {
            Some(agent) => self.run_agent(agent)?,
            None => self.run_command(Step::Work)?,
        };
        let agent = self.plan.agent.as_ref();
        let from_log = agent
            .filter(|_| end.report.is_none())
            .and_then(|agent| self.report_in_log(agent));
        let report = end.report.as_deref().or(from_log.as_ref());
        // A session in which the model never answered holds nothing to go on from.
        let session = report
            .filter(|report| report.worked)
            .and_then(|report| report.session.clone());
        let usage = agent.map(|agent| Box::new(priced_usage(agent, report)));
        let mut measured = usage.is_some().then(|| Change::Measured {
            usage: usage.clone(),
            touched: self.touched_by_tools(report),
            branch: None,
            commit: None,
            session: session.clone(),
        });
        // Work that failed is committed too. What stands in the way of a commit is raised when the work
        // claims to be done, since otherwise its own failure is the better reason.
        if let Some(tree) = self.own_tree()
            && let Ok(sealed) = self.seal(tree, &[])
        {
            measured = Some(self.measure_branch(tree, &sealed.commit, usage, session));
        }
        Ok(Worked { end, measured })
    }

    /// A keeper that was killed has left no report, but the log has all that its client printed.
    fn report_in_log(&self, agent: &AgentPlan) -> Option<ClientReport> {
        let mut reader = OutputReader::new(HarnessKind::named(&agent.kind)?);
        for line in BufReader::new(File::open(self.folder.log()).ok()?)
            .split(b'\n')
            .map_while(Result::ok)
        {
            reader.read(&String::from_utf8_lossy(&line));
        }
        read_sessions(&mut reader, &self.folder);
        Some(reader.finish(ProcessEnd::Prevented).report)
    }

    /// The recorded paths of the files that an agent's client says it has changed.
    fn touched_by_tools(&self, report: Option<&ClientReport>) -> Vec<String> {
        let Some(report) = report else {
            return Vec::new();
        };
        let paths = report.touched.iter();
        paths.map(|path| self.place.recorded_name(path)).collect()
    }
}

/// What the client says it used, with an estimate of the cost if it names none.
pub fn priced_usage(agent: &AgentPlan, report: Option<&ClientReport>) -> Usage {
    let mut usage = report
        .map(|report| report.usage.clone())
        .unwrap_or_default();
    if let (Some(resumption), Some(report)) = (&agent.resumes, report) {
        if report.counts_whole_session {
            usage = usage.since(&resumption.used);
        } else if report.prices_whole_session {
            usage = usage.since(&Usage {
                usd: resumption.used.usd,
                ..Usage::default()
            });
        }
    }
    if usage.usd.is_some() {
        usage.cost = "reported".to_owned();
    } else if let Some(usd) = estimate_usd(agent, &usage) {
        usage.usd = Some(usd);
        usage.cost = "estimated".to_owned();
    } else {
        usage.cost = "unknown".to_owned();
    }
    usage
}

fn estimate_usd(agent: &AgentPlan, usage: &Usage) -> Option<f64> {
    // The model that answered may have another name than the one that was asked for.
    let mut models: Vec<_> = usage
        .model
        .iter()
        .chain(&agent.brief.model)
        .map(String::as_str)
        .collect();
    if agent.brief.model.is_none() {
        models.extend(
            HarnessKind::named(&agent.kind)?
                .behind(&agent.command)
                .usual_model(),
        );
    }
    let from_settings = models
        .iter()
        .find_map(|model| agent.prices.get(*model).copied());
    usage.priced_at(&from_settings.or_else(|| models.into_iter().find_map(list_price))?)
}
