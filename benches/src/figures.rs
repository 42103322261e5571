//! Medians, spreads and targets.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

static MISSED: AtomicBool = AtomicBool::new(false);

pub struct Sample(Vec<f64>);

impl FromIterator<f64> for Sample {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut values: Vec<_> = values.into_iter().collect();
        values.sort_by(f64::total_cmp);
        Self(values)
    }
}

impl Sample {
    /// Of each pair, since the two of a pair ran next to each other.
    pub fn ratios(ours: &[f64], theirs: &[f64]) -> Self {
        ours.iter()
            .zip(theirs)
            .map(|(ours, theirs)| ours / theirs)
            .collect()
    }

    pub fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent / 100).min(self.0.len() - 1)]
    }

    pub fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub fn as_ratio(&self) -> String {
        format!(
            "{:.2}x ({:.2}–{:.2})",
            self.median(),
            self.percentile(0),
            self.percentile(100)
        )
    }
}

pub fn median(values: &[f64]) -> f64 {
    values.iter().copied().collect::<Sample>().median()
}

pub fn verdict(is_met: bool) -> &'static str {
    MISSED.fetch_or(!is_met, Ordering::Relaxed);
    if is_met { "met" } else { "**missed**" }
}

pub fn all_met() -> bool {
    !MISSED.load(Ordering::Relaxed)
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}
