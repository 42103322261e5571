//! One look at a root: list it, copy what is new, and note what differs from the last look.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use relevo_core::internal::{Attempt, FileChange, Seq, Time};

use super::contents::{
    Progress, Room, are_still_kept, carry_over_evicted_and_erased, copy_unread, kept_bytes,
};
use super::file::Ledger;
use super::open_record::Window;
use super::untouched::Checklist;
use crate::archive::Archive;
use crate::entry::{Entry, Stamp, as_path};
use crate::ignore::Ignore;
use crate::listing::{Lister, Listing};

/// What a look needs.
pub struct Look<'a> {
    /// Where contents go.
    pub archive: &'a Archive<'a>,
    /// What is left out.
    pub ignore: &'a Ignore,
    /// The most bytes that are kept of one root.
    pub cap: u64,
    /// The most bytes that this look may add to the archive.
    pub room_on_disk: u64,
    /// Gives the number of the log's last event.
    pub last_event: &'a dyn Fn() -> io::Result<Seq>,
    /// When the work of some open attempts ended, if that was a while before this look.
    pub endings: &'a BTreeMap<Attempt, Time>,
    /// It is called before each file that is copied.
    pub report: &'a dyn Fn(Progress),
}

/// A name that two listings disagree on.
struct Difference<'a> {
    name: &'a [u8],
    before: Option<&'a Entry>,
    after: Option<&'a Entry>,
}

impl Ledger {
    /// Looks at the root. After an error the ledger must not be saved.
    pub fn look(&mut self, look: &Look) -> io::Result<()> {
        let began = Time::now();
        let began_after = (look.last_event)()?;
        let copies_exist = are_still_kept(&self.listing.entries, look.archive)?;
        let (touched_before, mut touched_now) = self.split_off_touched(look, copies_exist);
        let by_name: HashMap<_, _> = touched_before
            .entries
            .iter()
            .map(|entry| (&entry.name[..], entry))
            .collect();
        carry_over_evicted_and_erased(&mut touched_now.entries, &by_name, copies_exist);
        // The cap is for the whole root.
        let untouched_bytes = kept_bytes(&self.listing.entries);
        let room = Room {
            cap: look.cap.saturating_sub(untouched_bytes),
            on_disk: look.room_on_disk,
        };
        copy_unread(
            &mut touched_now.entries,
            &self.root,
            look.archive,
            room,
            look.report,
        )?;

        if self.is_in_use() {
            let window = Window {
                after: self.looked_after,
                upto: (look.last_event)()?,
            };
            for difference in differences(&touched_before, by_name, &touched_now) {
                self.note(&difference, window, look);
            }
        }
        self.listing.entries.extend(touched_now.entries);
        self.listing.blind_spots = touched_now.blind_spots;
        self.looks += 1;
        self.looked = began;
        self.looked_after = began_after;
        Ok(())
    }

    /// Lists the root, and leaves only the untouched files in the ledger. Returns the rest, as the
    /// last look had it and as it is now. Folders and unread files always count as touched.
    /// Unless `copies_exist`, every file does.
    fn split_off_touched(&mut self, look: &Look, copies_exist: bool) -> (Listing, Listing) {
        let checklist = Checklist::new(&self.listing.entries, self.looked);
        let lister = Lister {
            workspace: look.archive.workspace,
            root: &self.root,
            ignore: look.ignore,
            was_listed: &|name| checklist.has(name),
            leaves_out: &|entry| copies_exist && checklist.tick_if_untouched(entry),
        };
        let later = lister.list();
        let ticks = checklist.into_ticks();
        let earlier = Listing {
            entries: ticks.remove_unticked(&mut self.listing.entries),
            blind_spots: std::mem::take(&mut self.listing.blind_spots),
        };
        (earlier, later)
    }

    fn note(&mut self, difference: &Difference, window: Window, look: &Look) {
        let name = as_path(difference.name);
        let before = difference.before.map(Entry::state);
        let after = difference.after.map(Entry::state);
        let workspace = look.archive.workspace;
        let change = FileChange {
            since: window.after,
            ..FileChange::of(&self.root.recorded(workspace, name), before, after)
        };
        let path = self.root.locate(workspace, name);
        let open: Vec<_> = self.open.keys().copied().collect();
        for (attempt, record) in &mut self.open {
            let mut change = change.clone();
            change.others = open
                .iter()
                .copied()
                .filter(|other| other != attempt)
                .collect();
            if let Some(ended) = look.endings.get(attempt) {
                change.may_be_later = last_touched(&path).is_none_or(|touched| touched > *ended);
            }
            record.note(difference.name, change, window);
        }
    }
}

/// `by_name` holds the entries of `earlier`.
fn differences<'a>(
    earlier: &Listing,
    mut by_name: HashMap<&'a [u8], &'a Entry>,
    later: &'a Listing,
) -> Vec<Difference<'a>> {
    let mut differences = Vec::new();
    for entry in &later.entries {
        let before = by_name.remove(&entry.name[..]);
        let differs = match before {
            Some(before) => !before.is_same_as(entry),
            None => !earlier.is_blind_to(entry.path()),
        };
        if differs {
            differences.push(Difference {
                name: &entry.name,
                before,
                after: Some(entry),
            });
        }
    }
    for (name, entry) in by_name {
        if !later.is_blind_to(entry.path()) {
            differences.push(Difference {
                name,
                before: Some(entry),
                after: None,
            });
        }
    }
    differences
}

/// The latest that the path can have changed. A deletion touches the folder that it is made in.
fn last_touched(path: &Path) -> Option<Time> {
    let nearest = path
        .ancestors()
        .find_map(|above| above.symlink_metadata().ok())?;
    Some(Stamp::of(&nearest)?.changed())
}
