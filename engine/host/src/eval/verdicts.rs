//! What the trials of each case come to, beside its recorded outcome.

use std::fmt;

use relevo_core::CardId;
use relevo_protocol::evals::EvalTally;
use serde::Serialize;

use super::trials::{Eval, Trial};

/// How a case fared with one candidate.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It had failed, and passes every time.
    Fixed,
    /// It had passed, and fails at least half of the time.
    Broke,
    /// It does every time what it did.
    Unchanged,
    /// Its trials disagree.
    Unsteady,
    /// No trial says anything about it.
    NotJudged,
}

/// One case, with one candidate's trials of it.
#[derive(Serialize)]
pub struct CaseResult {
    /// The recorded attempt's card.
    pub card: CardId,
    /// Its number.
    pub attempt: u32,
    /// The card's title.
    pub title: String,
    /// Whether the recorded attempt passed.
    pub had_passed: bool,
    /// What the trials come to.
    pub verdict: Verdict,
    /// How many of them passed.
    pub passes: usize,
    /// How many of them passed or failed.
    pub judged: usize,
    /// In the order in which they ended.
    pub trials: Vec<Trial>,
}

/// How one candidate fared.
#[derive(Serialize)]
pub struct Standing {
    /// The counts.
    #[serde(flatten)]
    pub tally: EvalTally,
    /// In the order of the cases.
    pub cases: Vec<CaseResult>,
}

impl Standing {
    /// One for each candidate, in their order.
    pub fn of_each(eval: &Eval, trials: &[Trial]) -> Vec<Self> {
        (0..eval.candidates.len())
            .map(|candidate| Self::of(eval, candidate, trials))
            .collect()
    }

    fn of(eval: &Eval, candidate: usize, trials: &[Trial]) -> Self {
        let own: Vec<_> = trials
            .iter()
            .filter(|trial| trial.candidate == candidate)
            .collect();
        let mut cases = Vec::new();
        for (case, row) in eval.cases.iter().enumerate() {
            let trials: Vec<_> = own
                .iter()
                .copied()
                .filter(|trial| trial.case == case)
                .cloned()
                .collect();
            let had_passed = row.outcome.passed() == Some(true);
            let passes = trials
                .iter()
                .filter(|trial| trial.passed == Some(true))
                .count();
            let judged = trials.iter().filter(|trial| trial.passed.is_some()).count();
            let verdict = Verdict::of(had_passed, passes, judged);
            cases.push(CaseResult {
                card: row.card,
                attempt: row.attempt,
                title: row.title.clone(),
                had_passed,
                verdict,
                passes,
                judged,
                trials,
            });
        }
        let count = |verdict| cases.iter().filter(|case| case.verdict == verdict).count();
        let tally = EvalTally {
            candidate: eval.candidates[candidate].name(),
            fixed: count(Verdict::Fixed),
            broke: count(Verdict::Broke),
            unchanged: count(Verdict::Unchanged),
            unsteady: count(Verdict::Unsteady),
            not_judged: count(Verdict::NotJudged),
            usd: own
                .iter()
                .filter_map(|trial| trial.usd)
                .reduce(|sum, more| sum + more),
            run_ms: own.iter().map(|trial| trial.run_ms).sum(),
        };
        Self { tally, cases }
    }
}

impl CaseResult {
    /// Why a trial failed or, if none did, why one was not judged.
    pub fn reason(&self) -> Option<&str> {
        let failed = self
            .trials
            .iter()
            .filter(|trial| trial.passed == Some(false));
        failed
            .chain(&self.trials)
            .find_map(|trial| trial.reason.as_deref())
    }
}

impl Verdict {
    fn of(had_passed: bool, passes: usize, judged: usize) -> Self {
        match had_passed {
            _ if judged == 0 => Self::NotJudged,
            true if passes == judged => Self::Unchanged,
            true if 2 * passes <= judged => Self::Broke,
            false if passes == judged => Self::Fixed,
            false if passes == 0 => Self::Unchanged,
            _ => Self::Unsteady,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotJudged => f.write_str("not judged"),
            other => other.serialize(f),
        }
    }
}
