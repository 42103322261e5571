//! What an attempt's walls are made from. The walls themselves are built where its processes run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::evidence::Step;

/// The part of a plan that says what its processes may touch. Paths start from the workspace, and a
/// folder that may not exist yet ends in `/`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Confinement {
    /// The steps that run inside the walls.
    pub steps: Vec<Step>,
    /// The `relevo` program.
    pub program: PathBuf,
    /// The store, which can never be read.
    pub store: PathBuf,
    /// Other places that hold keys.
    pub private: Vec<PathBuf>,
    /// What may be read but not written, since it would give a later process more rights.
    pub protected: Vec<String>,
    /// The same for the names from which agent clients load settings in any project's folder.
    pub project_settings: Vec<String>,
    /// The scripts that checks name. They are protected unless the card is to write them.
    pub check_scripts: Vec<String>,
    /// The owner's `writes` and `reads`. A later one overrides an earlier one.
    pub grants: Vec<Allowance>,
    /// Attempts with the same name here share their package caches.
    pub cache_name: String,
    /// A replay may write nothing outside its copy of the workspace, whatever was granted.
    pub is_replay: bool,
}

/// One entry of `writes` or `reads`, with its path from the card's folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Allowance {
    /// It may be written.
    Write(String),
    /// It may be read, and not written.
    Read(String),
    /// It may not be read. People write this as `!PATH` in `reads`.
    Hide(String),
}

impl Default for Confinement {
    fn default() -> Self {
        Self {
            steps: Vec::new(),
            program: PathBuf::new(),
            store: PathBuf::from(".relevo"),
            private: Vec::new(),
            protected: Vec::new(),
            project_settings: Vec::new(),
            check_scripts: Vec::new(),
            grants: Vec::new(),
            cache_name: String::new(),
            is_replay: false,
        }
    }
}

impl Confinement {
    /// Whether this step runs inside the walls.
    pub fn holds(&self, step: Step) -> bool {
        self.steps.contains(&step)
    }
}

impl Allowance {
    /// What a card's or a profile's two fields come to. If both name a path, `writes` wins.
    pub fn all_in(writes: &[String], reads: &[String]) -> Vec<Self> {
        let mut grants = Vec::new();
        for path in reads {
            grants.push(match path.strip_prefix('!') {
                Some(hidden) => Self::Hide(hidden.to_owned()),
                None => Self::Read(path.clone()),
            });
        }
        grants.extend(writes.iter().cloned().map(Self::Write));
        grants
    }
}
