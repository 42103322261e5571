//! What the log knows of the shared memory and of the use of skills.

use std::collections::{BTreeMap, BTreeSet};

use bincode::{Decode, Encode};

use super::State;
use crate::model::Change;

#[derive(Default, Encode, Decode)]
pub struct Context {
    /// The hash of each file as last recorded.
    memory: BTreeMap<String, String>,
    /// `None` until an agent has run.
    skills_used: Option<BTreeSet<String>>,
}

impl Context {
    #[inline]
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::MemoryWritten { files, .. } | Change::MemoryEdited { files, .. } => {
                let inside = files
                    .iter()
                    .filter(|file| file.path.starts_with(".memory/"));
                self.memory
                    .extend(inside.map(|file| (file.path.clone(), file.hash.clone())));
                if let Change::MemoryEdited { removed, .. } = change {
                    removed
                        .iter()
                        .for_each(|path| drop(self.memory.remove(path)));
                }
            }
            Change::Briefed { brief } => self
                .skills_used
                .get_or_insert_default()
                .extend(brief.skills.iter().cloned()),
            Change::SkillLoaded { name, .. } => drop(
                self.skills_used
                    .get_or_insert_default()
                    .insert(name.clone()),
            ),
            _ => {}
        }
    }
}

impl State {
    pub fn memory(&self) -> &BTreeMap<String, String> {
        &self.root.context.memory
    }

    pub fn skills_used(&self) -> Option<&BTreeSet<String>> {
        self.root.context.skills_used.as_ref()
    }
}
