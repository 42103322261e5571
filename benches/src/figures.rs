//! Medians, spreads and targets.
//!
//! Every comparison with a target goes through [`verdict`], which remembers a miss for the exit
//! status.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

static ANY_MISSED: AtomicBool = AtomicBool::new(false);

/// Measurements of one thing, sorted. There must be at least one.
pub struct Sample(Vec<f64>);

impl FromIterator<f64> for Sample {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Sample {
    /// The ratio in each round. The two runs of a round were next to each other, so a change in the
    /// machine's load cancels out.
    pub fn ratios(ours: &[f64], theirs: &[f64]) -> Self {
        let rounds = ours.iter().zip(theirs);
        rounds.map(|(ours, theirs)| ours / theirs).collect()
    }

    /// The value that this share of the measurements is below.
    pub fn percentile(&self, percent: usize) -> f64 {
        let position = self.0.len() * percent / 100;
        self.0[position.min(self.0.len() - 1)]
    }

    /// The lowest value.
    pub fn min(&self) -> f64 {
        self.percentile(0)
    }

    /// The middle value, or the higher of the two middle ones.
    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    /// The highest value.
    pub fn max(&self) -> f64 {
        self.percentile(100)
    }

    /// The median and the range, like `2.47x (1.82–3.43)`.
    pub fn as_ratio(&self) -> String {
        format!(
            "{:.2}x ({:.2}–{:.2})",
            self.median(),
            self.min(),
            self.max()
        )
    }
}

/// The median of values that are in any order.
pub fn median(values: &[f64]) -> f64 {
    values.iter().copied().collect::<Sample>().median()
}

/// The word to print beside a target. A miss is also noted for [`all_met`].
pub fn verdict(is_met: bool) -> &'static str {
    if is_met {
        return "met";
    }
    ANY_MISSED.store(true, Ordering::Relaxed);
    "**missed**"
}

/// Whether every target so far was met.
pub fn all_met() -> bool {
    !ANY_MISSED.load(Ordering::Relaxed)
}

/// How long the work takes.
pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}
