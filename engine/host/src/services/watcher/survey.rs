//! Keeping the stamps of one watch's files, at a cost that a still folder hardly notices.
//!
//! A file that is added, renamed, removed or replaced changes its folder's stamp, so those are compared
//! at each pass, as are the files that have yet to settle. A file that is written in place changes no
//! other stamp, so all are compared now and then.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::time::Instant;

use relevo_core::Time;
use relevo_definitions::stamp::Stamp;

use super::namesakes::Namesakes;
use crate::board::OpenBoard;
use crate::listings::passed_over;
use crate::services::flow_checker::watched;

/// Full looks take no more of the time than one part in this many.
const LOOK_REST_FACTOR: u64 = 300;
/// The same for a folder that keeps changing.
const BUSY_REST_FACTOR: u64 = 10;
/// And for comparing the folders.
const GLANCE_REST_FACTOR: u64 = 400;
const LONGEST_REST_MS: u64 = 300_000;
/// A folder may change again within one tick of its disk's clock, and keep its stamp.
const COARSEST_TICK_MS: u64 = 3000;

/// A file that has changed, and has not been dealt with.
pub struct Candidate {
    pub stamp: Stamp,
    /// Since when it has looked so, in awake time.
    pub still_since: u64,
    /// The path that this very file had at the look before.
    pub renamed_from: Option<String>,
}

/// What is known of the files on the disk, by their paths as a card would spell them.
#[derive(Default)]
pub struct Survey {
    /// In order, so that their runs are.
    pub candidates: BTreeMap<String, Candidate>,
    /// What the last full look had to leave out.
    pub passed_over: Option<String>,
    stamps: HashMap<String, Stamp>,
    namesakes: OnceCell<Namesakes>,
    folders: Vec<(PathBuf, Option<Stamp>)>,
    /// Set while some folder may differ from how it was listed.
    has_stirred: bool,
    /// When the last full look was, in awake time, and how many microseconds it took.
    last_look: Option<(u64, u64)>,
    next_glance: u64,
}

/// What a pass found besides its candidates.
pub enum Departures {
    /// These files have gone since the last look.
    Known(Vec<String>),
    /// It was the first look, so any file that the log knows may have gone.
    Unknown,
}

impl Survey {
    pub fn update(&mut self, board: &OpenBoard, pattern: &str, now: u64) -> Departures {
        let Some((looked, micros)) = self.last_look else {
            self.look(board, pattern, now);
            return Departures::Unknown;
        };
        self.glance(now);
        let factor = if self.has_stirred {
            BUSY_REST_FACTOR
        } else {
            LOOK_REST_FACTOR
        };
        let rest = (micros * factor / 1000).min(LONGEST_REST_MS);

        if rest < 1000 || now >= looked + rest {
            return Departures::Known(self.look(board, pattern, now));
        }
        for path in self.candidates.keys().cloned().collect::<Vec<_>>() {
            self.compare(board, &path, now);
        }
        Departures::Known(Vec::new())
    }

    /// Grouped on first use after a look, since a still folder never needs that.
    pub fn namesakes(&self) -> &Namesakes {
        self.namesakes
            .get_or_init(|| Namesakes::among(self.stamps.keys()))
    }

    /// Makes one known file a candidate anew if it has changed.
    pub fn compare(&mut self, board: &OpenBoard, path: &str, now: u64) {
        if let Some(known) = self.stamps.get_mut(path)
            && let Some(stamp) = Stamp::of(&board.workspace.root.join(path))
            && std::mem::replace(known, stamp) != stamp
        {
            let candidate = Candidate {
                stamp,
                still_since: now,
                renamed_from: None,
            };
            self.candidates.insert(path.to_owned(), candidate);
        }
    }

    fn glance(&mut self, now: u64) {
        if self.has_stirred || now < self.next_glance {
            return;
        }
        let began = Instant::now();
        self.has_stirred = self
            .folders
            .iter()
            .any(|(folder, stamp)| Stamp::of(folder) != *stamp);
        self.next_glance = now + began.elapsed().as_micros() as u64 * GLANCE_REST_FACTOR / 1000;
    }

    /// Returns the files that have gone.
    fn look(&mut self, board: &OpenBoard, pattern: &str, now: u64) -> Vec<String> {
        let began = Instant::now();
        let wall = Time::now();
        let (place, listing) = watched(board, pattern);
        self.passed_over = passed_over(&place, &listing);

        let mut earlier = std::mem::take(&mut self.stamps);
        self.namesakes.take();
        let mut arrivals = Vec::new();
        self.stamps.reserve(listing.files.len());
        for file in &listing.files {
            let Some(stamp) = Stamp::of(file) else {
                continue;
            };
            let path = place.spelled(file);
            match earlier.remove(&path) {
                Some(before) if before == stamp => {}
                before => arrivals.push((path.clone(), stamp, before.is_none())),
            }
            self.stamps.insert(path, stamp);
        }

        let departed: HashMap<_, _> = earlier
            .iter()
            .map(|(path, stamp)| (stamp.identity(), path))
            .collect();
        for (path, stamp, is_new) in arrivals {
            let origin = departed.get(&stamp.identity()).filter(|_| is_new);
            // If it had not settled under its last name, what counts is the name before that, if any.
            let renamed_from = origin.and_then(|origin| match self.candidates.get(*origin) {
                Some(unsettled) => unsettled.renamed_from.clone(),
                None => Some((*origin).clone()),
            });
            let candidate = Candidate {
                stamp,
                still_since: now,
                renamed_from,
            };
            self.candidates.insert(path, candidate);
        }
        self.candidates
            .retain(|path, _| self.stamps.contains_key(path));

        let top = place.extent(pattern).top;
        let folders = listing.folders.into_iter().chain([top]);
        self.folders = folders
            .map(|folder| (folder.clone(), Stamp::of(&folder)))
            .collect();
        let is_recent = |stamp: &Stamp| {
            wall.since(stamp.changed()).millis() < COARSEST_TICK_MS
                && stamp.changed() <= Time::now()
        };
        self.has_stirred = self
            .folders
            .iter()
            .filter_map(|(_, stamp)| stamp.as_ref())
            .any(is_recent);
        self.last_look = Some((now, began.elapsed().as_micros() as u64));
        earlier.into_keys().collect()
    }
}
