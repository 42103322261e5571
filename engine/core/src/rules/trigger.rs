//! Starting a run from a schedule or a file.
//!
//! The run and the event that accounts for it share a commit, and a trigger that has been recorded
//! before is dropped. So each firing starts exactly one run, whatever crashes.

use super::decision::Decision;
use crate::error::{Error, Result};
use crate::model::{Answer, Change, ValidCards};
use crate::state::CLOCK_TOLERANCE;

impl Decision<'_> {
    /// Records an event of a flow's triggers, and adds the run that it starts, if there is one.
    pub(super) fn trigger(
        &mut self,
        change: &Change,
        cards: Option<&ValidCards>,
    ) -> Result<Answer> {
        let Some(flow) = change.triggered_flow() else {
            return Err(Error::invalid(format!("`{}` is no trigger", change.kind())));
        };
        if self.is_void(flow, change) {
            return Ok(Answer::Nothing);
        }
        let ids = match cards {
            Some(cards) => self.add(cards, None)?,
            None => Vec::new(),
        };
        let mut change = change.clone();
        if let Some(&id) = ids.first()
            && let Change::ScheduleFired { run, .. } | Change::FileSeen { run, .. } = &mut change
        {
            *run = Some(id);
        }
        self.emit_on_board(change);
        Ok(Answer::Cards(ids))
    }

    /// Whether the trigger has been recorded before, or is not due after all.
    fn is_void(&self, flow: &str, change: &Change) -> bool {
        let mark = self.state.root.flows.get(flow);
        match change {
            Change::ScheduleFired { planned, .. } | Change::ScheduleSkipped { planned, .. } => {
                // Such a firing was found due by a clock that has been set back since.
                let is_still_ahead = planned.since(self.state.now.wall) > CLOCK_TOLERANCE;
                let is_repeat = mark.is_some_and(|mark| *planned <= mark.scheduled_until);
                is_still_ahead || is_repeat
            }
            Change::FileSeen { path, hash, .. } => {
                let known = mark.and_then(|mark| mark.files.get(path));
                known.map(|(hash, _run)| hash) == hash.as_ref()
            }
            _ => false,
        }
    }
}
