//! On a shared board, brings recorded outputs and memory into this server's workspace, so that it
//! can take over from the leader.
//!
//! The file `copied` in the store says up to which event that has been done.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Utc};
use relevo_core::internal::{Now, Source, State, replace_file};
use relevo_core::{Change, Error, Result, Seq, Time};
use relevo_runner::{Parcel, describe_file};

use crate::board::OpenBoard;
use crate::supervisor::{EVERY_SECOND, Service};

/// Records hold no permissions, so a program is known by how it begins: a script, ELF or Mach-O.
const PROGRAMS: [&[u8]; 3] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"];
const MARK: &str = "copied";
const COPY_EVERY: Duration = Duration::from_millis(250);

/// The service that keeps this workspace up to date with the shared log.
pub struct Copier(pub Arc<OpenBoard>);

/// The last recorded version of a file.
struct Version {
    hash: String,
    time: Time,
}

impl Service for Copier {
    fn name(&self) -> &'static str {
        "copier"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        if !self.0.follows {
            self.note_own_files()?;
            return Ok(EVERY_SECOND);
        }
        match self.copy_new_files()? {
            Some(failure) => Err(failure),
            None => Ok(COPY_EVERY),
        }
    }

    fn patience(&self) -> Duration {
        Duration::from_secs(1800)
    }
}

/// Notes that the files of all events up to this one are in the workspace.
pub fn note_copied(store: &Path, seq: Seq) -> Result<()> {
    let file = store.join(MARK);
    replace_file(&file, seq.to_string().as_bytes())
        .map_err(|error| Error::io("write", &file, error))
}

impl Copier {
    /// Copies the files of the events after the mark. One that cannot be written stops no other:
    /// its error is returned, and the mark stays where it is, so that it is tried again.
    pub fn copy_new_files(&self) -> Result<Option<Error>> {
        let from = self.copied();
        let mut upto = from;
        let mut latest = BTreeMap::new();
        self.0.engine.log().scan(from, |event| {
            // These two record files that were found, not written.
            if !matches!(
                event.change,
                Change::Started { .. } | Change::FlowNoticed { .. }
            ) {
                for file in event.change.files() {
                    latest.insert(
                        file.path.clone(),
                        Version {
                            hash: file.hash.clone(),
                            time: event.time,
                        },
                    );
                }
            }
            upto = event.seq;
            ControlFlow::Continue(())
        })?;
        let mut failure = None;
        for (path, version) in latest {
            failure = failure.or(self.copy(path, version)?);
        }
        if failure.is_none() && upto > from {
            note_copied(&self.0.workspace.store, upto)?;
        }
        Ok(failure)
    }

    /// What a leader records was written in its own folder, and needs no copying.
    pub fn note_own_files(&self) -> Result<()> {
        let seq = self.0.engine.look(State::seq)?;
        if seq > self.copied() {
            note_copied(&self.0.workspace.store, seq)?;
        }
        Ok(())
    }

    /// Without a mark, the whole log is looked at.
    fn copied(&self) -> Seq {
        let mark = fs::read_to_string(self.0.workspace.store.join(MARK)).unwrap_or_default();
        mark.parse().unwrap_or(0)
    }

    /// Returns why the file cannot be written, if it cannot.
    fn copy(&self, path: String, version: Version) -> Result<Option<Error>> {
        let root = &self.0.workspace.root;
        let file = root.join(&path);
        let time = SystemTime::from(DateTime::<Utc>::from(version.time));
        let present = describe_file(root, &path).map(|present| present.hash);
        let mut parcel = Parcel {
            path,
            hash: version.hash,
            executable: false,
        };
        // A file that is newer than the event is someone's later work, and stays.
        let is_newer = file
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|changed| changed > time);
        if !parcel.stays_inside() || is_newer || present.as_ref() == Some(&parcel.hash) {
            return Ok(None);
        }
        let Some(content) = self.0.recorded(&parcel.hash)? else {
            return Ok(None);
        };
        parcel.executable = PROGRAMS
            .iter()
            .any(|beginning| content.starts_with(beginning));
        let unrecorded = match present {
            Some(hash) if self.0.recorded(&hash)?.is_none() => Some(hash),
            _ => None,
        };
        let write = || {
            if let Some(hash) = unrecorded {
                self.set_aside(&parcel.path, &hash)?;
            }
            parcel.unpack(root, &content)?;
            File::open(&file)?.set_modified(time)
        };
        Ok(write()
            .err()
            .map(|error| Error::io("copy a card's output to", &file, error)))
    }

    /// Keeps a version that no card has seen, and that would otherwise be lost.
    fn set_aside(&self, path: &str, hash: &str) -> io::Result<()> {
        let workspace = &self.0.workspace;
        let aside = workspace
            .store
            .join("displaced")
            .join(&hash[..12])
            .join(path);
        if let Some(folder) = aside.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::copy(workspace.root.join(path), &aside)?;
        tracing::warn!(file = path, copy = %aside.display(), "a card's output replaces a version that no card has seen");
        Ok(())
    }
}
