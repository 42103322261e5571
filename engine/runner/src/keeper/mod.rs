//! The keeper: a process between the engine and a step, so that the step outlives the engine.
//!
//! It reads one job a line on stdin, which keeps secrets off the disk, and answers each on stdout. It holds a lock on
//! the step's record for as long as it works on it, so a second keeper given the same job waits, then reads the result.

mod capture;
mod client;
mod output;
mod pool;
mod processes;
mod record;
mod supervise;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

pub use pool::{Keepers, Processes};
use relevo_core::internal::{Exit, Span, Step, StepEnd};
use relevo_harness::HarnessKind;
use serde::{Deserialize, Serialize};

use self::record::{Entry, StepRecord};
use self::supervise::Signals;
use crate::folder::FORMAT;
use crate::{AttemptFolder, LeaseFile};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub format: u32,
    pub folder: AttemptFolder,
    pub step: Step,
    pub argv: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    pub redact: Vec<String>,
    /// More values to redact follow on the keeper's stdin, as one line. That makes this job the keeper's last.
    #[serde(default)]
    pub awaits_secrets: bool,
    pub timeout: Span,
    pub silence: Option<Span>,
    pub log_limit: u64,
    /// For an agent's client: it gets the attempt's prompt on stdin, and its stdout is read as this harness's.
    #[serde(default)]
    pub harness: Option<HarnessKind>,
    #[serde(default)]
    pub lease_file: Option<PathBuf>,
}

impl Job {
    fn has_lapsed(&self) -> bool {
        self.lease_file
            .clone()
            .is_some_and(|file| LeaseFile(file).has_lapsed())
    }
}

/// The body of `relevo keeper`. It returns when its engine is gone and its job is over.
pub fn keeper_main() -> io::Result<()> {
    processes::become_keeper();
    let signals = Signals::watch()?;
    loop {
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 {
            return Ok(());
        }
        let job = serde_json::from_str::<Job>(&line).map_err(io::Error::from);
        let is_last = job.as_ref().is_ok_and(|job| job.awaits_secrets);
        let answer = job.and_then(|job| see_through(&job, &signals));
        let answer = serde_json::to_string(&answer.map_err(|error| error.to_string()))?;
        writeln!(io::stdout(), "{answer}")?;
        if is_last || signals.told_to_stop() {
            return Ok(());
        }
    }
}

fn see_through(job: &Job, signals: &Signals) -> io::Result<StepEnd> {
    if job.format != FORMAT {
        return Err(io::Error::other(
            "the relevo binary was replaced by one of another version; restart the server",
        ));
    }
    let mut record = StepRecord::lock(&job.folder.record_of(job.step))?;
    let earlier = record.last()?;
    match &earlier {
        Some(Entry::Starting) => processes::end_orphans(&job.folder, None),
        Some(Entry::Started(group)) => processes::end_orphans(&job.folder, Some(group)),
        Some(Entry::Ended(_)) | None => {}
    }
    // The work runs once. A check only looks, and what it saw before a crash may have changed, so it runs again.
    let end = match earlier.filter(|_| job.step == Step::Work) {
        Some(Entry::Ended(end)) => return Ok(end),
        Some(_) => StepEnd::silent(Exit::KeeperLost),
        None if !job.folder.may_run() || job.has_lapsed() => StepEnd::silent(Exit::Stopped),
        None => supervise::run(job, &mut record, signals)?,
    };
    // On a full disk the engine still gets the result on stdout.
    let _ = record.append(&Entry::Ended(end.clone()));
    Ok(end)
}
