//! Taking the steps of an undo.
//!
//! Each phase goes through all the steps, and does to a path only what its state on the disk still
//! calls for. So the steps can be taken again after a crash, and a file that someone has written
//! since the plan was made is left alone.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use relevo_core::internal::{FileChange, FileKind, FileState, sync_many};

use super::disk::{examine, locate};
use super::hindrance::{Hindrance, Left};
use crate::archive::Archive;
use crate::slot::Slot;

const OWNER_MAY_DO_ALL: u32 = 0o700;

type Phase = fn(&Step) -> Result<(), Hindrance>;

#[derive(Clone, Copy)]
enum Order {
    TopDown,
    DeepestFirst,
}

const PHASES: [(Phase, Order); 7] = [
    (unlock_folder, Order::TopDown),
    (remove_file, Order::TopDown),
    (make_folder, Order::TopDown),
    (move_file, Order::TopDown),
    (remove_folder, Order::DeepestFirst),
    (write_file, Order::TopDown),
    (set_mode, Order::DeepestFirst),
];

struct Step<'a> {
    archive: &'a Archive<'a>,
    change: &'a FileChange,
    path: PathBuf,
    hindrance: Option<Hindrance>,
}

/// Takes the steps of a plan, and syncs them. Returns those that were taken, and adds the others to
/// `left`.
pub fn apply(
    archive: &Archive,
    steps: &[FileChange],
    left: &mut Vec<Left>,
) -> io::Result<Vec<FileChange>> {
    let as_step = |change| Step {
        archive,
        change,
        path: FileChange::disk_path(change),
        hindrance: None,
    };
    let mut steps: Vec<_> = steps.iter().map(as_step).collect();
    for (phase, order) in PHASES {
        let take = |step: &mut Step| {
            if step.hindrance.is_none() {
                step.hindrance = phase(step).err();
            }
        };
        match order {
            Order::TopDown => steps.iter_mut().for_each(take),
            Order::DeepestFirst => steps.iter_mut().rev().for_each(take),
        }
    }

    let mut taken = Vec::new();
    for step in steps {
        match step.hindrance {
            None => taken.push(step.change.clone()),
            Some(hindrance) => left.push(Left {
                path: step.change.path.clone(),
                hindrance,
            }),
        }
    }
    sync_folders(archive, &taken)?;
    Ok(taken)
}

/// What is in a folder can be changed only while its owner may write to it.
fn unlock_folder(step: &Step) -> Result<(), Hindrance> {
    if step.kind_before() == Some(FileKind::Folder)
        && let Some(now) = step.now()?
        && now.kind == FileKind::Folder
        && now.mode & OWNER_MAY_DO_ALL != OWNER_MAY_DO_ALL
    {
        step.slot()?.set_mode(now.mode | OWNER_MAY_DO_ALL)?;
    }
    Ok(())
}

fn remove_file(step: &Step) -> Result<(), Hindrance> {
    if step.is_move() || !has_content(step.kind_before()) || has_content(step.kind_after()) {
        return Ok(());
    }
    match step.now()? {
        None => Ok(()),
        Some(now) if has_content_of(&now, &step.change.after) => Ok(()),
        Some(now) if has_content_of(&now, &step.change.before) => Ok(step.slot()?.remove()?),
        Some(_) => Err(Hindrance::EditedSince),
    }
}

fn make_folder(step: &Step) -> Result<(), Hindrance> {
    if step.kind_after() != Some(FileKind::Folder) {
        return Ok(());
    }
    match step.now()? {
        None => Ok(step.slot()?.make_folder()?),
        Some(now) if now.kind == FileKind::Folder => Ok(()),
        Some(_) => Err(Hindrance::InTheWay),
    }
}

fn move_file(step: &Step) -> Result<(), Hindrance> {
    let Some(origin) = step.change.disk_origin() else {
        return Ok(());
    };
    let has_arrived = match step.now()? {
        None => false,
        Some(now) if has_content_of(&now, &step.change.after) => true,
        Some(_) => return Err(Hindrance::InTheWay),
    };
    let Some(present) = examine(step.archive, &origin)? else {
        return if has_arrived {
            Ok(())
        } else {
            Err(Hindrance::GoneSince)
        };
    };
    if !has_content_of(&present.state, &step.change.before) {
        return if has_arrived {
            Ok(())
        } else {
            Err(Hindrance::EditedSince)
        };
    }
    let source = Slot::at(&locate(step.archive, &origin))?;
    match source.move_to(&step.slot()?) {
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            step.write()?;
            Ok(source.remove()?)
        }
        moved => Ok(moved?),
    }
}

fn remove_folder(step: &Step) -> Result<(), Hindrance> {
    let folder = Some(FileKind::Folder);
    let is_to_go = step.kind_before() == folder && step.kind_after() != folder;
    if is_to_go && step.now()?.map(|now| now.kind) == folder {
        step.slot()?.remove()?;
    }
    Ok(())
}

fn write_file(step: &Step) -> Result<(), Hindrance> {
    if step.is_move() || !has_content(step.kind_after()) {
        return Ok(());
    }
    match step.now()? {
        None if has_content(step.kind_before()) => Err(Hindrance::GoneSince),
        None => step.write(),
        Some(now) if has_content_of(&now, &step.change.after) => Ok(()),
        Some(now) if has_content_of(&now, &step.change.before) => step.write(),
        Some(_) => {
            step.slot()?.remove_draft();
            Err(Hindrance::EditedSince)
        }
    }
}

fn set_mode(step: &Step) -> Result<(), Hindrance> {
    if let Some(wanted) = &step.change.after
        && wanted.kind != FileKind::Link
        && step.now()?.is_some_and(|now| now.mode != wanted.mode)
    {
        step.slot()?.set_mode(wanted.mode)?;
    }
    Ok(())
}

impl Step<'_> {
    fn kind_before(&self) -> Option<FileKind> {
        Some(self.change.before.as_ref()?.kind)
    }

    fn kind_after(&self) -> Option<FileKind> {
        Some(self.change.after.as_ref()?.kind)
    }

    fn is_move(&self) -> bool {
        self.change.from.is_some()
    }

    fn now(&self) -> io::Result<Option<FileState>> {
        Ok(examine(self.archive, &self.path)?.map(|present| present.state))
    }

    fn slot(&self) -> io::Result<Slot> {
        Slot::at(&locate(self.archive, &self.path))
    }

    /// Puts the wanted file or link in its place.
    fn write(&self) -> Result<(), Hindrance> {
        let wanted = self
            .change
            .after
            .as_ref()
            .expect("the step writes something");
        let hash = wanted.hash.as_deref().unwrap_or_default();
        let content = self.archive.blobs.get(hash)?;
        let content = content.ok_or(Hindrance::NoEarlierVersion(wanted.not_kept))?;
        if wanted.kind == FileKind::Link {
            return Ok(self.slot()?.write_link(&content)?);
        }
        // A file that comes back gets its old time. One that is replaced must look newer than
        // before, or builds and sync clients would pass over it.
        let since_epoch = Duration::from_millis(wanted.modified.millis().max(0) as u64);
        let comes_back = self.is_move() || self.change.before.is_none();
        let modified = comes_back.then_some(UNIX_EPOCH + since_epoch);
        Ok(self.slot()?.write(&content, wanted.mode, modified)?)
    }
}

fn has_content(kind: Option<FileKind>) -> bool {
    matches!(kind, Some(FileKind::File | FileKind::Link))
}

fn has_content_of(now: &FileState, state: &Option<FileState>) -> bool {
    state
        .as_ref()
        .is_some_and(|state| state.has_content_of(now))
}

/// The event must not say that files are back which a loss of power would take away again.
fn sync_folders(archive: &Archive, taken: &[FileChange]) -> io::Result<()> {
    let paths = taken
        .iter()
        .flat_map(|step| [Some(step.disk_path()), step.disk_origin()]);
    let parent_of = |path: PathBuf| locate(archive, &path).parent().map(Path::to_owned);
    let folders: BTreeSet<_> = paths.flatten().filter_map(parent_of).collect();
    // Some have been removed, and some may be passed through but not opened.
    let can_be_opened = |folder: &PathBuf| folder.read_dir().is_ok();
    sync_many(
        &folders
            .into_iter()
            .filter(can_be_opened)
            .collect::<Vec<_>>(),
    )
}
