//! Working out an undo, without changing anything.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use relevo_core::internal::{ChangeId, FileChange, FileKind, FileState};

use super::disk::{examine, locate};
use super::hindrance::{Hindrance, Left};
use super::merge::{Versions, without_change};
use crate::archive::Archive;
use crate::moves::pair_moves;

/// For a folder that was deleted since, and that a file must go back into.
const USUAL_FOLDER_MODE: u32 = 0o755;

/// A change that is to be taken back.
pub struct Reversal {
    /// The change.
    pub change: FileChange,
    /// Where it is listed. Attempts that ran together may each list it.
    pub ids: Vec<ChangeId>,
}

/// How to take some changes back from the disk as it is.
#[derive(Default)]
pub struct UndoPlan {
    /// The changes to make, in the order of their paths.
    pub steps: Vec<FileChange>,
    /// The paths that keep a later edit.
    pub merged: HashSet<String>,
    /// What cannot be taken back.
    pub left: Vec<Left>,
    /// What the steps remove or write and the archive lacks, by hash. It must be stored before they
    /// are taken.
    pub new_contents: HashMap<String, Vec<u8>>,
}

/// One path in the picture.
struct Place {
    now: Option<FileState>,
    wanted: Option<FileState>,
    takes_back: Vec<ChangeId>,
}

struct Planner<'a> {
    archive: &'a Archive<'a>,
    /// The disk as it would be with the changes so far taken back. A folder sorts before all that is
    /// in it.
    picture: BTreeMap<PathBuf, Place>,
    plan: UndoPlan,
}

/// `reversals` are newest first.
pub fn plan_undo(archive: &Archive, reversals: &[Reversal]) -> UndoPlan {
    let mut planner = Planner {
        archive,
        picture: BTreeMap::new(),
        plan: UndoPlan::default(),
    };
    for reversal in reversals {
        let reversed = match reversal.change.disk_origin() {
            Some(origin) => planner.move_back(reversal, &origin),
            None => planner.change_back(reversal),
        };
        if let Err(hindrance) = reversed {
            planner.leave(&reversal.change.path, hindrance);
        }
    }
    planner.add_missing_folders();
    planner.keep_folders_in_use();
    planner.into_plan()
}

/// Taking one change back.
impl Planner<'_> {
    /// What was written in the file since goes back with it.
    fn move_back(&mut self, reversal: &Reversal, origin: &Path) -> Result<(), Hindrance> {
        let change = &reversal.change;
        let path = change.disk_path();
        let at_origin = self.state_at(origin)?;
        let Some(moved) = self.state_at(&path)?.filter(|moved| !is_folder(moved)) else {
            let is_back = FileState::are_same(at_origin.as_ref(), change.before.as_ref());
            return if is_back {
                Ok(())
            } else {
                Err(Hindrance::GoneSince)
            };
        };
        if at_origin.is_some() {
            return Err(Hindrance::InTheWay);
        }
        let is_as_it_arrived = change
            .after
            .as_ref()
            .is_some_and(|after| after.has_content_of(&moved));
        if !is_as_it_arrived {
            self.plan.merged.insert(change.path.clone());
        }
        let mode = earlier_mode(change, &moved);
        self.want(&path, None, &reversal.ids);
        self.want(origin, Some(FileState { mode, ..moved }), &reversal.ids);
        Ok(())
    }

    fn change_back(&mut self, reversal: &Reversal) -> Result<(), Hindrance> {
        let change = &reversal.change;
        let path = change.disk_path();
        let current = self.state_at(&path)?;
        let has_content_of = |state: &Option<FileState>| match (state, &current) {
            (Some(state), Some(current)) => state.has_content_of(current),
            (state, current) => state.is_none() && current.is_none(),
        };
        let mut wanted = if has_content_of(&change.before) {
            current.clone()
        } else if has_content_of(&change.after) {
            change.before.clone()
        } else {
            match &current {
                None if change.is_of_folder() => None,
                None => return Err(Hindrance::GoneSince),
                Some(_) if change.after.is_none() => return Err(Hindrance::InTheWay),
                Some(edited) => Some(self.merge(change, edited)?),
            }
        };
        if let (Some(wanted), Some(current)) = (&mut wanted, &current)
            && wanted.kind == current.kind
        {
            wanted.mode = earlier_mode(change, current);
        }
        self.want(&path, wanted, &reversal.ids);
        Ok(())
    }

    fn merge(&mut self, change: &FileChange, edited: &FileState) -> Result<FileState, Hindrance> {
        let (Some(before), Some(after)) = (&change.before, &change.after) else {
            return Err(Hindrance::EditedSince);
        };
        if [before, after, edited]
            .iter()
            .any(|state| state.kind != FileKind::File)
        {
            return Err(Hindrance::EditedSince);
        }
        let earlier = self
            .content_of(before)?
            .ok_or(Hindrance::NoEarlierVersion(before.not_kept))?;
        let versions = Versions {
            before: &earlier,
            after: &self.content_of(after)?.ok_or(Hindrance::EditedSince)?,
            now: &self.content_of(edited)?.ok_or(Hindrance::EditedSince)?,
        };
        let merged = without_change(&versions).ok_or(Hindrance::EditedSince)?;
        let hash = blake3::hash(&merged).to_string();
        let state = FileState {
            bytes: merged.len() as u64,
            hash: Some(hash.clone()),
            ..edited.clone()
        };
        self.plan.new_contents.insert(hash, merged);
        self.plan.merged.insert(change.path.clone());
        Ok(state)
    }
}

/// From the picture to the steps.
impl Planner<'_> {
    fn add_missing_folders(&mut self) {
        let filled = self
            .picture
            .iter()
            .filter(|(_, place)| place.wanted.is_some());
        let parents: HashSet<_> = filled
            .filter_map(|(path, _)| Some(path.parent()?.to_owned()))
            .collect();
        for parent in &parents {
            for folder in parent
                .ancestors()
                .filter(|folder| folder.file_name().is_some())
            {
                // One that cannot be examined fails the steps under it when they are taken.
                if let Ok(None) = self.state_at(folder) {
                    let place = self.picture.get_mut(folder).expect("it has been examined");
                    let usual = FileState {
                        kind: FileKind::Folder,
                        mode: USUAL_FOLDER_MODE,
                        ..FileState::default()
                    };
                    place.wanted = Some(place.now.clone().filter(is_folder).unwrap_or(usual));
                }
            }
        }
    }

    /// A folder that an attempt made stays if anything is left in it.
    fn keep_folders_in_use(&mut self) {
        let is_to_go = |place: &Place| {
            place.now.as_ref().is_some_and(is_folder)
                && !place.wanted.as_ref().is_some_and(is_folder)
        };
        let doomed = self.picture.iter().filter(|(_, place)| is_to_go(place));
        let deepest_first: Vec<_> = doomed.rev().map(|(path, _)| path.clone()).collect();
        for folder in deepest_first {
            if self.would_be_empty(&folder).unwrap_or(false) {
                continue;
            }
            let place = self
                .picture
                .get_mut(&folder)
                .expect("it is from the picture");
            let displaced = std::mem::replace(&mut place.wanted, place.now.clone());
            if displaced.is_some() {
                self.leave(&folder.to_string_lossy(), Hindrance::NotEmpty);
            }
        }
    }

    fn would_be_empty(&self, folder: &Path) -> io::Result<bool> {
        for entry in locate(self.archive, folder).read_dir()? {
            let place = self.picture.get(&folder.join(entry?.file_name()));
            if place.is_none_or(|place| place.wanted.is_some()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn into_plan(mut self) -> UndoPlan {
        let mut differences = Vec::new();
        for (path, place) in &self.picture {
            if !FileState::are_same(place.now.as_ref(), place.wanted.as_ref()) {
                differences.push(FileChange {
                    takes_back: place.takes_back.clone(),
                    ..FileChange::of(path, place.now.clone(), place.wanted.clone())
                });
            }
        }
        for step in pair_moves(differences) {
            match self.require_possible(&step) {
                Ok(()) => self.plan.steps.push(step),
                Err(hindrance) => self.leave(&step.path, hindrance),
            }
        }
        let states = self.plan.steps.iter().flat_map(FileChange::states);
        let used: HashSet<_> = states.filter_map(|state| state.hash.as_ref()).collect();
        self.plan.new_contents.retain(|hash, _| used.contains(hash));
        self.plan
    }

    /// A step may lose nothing, so whatever it replaces must be kept as well as what it writes.
    fn require_possible(&self, step: &FileChange) -> Result<(), Hindrance> {
        let path = step.disk_path();
        let mut places_above = path
            .ancestors()
            .skip(1)
            .filter_map(|above| self.picture.get(above));
        if step.after.is_some()
            && places_above.any(|place| !place.wanted.as_ref().is_some_and(is_folder))
        {
            return Err(Hindrance::InTheWay);
        }
        if let (Some(before), Some(after)) = (&step.before, &step.after)
            && before.has_content_of(after)
        {
            return Ok(());
        }
        if let Some(wanted) = &step.after
            && !is_folder(wanted)
            && self.content_of(wanted)?.is_none()
        {
            return Err(Hindrance::NoEarlierVersion(wanted.not_kept));
        }
        match step.before.as_ref().and_then(|now| now.not_kept) {
            Some(cause) => Err(Hindrance::CannotBeKept(cause)),
            None => Ok(()),
        }
    }
}

/// The picture.
impl Planner<'_> {
    fn state_at(&mut self, path: &Path) -> io::Result<Option<FileState>> {
        if let Some(place) = self.picture.get(path) {
            return Ok(place.wanted.clone());
        }
        let mut now = None;
        if let Some(present) = examine(self.archive, path)? {
            if let Some(hash) = &present.state.hash
                && self.archive.blobs.get(hash)?.is_none()
            {
                self.plan.new_contents.insert(hash.clone(), present.content);
            }
            now = Some(present.state);
        }
        let place = Place {
            now: now.clone(),
            wanted: now.clone(),
            takes_back: Vec::new(),
        };
        self.picture.insert(path.to_owned(), place);
        Ok(now)
    }

    fn want(&mut self, path: &Path, wanted: Option<FileState>, ids: &[ChangeId]) {
        let place = self.picture.get_mut(path).expect("it has been examined");
        place.wanted = wanted;
        place.takes_back.extend_from_slice(ids);
    }

    fn content_of(&self, state: &FileState) -> io::Result<Option<Vec<u8>>> {
        let Some(hash) = &state.hash else {
            return Ok(None);
        };
        match self.plan.new_contents.get(hash) {
            Some(content) => Ok(Some(content.clone())),
            None => self.archive.blobs.get(hash),
        }
    }

    fn leave(&mut self, path: &str, hindrance: Hindrance) {
        self.plan.left.push(Left {
            path: path.to_owned(),
            hindrance,
        });
    }
}

/// Permissions that someone has set since the change are theirs, and stay.
fn earlier_mode(change: &FileChange, current: &FileState) -> u32 {
    match (&change.before, &change.after) {
        (Some(before), Some(after)) if before.kind == after.kind && after.mode == current.mode => {
            before.mode
        }
        _ => current.mode,
    }
}

fn is_folder(state: &FileState) -> bool {
    state.kind == FileKind::Folder
}
