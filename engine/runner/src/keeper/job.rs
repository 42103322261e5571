//! What the engine asks of a keeper.

use std::collections::BTreeMap;
use std::path::PathBuf;

use relevo_core::internal::{Allowance, Span, Step};
use relevo_harness::HarnessKind;
use relevo_walls::{HomeFile, Site};
use serde::{Deserialize, Serialize};

use crate::folder::AttemptFolder;
use crate::lease::LeaseFile;

/// One step's process, and its limits. It holds secrets, so it must never be written to a disk.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The engine's version of this format. A keeper refuses any other than its own.
    pub format: u32,
    /// Where the log and the step's record go.
    pub folder: AttemptFolder,
    /// Which step of the attempt it is.
    pub step: Step,
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// The folder that it starts in.
    pub dir: PathBuf,
    /// Its whole environment.
    pub env: BTreeMap<String, String>,
    /// The values to mask in its output.
    pub redact: Vec<String>,
    /// Set if more values to mask follow on the keeper's stdin, as one line. That makes this job
    /// the keeper's last.
    #[serde(default)]
    pub awaits_secrets: bool,
    /// The longest that it may run.
    pub timeout: Span,
    /// The longest that it may show no sign of life.
    pub silence: Option<Span>,
    /// The most bytes that the attempt's log may hold.
    pub log_limit: u64,
    /// Set for an agent's client. It gets the attempt's prompt on stdin, and its output is read as
    /// this harness's.
    #[serde(default)]
    pub harness: Option<HarnessKind>,
    /// The [`LeaseFile`] by which it is ended, if its attempt can be given to another machine.
    #[serde(default)]
    pub lease_file: Option<PathBuf>,
    /// Set if it runs inside walls.
    #[serde(default)]
    pub walled: Option<Box<Walled>>,
}

/// What a keeper needs in order to confine a step.
#[derive(Serialize, Deserialize)]
pub struct Walled {
    /// All that decides the walls.
    pub site: Site,
    /// The client whose login it gets.
    #[serde(default)]
    pub client: Option<HarnessKind>,
    /// Files for the private home.
    pub home_files: Vec<HomeFile>,
    /// The variables of the relay. It runs outside the walls, so none of them is of the card's choosing.
    pub relay_env: BTreeMap<String, String>,
}

impl Walled {
    /// Leaves nothing writable but the private folders.
    pub(crate) fn forbid_writing(&mut self) {
        let grants = &mut self.site.confinement.grants;
        grants.retain(|grant| !matches!(grant, Allowance::Write(_)));
        grants.push(Allowance::Read(".".to_owned()));
        self.site.outputs.clear();
        self.site.worktree = None;
    }
}

impl Job {
    pub(super) fn has_lost_its_lease(&self) -> bool {
        let lease = self.lease_file.clone().map(LeaseFile);
        lease.is_some_and(|lease| lease.has_lapsed())
    }
}
