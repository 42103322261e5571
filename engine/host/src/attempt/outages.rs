//! Whether the ending of an agent's attempt is its harness's fault rather than its card's.

use std::collections::BTreeMap;
use std::sync::Mutex;

use relevo_core::internal::{Dossier, StepEnd, Verdict, died_at_start, outage};
use relevo_core::{Brief, Change, Code, Reason, Result, Time};

use crate::board::OpenBoard;
use crate::locking::lock;

const DEATHS_TO_MARK_DOWN: u32 = 3;
/// A harness that fails for one card again and again, although its probes succeed, is refusing that
/// card. Its prompt may be too large, for example.
const MOST_OUTAGES_OF_ONE_CARD: usize = 3;

/// The name under which a harness is down on one remote worker.
pub fn harness_at(harness: &str, worker: &str) -> String {
    format!("{harness}@{worker}")
}

/// Records that a harness is down, until its limit resets if the client said when that is.
pub fn mark_down(board: &OpenBoard, brief: &Brief, reason: Reason, end: &StepEnd) -> Result<()> {
    let until = if reason.code == Code::UsageLimit {
        coming_reset(end)
    } else {
        None
    };
    let limits_one_model = end
        .report
        .as_ref()
        .is_some_and(|report| report.limits_one_model);
    board.announce(Change::HarnessDown {
        only_model: limits_one_model && reason.code == Code::UsageLimit && brief.model.is_some(),
        harness: brief.harness.clone(),
        reason,
        until,
        model: brief.model.clone(),
    })
}

/// Judges the endings of agents' attempts.
#[derive(Default)]
pub(super) struct OutageJudge {
    /// How often in a row each harness has died at its start.
    deaths: Mutex<BTreeMap<String, u32>>,
}

impl OutageJudge {
    /// Marks the harness down if this ending calls for it. Returns the verdict that then replaces
    /// the usual one, unless the agent had already reported how it ended.
    pub fn judge(
        &self,
        board: &OpenBoard,
        brief: &Brief,
        end: &StepEnd,
        card: &Dossier,
    ) -> Result<Option<Verdict>> {
        let has_reported = card
            .changes_of_attempt()
            .any(|change| matches!(change, Change::Reported { .. }));
        let deaths = self.count_deaths(&brief.harness, died_at_start(end) && !has_reported);
        let reason = match outage(end) {
            Some(reason) => reason,
            None if deaths == DEATHS_TO_MARK_DOWN => {
                let message = format!(
                    "it died at start {DEATHS_TO_MARK_DOWN} times running: {}",
                    end.tail
                );
                Reason::new(Code::Crash, message.trim_end_matches([':', ' ']))
            }
            None => return Ok(None),
        };
        let is_cards_fault = earlier_outages(card, &brief.harness) >= MOST_OUTAGES_OF_ONE_CARD
            && coming_reset(end).is_none();
        let verdict = if is_cards_fault {
            Verdict::Failed(reason)
        } else {
            let message = format!(
                "the harness `{}` is down: {}",
                brief.harness, reason.message
            );
            // Before the card is given back, or it would be claimed for the same harness again.
            mark_down(board, brief, reason, end)?;
            Verdict::Interrupted(Reason::new(Code::HarnessDown, message))
        };
        Ok(if has_reported { None } else { Some(verdict) })
    }

    fn count_deaths(&self, harness: &str, has_died: bool) -> u32 {
        let mut deaths = lock(&self.deaths);
        let count = deaths.entry(harness.to_owned()).or_default();
        *count = if has_died {
            *count % DEATHS_TO_MARK_DOWN + 1
        } else {
            0
        };
        *count
    }
}

fn coming_reset(end: &StepEnd) -> Option<Time> {
    end.report
        .as_ref()?
        .resets
        .filter(|&reset| reset > Time::now())
}

/// How often this harness has gone down on this card since the card last got anywhere.
fn earlier_outages(card: &Dossier, harness: &str) -> usize {
    let mut count = 0;
    let mut worker = None;
    let mut is_on_harness = false;
    for change in card.changes() {
        match change {
            Change::Retried { .. } | Change::Waiting { .. } => count = 0,
            Change::Claimed {
                worker: claimed_by, ..
            } => {
                worker = claimed_by.as_deref();
                is_on_harness = false;
            }
            Change::Briefed { brief } => {
                is_on_harness = match worker {
                    Some(worker) => harness_at(&brief.harness, worker) == harness,
                    None => brief.harness == harness,
                };
            }
            Change::Rescued { reason, .. } if is_on_harness && reason.code == Code::HarnessDown => {
                count += 1
            }
            _ => {}
        }
    }
    count
}
