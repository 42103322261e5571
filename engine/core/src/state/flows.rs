//! What the log knows of each flow: its runs, and how far its triggers have got.

use std::collections::BTreeMap;

use bincode::{Decode, Encode};

use super::{IdSet, State};
use crate::model::{
    CardId, CardState, Change, Code, Event, FileRecord, Reason, Span, Time, covers,
};

/// A firing this soon after a miss is part of the same catching up, and does not end the miss's alert.
const CATCHING_UP: Span = Span::from_secs(30);

#[derive(Clone, Default, Encode, Decode)]
pub struct FlowMark {
    /// As last noticed, with its zone.
    pub schedule: Option<String>,
    /// Firings up to here have been made or skipped.
    pub scheduled_until: Time,
    pub watch: Option<String>,
    /// Each watched file's hash, and the run that it started.
    pub files: BTreeMap<String, (String, Option<CardId>)>,
    pub open_runs: IdSet,
    pub last_run: Option<(CardId, Time)>,
    pub last_success: Option<Time>,
    /// The first miss that nobody has acknowledged, when it was noticed, and how many there are.
    pub missed: Option<(Reason, Time, u64)>,
}

impl State {
    pub fn flow_marks(&self) -> &BTreeMap<String, FlowMark> {
        &self.root.flows
    }

    pub(crate) fn mark_trigger(&mut self, flow: &str, event: &Event) {
        let mark = self.root.flows.entry(flow.to_owned()).or_default();
        match &event.change {
            Change::FlowNoticed {
                schedule,
                watch,
                files,
                ..
            } => {
                if std::mem::replace(&mut mark.schedule, schedule.clone()) != *schedule {
                    mark.scheduled_until = mark.scheduled_until.max(event.time);
                }
                if std::mem::replace(&mut mark.watch, watch.clone()) != *watch {
                    mark.files = files
                        .iter()
                        .map(|file| (file.path.clone(), (file.hash.clone(), None)))
                        .collect();
                }
            }
            Change::ScheduleFired { planned, .. } => {
                mark.scheduled_until = *planned;
                mark.missed
                    .take_if(|(_, noticed, _)| event.time.since(*noticed) > CATCHING_UP);
            }
            Change::ScheduleSkipped {
                planned, reason, ..
            } => {
                mark.scheduled_until = *planned;
                if !matches!(reason.code, Code::Overlap | Code::Paused) {
                    mark.missed.get_or_insert((reason.clone(), event.time, 0)).2 += 1;
                }
            }
            Change::FileSeen {
                path,
                hash: Some(hash),
                run,
                ..
            } => drop(mark.files.insert(path.clone(), (hash.clone(), *run))),
            Change::FileSeen { path, .. } => drop(mark.files.remove(path)),
            _ => {}
        }
    }

    pub(crate) fn mark_new_run(&mut self, id: CardId, time: Time) {
        let Some(flow) = self.lane_of(id).flow.clone() else {
            return;
        };
        let mark = self.root.flows.entry(flow).or_default();
        mark.open_runs.insert(id);
        mark.last_run = Some((id, time));
    }

    /// Call after each later event of a card.
    pub(crate) fn mark_run(&mut self, id: CardId, event: &Event) {
        let Some(flow) = self.lane_of(id).flow.clone() else {
            return;
        };
        let (record, mark) = (&self.cards[id], self.root.flows.entry(flow).or_default());
        if let (
            Change::Completed { outputs, .. } | Change::Submitted { outputs, .. },
            Some(watch),
        ) = (&event.change, &mark.watch)
        {
            // A flow's own writes do not trigger it.
            let watched = outputs.iter().filter(|file| covers(watch, &file.path));
            mark.files.extend(
                watched.map(|FileRecord { path, hash, .. }| (path.clone(), (hash.clone(), None))),
            );
        }
        // A card that was disowned has no parent either, but was never a run.
        let is_run = matches!(event.change, Change::Retried { .. }) || mark.open_runs.contains(id);
        if record.parent().is_some() || !is_run {
            return;
        }
        let _ = if record.state.has_ended() {
            mark.open_runs.remove(id)
        } else {
            mark.open_runs.insert(id)
        };
        if matches!(event.change, Change::Completed { .. }) && record.state == CardState::Done {
            mark.last_success = Some(event.time);
        }
    }
}
