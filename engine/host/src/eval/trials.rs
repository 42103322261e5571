//! Running the trials of an eval, several at once and within a budget.

use std::path::PathBuf;
use std::thread;

use crossbeam_channel::{Receiver, unbounded};
use relevo_core::{Code, Result};
use relevo_projections::attempts::AttemptRow;
use relevo_protocol::past::Report;
use serde::Serialize;

use crate::replay::{ReplayRequest, has_passed};

/// What to try. Whatever is `None` is as the profile says.
#[derive(Clone, Default)]
pub struct Candidate {
    /// The harness to run on.
    pub harness: Option<String>,
    /// The model to ask for.
    pub model: Option<String>,
}

impl Candidate {
    /// What tables call it.
    pub fn name(&self) -> String {
        let parts: Vec<_> = self
            .harness
            .iter()
            .chain(&self.model)
            .map(String::as_str)
            .collect();
        if parts.is_empty() {
            "today".to_owned()
        } else {
            parts.join("/")
        }
    }
}

/// Everything that is to be tried.
pub struct Eval {
    /// The `relevo` binary. Each trial is a process of its own, since it has a board of its own.
    pub program: PathBuf,
    /// The workspace.
    pub root: PathBuf,
    /// The recorded attempts.
    pub cases: Vec<AttemptRow>,
    /// Each is tried on every case.
    pub candidates: Vec<Candidate>,
    /// How often.
    pub repeats: usize,
    /// How many trials run at once.
    pub jobs: usize,
    /// In dollars, for all trials together.
    pub budget: Option<f64>,
    /// The inputs to take as they are today.
    pub fresh: Vec<String>,
}

/// One replay of a case by a candidate.
#[derive(Clone, Serialize)]
pub struct Trial {
    /// Its index among the cases.
    #[serde(skip)]
    pub case: usize,
    /// Its index among the candidates.
    #[serde(skip)]
    pub candidate: usize,
    /// `None` if it says nothing about the work.
    pub passed: Option<bool>,
    /// Why it failed, or why it says nothing.
    pub reason: Option<String>,
    /// What it cost, with its review.
    pub usd: Option<f64>,
    /// How long the work took.
    pub run_ms: u64,
}

/// What the trials have cost, and may still.
#[derive(Default)]
struct Spending {
    spent: f64,
    /// What is set aside for the trials that run.
    reserved: f64,
    /// The cost of the dearest trial so far.
    dearest: Option<f64>,
    running: usize,
}

impl Eval {
    /// How many trials there are.
    pub fn size(&self) -> usize {
        self.cases.len() * self.candidates.len() * self.repeats
    }

    /// What they would cost at the prices of the recorded attempts, if any of those is known.
    pub fn estimate(&self) -> Option<f64> {
        let once = self
            .cases
            .iter()
            .filter_map(cost_of)
            .reduce(|sum, more| sum + more)?;
        Some(once * (self.candidates.len() * self.repeats) as f64)
    }

    /// Runs the trials, and shows each to `progress` as it ends. After a message on `stops` no more start.
    pub fn run(&self, stops: &Receiver<i32>, mut progress: impl FnMut(&Trial)) -> Vec<Trial> {
        // Every case gets its turn before any is repeated, in case the budget runs out.
        let round = (0..self.cases.len())
            .flat_map(|case| (0..self.candidates.len()).map(move |candidate| (case, candidate)));
        let mut waiting = round.cycle().take(self.size()).peekable();
        let mut spending = Spending::default();
        let mut trials = Vec::new();
        let (report, ended) = unbounded();
        thread::scope(|scope| {
            while trials.len() < self.size() {
                let trial = match waiting.peek().copied() {
                    Some((case, candidate))
                        if stops.is_empty() && self.has_room(&spending, case) =>
                    {
                        waiting.next();
                        let reserved = self.expected_cost(&spending, case);
                        let most = self
                            .budget
                            .map(|budget| budget - spending.spent - spending.reserved);
                        spending.reserved += reserved;
                        spending.running += 1;
                        let report = report.clone();
                        scope.spawn(move || {
                            report.send((self.try_once(case, candidate, most), reserved))
                        });
                        continue;
                    }
                    Some((case, candidate)) if spending.running == 0 => {
                        waiting.next();
                        let cause = if stops.is_empty() {
                            "it would have passed the budget"
                        } else {
                            "the eval was stopped"
                        };
                        Trial::not_judged(case, candidate, cause.to_owned())
                    }
                    _ => {
                        let (trial, reserved) = ended.recv().expect("this thread holds a sender");
                        spending.settle(&trial, reserved);
                        trial
                    }
                };
                progress(&trial);
                trials.push(trial);
            }
        });
        trials
    }

    fn has_room(&self, spending: &Spending, case: usize) -> bool {
        let Some(budget) = self.budget else {
            return spending.running < self.jobs;
        };
        // A candidate may cost far more than the recorded attempts did, so the first trial runs alone.
        let jobs = if spending.dearest.is_some() {
            self.jobs
        } else {
            1
        };
        let committed = spending.spent + spending.reserved;
        spending.running < jobs
            && committed < budget
            && committed + self.expected_cost(spending, case) <= budget + f64::EPSILON
    }

    fn expected_cost(&self, spending: &Spending, case: usize) -> f64 {
        spending
            .dearest
            .or(cost_of(&self.cases[case]))
            .unwrap_or_default()
    }

    fn try_once(&self, case: usize, candidate: usize, most_usd: Option<f64>) -> Trial {
        let row = &self.cases[case];
        let Candidate { harness, model } = self.candidates[candidate].clone();
        let is_input = |path: &&String| row.inputs.iter().any(|input| input.path == **path);
        let request = ReplayRequest {
            card: row.card.to_string(),
            attempt: Some(row.attempt),
            current: true,
            review: true,
            fresh: self.fresh.iter().filter(is_input).cloned().collect(),
            budget: most_usd.filter(|_| row.brief.is_some()),
            harness,
            model,
            ..ReplayRequest::default()
        };
        Trial::of(
            case,
            candidate,
            request.run_in_new_process(&self.program, &self.root),
        )
    }
}

impl Spending {
    fn settle(&mut self, trial: &Trial, reserved: f64) {
        let usd = trial.usd.unwrap_or_default();
        self.running -= 1;
        self.reserved -= reserved;
        self.spent += usd;
        if trial.passed.is_some() {
            self.dearest = Some(usd.max(self.dearest.unwrap_or_default()));
        }
    }
}

impl Trial {
    fn of(case: usize, candidate: usize, replayed: Result<Report>) -> Self {
        let report = match replayed {
            Ok(report) => report,
            Err(error) => return Self::not_judged(case, candidate, error.to_string()),
        };
        let (passed, reason) = judge(&report);
        Self {
            case,
            candidate,
            passed,
            reason,
            usd: cost_of(&report.now),
            run_ms: report.now.run_ms.unwrap_or_default(),
        }
    }

    fn not_judged(case: usize, candidate: usize, cause: String) -> Self {
        Self {
            case,
            candidate,
            passed: None,
            reason: Some(cause),
            usd: None,
            run_ms: 0,
        }
    }
}

/// Whether the replay passed, if that can be said, and otherwise why not.
fn judge(report: &Report) -> (Option<bool>, Option<String>) {
    let Report { then, now, .. } = report;
    let reason = now.reason.as_ref().map(ToString::to_string);
    let code = now.reason.as_ref().map(|reason| reason.code);
    if !has_passed(report) {
        // A question is the agent's own doing. An outage, a missing secret or the budget is not.
        let is_its_fault = (now.outcome.passed() == Some(false) && code != Some(Code::Budget))
            || code == Some(Code::Question);
        return (is_its_fault.then_some(false), reason);
    }
    let was_rejected = then
        .reason
        .as_ref()
        .is_some_and(|reason| reason.code.sends_back());
    if was_rejected && !report.was_reviewed {
        return (
            None,
            Some(
                "its checks pass, as they did, and only whoever sent it back can judge it"
                    .to_owned(),
            ),
        );
    }
    if then.approved.is_some() && then.approved != now.approved {
        return (
            Some(false),
            Some("the reviewer's verdict is not the recorded one".to_owned()),
        );
    }
    (Some(true), None)
}

fn cost_of(row: &AttemptRow) -> Option<f64> {
    row.usage.as_ref()?.usd
}
