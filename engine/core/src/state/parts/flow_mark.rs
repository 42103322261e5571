//! What the log knows of one flow: its runs, and how far its triggers have got.
//!
//! The scheduler and the watcher keep nothing of their own. They compare the clock and the files
//! with this mark, so a restart neither repeats a firing nor loses one.

use std::collections::{BTreeMap, BTreeSet};

use bincode::{Decode, Encode};

use super::ids::IdSet;
use crate::model::{CardId, Change, Code, FileRecord, Reason, Span, Time, covers};

/// A firing this soon after a miss is part of the same catching up, and does not end its alert.
const CATCHING_UP: Span = Span::from_secs(30);
/// As under Debian's cron, firings are not repeated for a clock that is set back by less than this.
const NOT_REPEATED_WITHIN: Span = Span::from_secs(3 * 3600);

/// Firings that started no run, for one cause.
#[derive(Clone, Encode, Decode)]
pub struct Miss {
    /// Why the first was missed.
    pub reason: Reason,
    /// When the first was noticed.
    noticed: Time,
    pub count: u64,
}

/// Firings in a row that were passed over for being too late, as when the clock jumps ahead.
#[derive(Clone, Copy, Encode, Decode)]
struct Gap {
    /// How far the schedule had got before the first.
    after: Time,
    /// When the last was planned.
    last: Time,
    /// When the first was noticed.
    noticed: Time,
}

/// One flow's runs and triggers.
#[derive(Clone, Default, Encode, Decode)]
pub struct FlowMark {
    /// The schedule as it was last noticed, with its zone.
    pub schedule: Option<String>,
    /// Firings up to here have been made or skipped.
    pub scheduled_until: Time,
    /// The watched pattern as it was last noticed.
    pub watch: Option<String>,
    /// Each watched file's hash and the run that it started, by path.
    pub files: BTreeMap<String, (String, Option<CardId>)>,
    /// Whether its runs have been found to change their items without declaring that.
    pub edits_items: bool,
    /// The runs that have not ended.
    pub open_runs: IdSet,
    /// The latest run, and when it was added.
    pub last_run: Option<(CardId, Time)>,
    /// When a run last completed.
    pub last_success: Option<Time>,
    /// The misses that nobody has acknowledged.
    pub missed: BTreeMap<Code, Miss>,
    /// When the last firing that was made had been planned.
    last_firing: Option<Time>,
    /// The latest gap.
    gap: Option<Gap>,
    /// How far the schedule had got each time that the clock was set back.
    reached: BTreeSet<Time>,
}

impl FlowMark {
    /// Applies an event of the flow's triggers.
    pub(crate) fn note_trigger(&mut self, change: &Change, now: Time) {
        match change {
            Change::FlowNoticed {
                schedule,
                watch,
                files,
                edits_items,
                ..
            } => {
                self.edits_items = *edits_items;
                // A new schedule has nothing to catch up on.
                if self.schedule != *schedule {
                    self.schedule = schedule.clone();
                    self.scheduled_until = self.scheduled_until.max(now);
                }
                // The files that a new pattern finds at first start no run.
                if self.watch != *watch {
                    self.watch = watch.clone();
                    self.files = files.iter().map(seen_without_run).collect();
                }
            }
            Change::ScheduleFired { planned, .. } => {
                self.scheduled_until = *planned;
                self.last_firing = Some(*planned);
                self.missed
                    .retain(|_, miss| now.since(miss.noticed) <= CATCHING_UP);
            }
            Change::ScheduleSkipped {
                planned, reason, ..
            } => self.note_skip(*planned, reason, now),
            Change::FileSeen {
                path, hash, run, ..
            } => {
                match hash {
                    Some(hash) => self.files.insert(path.clone(), (hash.clone(), *run)),
                    None => self.files.remove(path),
                };
            }
            _ => {}
        }
    }

    /// Takes the outputs of one of the flow's cards as seen, so that they do not trigger the flow.
    pub(crate) fn note_own_writes(&mut self, outputs: &[FileRecord]) {
        if let Some(watch) = &self.watch {
            let watched = outputs.iter().filter(|file| covers(watch, &file.path));
            self.files.extend(watched.map(seen_without_run));
        }
    }

    fn note_skip(&mut self, planned: Time, reason: &Reason, now: Time) {
        if reason.code == Code::Missed {
            self.extend_gap(planned, now);
        }
        self.scheduled_until = planned;
        // The user asked for these skips, so they call for no alert.
        if matches!(reason.code, Code::Overlap | Code::Paused) {
            return;
        }
        let miss = self.missed.entry(reason.code).or_insert_with(|| Miss {
            reason: reason.clone(),
            noticed: now,
            count: 0,
        });
        miss.count += 1;
    }

    /// Adds a firing to the gap that ends just before it, or else starts a new gap.
    fn extend_gap(&mut self, planned: Time, now: Time) {
        match &mut self.gap {
            Some(gap) if gap.last == self.scheduled_until => gap.last = planned,
            _ => {
                self.gap = Some(Gap {
                    after: self.scheduled_until,
                    last: planned,
                    noticed: now,
                });
            }
        }
    }

    /// Takes the schedule back to where the true time has got to.
    pub(crate) fn clock_set_back(&mut self, now: Time) {
        let false_gap = self
            .gap
            .take_if(|gap| gap.noticed > now && gap.after <= now);
        if let Some(gap) = false_gap {
            // The false clock passed over these firings. Each is judged again, and may still be
            // caught up.
            self.scheduled_until = gap.after;
            self.missed.retain(|_, miss| miss.noticed <= now);
        } else if self.scheduled_until > now {
            self.reached.insert(self.scheduled_until);
            self.scheduled_until = match self.last_firing {
                Some(last) if last <= now + NOT_REPEATED_WITHIN => now.max(last),
                _ => now,
            };
        }
        for miss in self.missed.values_mut() {
            miss.noticed = miss.noticed.min(now);
        }
        if self
            .last_firing
            .is_some_and(|last| last > self.scheduled_until)
        {
            self.last_firing = None;
        }
        self.last_run = self.last_run.map(|(run, time)| (run, time.min(now)));
        self.last_success = self.last_success.map(|time| time.min(now));
    }

    /// The clock has leapt back up. It was the earlier time that was false, so the firings between
    /// the two are not caught up.
    pub(crate) fn clock_returned(&mut self, now: Time) {
        while let Some(&reached) = self.reached.first()
            && reached <= now
        {
            self.scheduled_until = self.scheduled_until.max(reached);
            self.reached.pop_first();
        }
    }
}

/// The entry in [`FlowMark::files`] for a file that started no run.
fn seen_without_run(file: &FileRecord) -> (String, (String, Option<CardId>)) {
    (file.path.clone(), (file.hash.clone(), None))
}
