//! What the log knows of the shared memory, the definitions and the use of skills.

use std::collections::{BTreeMap, BTreeSet};

use bincode::{Decode, Encode};

use crate::model::{Change, FileRecord};

const MEMORY_FOLDER: &str = ".memory/";

/// What agents are given besides their cards.
#[derive(Default, Encode, Decode)]
pub struct Context {
    /// The last recorded hash of each file in the shared memory, by path.
    pub memory: BTreeMap<String, String>,
    /// It is `None` until an agent has run.
    pub skills_used: Option<BTreeSet<String>>,
    /// The last recorded hash of each file of definitions, by path. It is `None` until an engine
    /// has looked.
    pub definitions: Option<BTreeMap<String, String>>,
}

impl Context {
    /// Takes note of a change, if it concerns any of these.
    #[inline]
    pub fn apply(&mut self, change: &Change) {
        match change {
            Change::MemoryWritten { files, .. } => self.note_files(files),
            Change::MemoryEdited { files, removed, .. } => {
                self.note_files(files);
                for path in removed {
                    self.memory.remove(path);
                }
            }
            Change::Briefed { brief } => {
                let used = self.skills_used.get_or_insert_default();
                used.extend(brief.skills.iter().cloned());
            }
            Change::SkillLoaded { name, .. } => {
                let used = self.skills_used.get_or_insert_default();
                used.insert(name.clone());
            }
            Change::DefinitionsNoticed { files } => {
                let hashes = files
                    .iter()
                    .map(|file| (file.path.clone(), file.hash.clone()));
                self.definitions = Some(hashes.collect());
            }
            Change::DefinitionChanged { path, hash, .. } => {
                let known = self.definitions.get_or_insert_default();
                match hash {
                    Some(hash) => known.insert(path.clone(), hash.clone()),
                    None => known.remove(path),
                };
            }
            _ => {}
        }
    }

    fn note_files(&mut self, files: &[FileRecord]) {
        for file in files {
            if file.path.starts_with(MEMORY_FOLDER) {
                self.memory.insert(file.path.clone(), file.hash.clone());
            }
        }
    }
}
