//! Starting a run from a schedule or a file. The run and the event that accounts for it share a commit.

use super::Decision;
use crate::error::{Error, Result};
use crate::model::{Answer, Change, ValidCards};
use crate::state::CLOCK_TOLERANCE;

impl Decision<'_> {
    pub(super) fn trigger(
        &mut self,
        change: &Change,
        cards: Option<&ValidCards>,
    ) -> Result<Answer> {
        let flow = change
            .triggered_flow()
            .ok_or_else(|| Error::invalid(format!("`{}` is no trigger", change.kind())))?;
        let mark = self.state.root.flows.get(flow);
        let is_void = match change {
            Change::ScheduleFired { planned, .. } | Change::ScheduleSkipped { planned, .. } => {
                // One that is still ahead was found due by a clock that has been set back since.
                planned.since(self.state.now.wall) > CLOCK_TOLERANCE
                    || mark.is_some_and(|mark| *planned <= mark.scheduled_until)
            }
            Change::FileSeen { path, hash, .. } => {
                mark.and_then(|mark| mark.files.get(path))
                    .map(|(known, _)| known)
                    == hash.as_ref()
            }
            _ => false,
        };
        if is_void {
            return Ok(Answer::Nothing);
        }
        let (ids, mut change) = (
            cards
                .map(|cards| self.add(&cards.0, None))
                .transpose()?
                .unwrap_or_default(),
            change.clone(),
        );
        if let (Change::ScheduleFired { run, .. } | Change::FileSeen { run, .. }, Some(&id)) =
            (&mut change, ids.first())
        {
            *run = Some(id);
        }
        self.write(None, None, change);
        Ok(Answer::Cards(ids))
    }
}
