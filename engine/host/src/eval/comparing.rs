//! Whether one candidate does better than another by more than chance would give.
//!
//! This is the sign test. Only the cases on which the two differ count, and each counts once however
//! often it was repeated, since repeats of one case say nothing about other cases.

use serde::Serialize;

use super::verdicts::Standing;

/// A difference is claimed only if chance would give it less often than this.
const SIGNIFICANCE: f64 = 0.05;

/// A candidate beside the first one.
#[derive(Serialize)]
pub struct Comparison {
    /// The candidate's name.
    pub candidate: String,
    /// The name of the first.
    pub against: String,
    /// On how many cases it passed more often.
    pub better: u32,
    /// On how many it passed less often.
    pub worse: u32,
    /// How often chance alone would split them at least so unevenly.
    pub chance: f64,
    /// Whether that is rare enough to call it a difference.
    pub is_clear: bool,
}

impl Comparison {
    /// Compares the two on the cases that were judged for both.
    pub fn of(candidate: &Standing, against: &Standing) -> Self {
        let (mut better, mut worse) = (0, 0);
        for (one, other) in candidate.cases.iter().zip(&against.cases) {
            // These are the two shares of passes, each multiplied by both counts.
            let (own, theirs) = (one.passes * other.judged, other.passes * one.judged);
            better += u32::from(own > theirs);
            worse += u32::from(own < theirs);
        }
        let chance = chance_of_split(better, worse);
        Self {
            candidate: candidate.tally.candidate.clone(),
            against: against.tally.candidate.clone(),
            better,
            worse,
            chance,
            is_clear: chance < SIGNIFICANCE,
        }
    }
}

/// How often tosses of a fair coin split at least this unevenly, either way.
fn chance_of_split(heads: u32, tails: u32) -> f64 {
    let tosses = f64::from(heads + tails);
    let mut exactly = 0.5_f64.powf(tosses);
    let mut at_most = 0.0;
    for count in (0..=heads.min(tails)).map(f64::from) {
        at_most += exactly;
        exactly *= (tosses - count) / (count + 1.0);
    }
    (2.0 * at_most).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::chance_of_split;

    #[test]
    fn the_chances_are_those_of_the_binomial_distribution() {
        assert_eq!(chance_of_split(0, 0), 1.0);
        assert_eq!(chance_of_split(5, 0), 2.0 / 32.0);
        assert!((chance_of_split(1, 9) - 22.0 / 1024.0).abs() < 1e-12);
    }
}
