//! The work itself, and the measure of what it used and changed.

use std::io;

use relevo_core::internal::{AgentPlan, Change, ClientReport, Step, StepEnd, Usage};

use super::context::Driver;

/// Prices are for this many tokens.
const TOKENS_IN_A_PRICE: f64 = 1e6;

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
        let report = end.report.as_deref();
        let agent = self.plan.agent.as_ref();
        let usage = agent.map(|agent| Box::new(priced_usage(agent, report)));
        let mut measured = usage.is_some().then(|| Change::Measured {
            usage: usage.clone(),
            touched: self.touched_by_tools(report),
            branch: None,
            commit: None,
        });
        // Work that failed is committed too. What stands in the way of a commit is raised when the work
        // claims to be done, since otherwise its own failure is the better reason.
        if let Some(tree) = self.own_tree()
            && let Ok(sealed) = self.seal(tree, &[])
        {
            measured = Some(self.measure_branch(tree, &sealed.commit, usage));
        }
        Ok(Worked { end, measured })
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

/// What the client says it used, with a cost from the settings if it names none.
fn priced_usage(agent: &AgentPlan, report: Option<&ClientReport>) -> Usage {
    let mut usage = report
        .map(|report| report.usage.clone())
        .unwrap_or_default();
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
    let mut models = usage.model.iter().chain(&agent.brief.model);
    let (input_price, output_price) = models.find_map(|model| agent.prices.get(model))?;
    let input = usage.input_tokens? as f64 * input_price;
    let output = usage.output_tokens? as f64 * output_price;
    Some((input + output) / TOKENS_IN_A_PRICE)
}
