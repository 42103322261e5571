//! Telling an attempt of the files that were put back after the one before it had failed.

use std::path::{Path, PathBuf};
use std::{fs, io};

use relevo_core::internal::{Dossier, FileChange, Plan};
use relevo_core::{Change, Result};
use serde_json::json;

use crate::board::OpenBoard;

/// Past this many files, a failed version is only named by its hash.
const MOST_COPIES: usize = 100;

/// The steps that put a failed attempt's edits back. Each one's `before` is the failed version.
pub(super) struct PutBack {
    steps: Vec<FileChange>,
    /// Where the copies go. `None` if the work is done on another machine, which could not read them.
    copies: Option<PathBuf>,
}

impl PutBack {
    /// What was put back last, since the card was last done.
    pub fn before(board: &OpenBoard, card: &Dossier) -> Result<Self> {
        let since_done = card
            .changes()
            .rev()
            .take_while(|change| !matches!(change, Change::Completed { .. }));
        let mut undos = since_done.filter(|change| matches!(change, Change::Undone { .. }));
        let mut steps = match undos.next().and_then(Change::change_list) {
            Some(list) => board.engine.log().listed_changes(list)?.unwrap_or_default(),
            None => Vec::new(),
        };
        steps.retain(|step| !step.is_of_folder());
        let is_remote = card.claim().is_some_and(|claim| {
            matches!(
                claim.change,
                Change::Claimed {
                    worker: Some(_),
                    ..
                }
            )
        });
        Ok(Self {
            steps,
            copies: (!is_remote).then(|| board.folder(card.attempt()).failed_versions()),
        })
    }

    /// Lists them in the card's file, from which an agent's prompt is written too.
    pub fn name_in(&self, plan: &mut Plan) {
        if self.steps.is_empty() {
            return;
        }
        let mut entries = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let restored = step.after.clone().unwrap_or_default();
            entries.push(json!({
                "path": step.path,
                "bytes": restored.bytes,
                "hash": restored.hash,
                "failed_hash": failed_hash(step),
                "failed_copy": self.copy_of(index),
            }));
        }
        plan.card_file["changed_by_failed_attempt"] = entries.into();
        if let Some(half_edited) = plan.card_file["edited_in_place"].as_array_mut() {
            let dir = plan.fields.dir.as_deref();
            half_edited.retain(|path| {
                let path = relevo_core::internal::join_path(dir, path.as_str().unwrap_or_default());
                self.steps.iter().all(|step| step.path != path)
            });
        }
    }

    /// Call it once the attempt's folder exists.
    pub fn write_copies(&self, board: &OpenBoard) -> io::Result<()> {
        for (index, step) in self.steps.iter().enumerate() {
            if let (Some(copy), Some(hash)) = (self.copy_of(index), failed_hash(step))
                && let Some(content) = board.blobs.get(hash)?
            {
                fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
                fs::write(copy, content)?;
            }
        }
        Ok(())
    }

    fn copy_of(&self, index: usize) -> Option<PathBuf> {
        let step = &self.steps[index];
        failed_hash(step).filter(|_| index < MOST_COPIES)?;
        let name = Path::new(&step.path).file_name()?;
        Some(self.copies.as_ref()?.join(index.to_string()).join(name))
    }
}

/// `None` if the failed attempt had deleted the file.
fn failed_hash(step: &FileChange) -> Option<&str> {
    step.before.as_ref()?.hash.as_deref()
}
