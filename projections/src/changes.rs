//! The changes to files that the log lists, and which of them still stand.

use std::collections::HashMap;
use std::ops::ControlFlow;

use relevo_core::internal::{ChangeId, FileChange};
use relevo_core::{Change, Event, Log, Result, Seq};

/// An event that lists changes, with that list.
pub struct Listed {
    pub event: Event,
    /// `None` if the list has been lost.
    pub changes: Option<Vec<FileChange>>,
}

impl Listed {
    /// `None` for an event of a kind that lists no changes.
    pub fn of(log: &Log, event: Event) -> Result<Option<Self>> {
        let Some(list) = event.change.change_list() else {
            return Ok(None);
        };
        let changes = log.listed_changes(list)?;
        Ok(Some(Self { event, changes }))
    }

    /// Each change, with its id.
    pub fn iter(&self) -> impl Iterator<Item = (ChangeId, &FileChange)> {
        let event = self.event.seq;
        let changes = self.changes.iter().flatten().zip(0..);
        changes.map(move |(change, index)| (ChangeId { event, index }, change))
    }
}

/// The events after `seq` that list changes and that `is_wanted` accepts, oldest first.
pub fn listed_after(
    log: &Log,
    seq: Seq,
    is_wanted: impl Fn(&Event) -> bool,
) -> Result<Vec<Listed>> {
    let mut events = Vec::new();
    log.scan(seq, |event| {
        if event.change.change_list().is_some() && is_wanted(&event) {
            events.push(event);
        }
        ControlFlow::Continue(())
    })?;
    let listed = events.into_iter().map(|event| Listed::of(log, event));
    listed.filter_map(Result::transpose).collect()
}

/// For each change after the event `seq` that is taken back, the undo that took it back.
pub fn taken_back_after(log: &Log, seq: Seq) -> Result<HashMap<ChangeId, Seq>> {
    let undos = listed_after(log, seq, |event| {
        matches!(event.change, Change::Undone { .. })
    })?;
    let mut taken_back = HashMap::new();
    // From the newest, since a step that was itself taken back takes nothing back.
    for undo in undos.iter().rev() {
        for (id, step) in undo.iter() {
            if !taken_back.contains_key(&id) {
                taken_back.extend(step.takes_back.iter().map(|change| (*change, id.event)));
            }
        }
    }
    Ok(taken_back)
}
