//! What the log knows of each flow: its runs, and how far its triggers have got.

use std::collections::{BTreeMap, BTreeSet};

use bincode::{Decode, Encode};

use super::{IdSet, State};
use crate::model::{
    CardId, CardState, Change, Code, Event, FileRecord, Reason, Span, Time, covers,
};

/// A firing this soon after a miss is part of the same catching up, and does not end the miss's alert.
const CATCHING_UP: Span = Span::from_secs(30);
/// As under Debian's cron, firings are not repeated for a clock that is set back by less than this.
const NOT_REPEATED_WITHIN: Span = Span::from_secs(3 * 3600);

/// Firings that started no run, for one cause.
#[derive(Clone, Encode, Decode)]
pub struct Miss {
    /// Of the first.
    pub reason: Reason,
    noticed: Time,
    pub count: u64,
}

/// Firings in a row that were passed over for being too late, as happens when the clock jumps ahead.
#[derive(Clone, Copy, Encode, Decode)]
struct Gap {
    /// How far the schedule had got before the first.
    after: Time,
    last: Time,
    noticed: Time,
}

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
    /// The misses that nobody has acknowledged.
    pub missed: BTreeMap<Code, Miss>,
    last_firing: Option<Time>,
    gap: Option<Gap>,
    /// How far the schedule had got each time that the clock was set back.
    reached: BTreeSet<Time>,
}

impl FlowMark {
    fn note_skip(&mut self, planned: Time, reason: &Reason, now: Time) {
        if reason.code == Code::Missed {
            let continued = self.gap.filter(|gap| gap.last == self.scheduled_until);
            let gap = continued.unwrap_or(Gap {
                after: self.scheduled_until,
                last: planned,
                noticed: now,
            });
            self.gap = Some(Gap {
                last: planned,
                ..gap
            });
        }
        self.scheduled_until = planned;
        if !matches!(reason.code, Code::Overlap | Code::Paused) {
            let first = || Miss {
                reason: reason.clone(),
                noticed: now,
                count: 0,
            };
            self.missed.entry(reason.code).or_insert_with(first).count += 1;
        }
    }

    /// Takes the schedule back to where the true time has got to.
    pub(super) fn clock_set_back(&mut self, now: Time) {
        match self
            .gap
            .take_if(|gap| gap.noticed > now && gap.after <= now)
        {
            // The false clock passed over them, so each is judged again, and may still be caught up.
            Some(gap) => {
                self.scheduled_until = gap.after;
                self.missed.retain(|_, miss| miss.noticed <= now);
            }
            None if self.scheduled_until > now => {
                self.reached.insert(self.scheduled_until);
                let recent = self
                    .last_firing
                    .filter(|&last| last <= now + NOT_REPEATED_WITHIN);
                self.scheduled_until = now.max(recent.unwrap_or(now));
            }
            None => {}
        }
        for miss in self.missed.values_mut() {
            miss.noticed = miss.noticed.min(now);
        }
        self.last_firing
            .take_if(|last| *last > self.scheduled_until);
        self.last_run = self.last_run.map(|(run, time)| (run, time.min(now)));
        self.last_success = self.last_success.map(|time| time.min(now));
    }

    /// It was the earlier time that was false, so nothing between the two is to be caught up.
    pub(super) fn clock_returned(&mut self, now: Time) {
        while let Some(&reached) = self.reached.first()
            && reached <= now
        {
            self.scheduled_until = self.scheduled_until.max(reached);
            self.reached.pop_first();
        }
    }
}

impl State {
    pub fn flow_marks(&self) -> &BTreeMap<String, FlowMark> {
        &self.root.flows
    }

    /// Whether the card is part of a run of this flow, be that a run of its own or a step of another flow's.
    pub fn is_in_flow(&self, id: CardId, flow: &str) -> bool {
        let mut line = [id].into_iter().chain(self.ancestors(id));
        self.flow_of(id) == Some(flow)
            || line.any(|card| self.cards[card].extra().subflow.as_deref() == Some(flow))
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
                mark.last_firing = Some(*planned);
                mark.missed
                    .retain(|_, miss| event.time.since(miss.noticed) <= CATCHING_UP);
            }
            Change::ScheduleSkipped {
                planned, reason, ..
            } => mark.note_skip(*planned, reason, event.time),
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
        if let Change::Completed { .. } = event.change
            && let Some(subflow) = self.cards[id].extra().subflow.clone()
        {
            self.root.flows.entry(subflow).or_default().last_success = Some(event.time);
        }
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
