//! On a shared board, bringing recorded outputs and memory into this server's workspace, so that it can take over.

use std::collections::BTreeMap;
use std::fs;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, SystemTime};

use relevo_core::internal::{Source, State};
use relevo_core::{Change, Error, Result, Seq, Time};
use relevo_runner::{Parcel, describe_file};

use super::Host;
use super::attempt::engine_trouble;

/// Records hold no permissions, so a program is known by how it begins: a script, ELF or Mach-O.
const PROGRAMS: [&[u8]; 3] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"];
const COPIED: &str = "copied";

pub fn note_copied(store: &Path, seq: Seq) -> Result<()> {
    let (file, draft) = (store.join(COPIED), store.join("copied.draft"));
    fs::write(&draft, seq.to_string())
        .and_then(|()| fs::rename(&draft, &file))
        .map_err(|error| Error::io("write", &file, error))
}

impl Host {
    fn copied(&self) -> Seq {
        fs::read_to_string(self.workspace.store.join(COPIED))
            .ok()
            .and_then(|seq| seq.parse().ok())
            .unwrap_or(0)
    }

    pub fn copy_recorded_files(&self) -> Result<()> {
        let (from, mut latest) = (self.copied(), BTreeMap::new());
        let mut upto = from;
        self.engine.log().scan(from, |event| {
            if !matches!(
                event.change,
                Change::Started { .. } | Change::FlowNoticed { .. }
            ) {
                latest.extend(
                    event
                        .change
                        .files()
                        .map(|file| (file.path.clone(), (file.hash.clone(), event.time))),
                );
            }
            upto = event.seq;
            ControlFlow::Continue(())
        })?;
        for (path, (hash, time)) in latest {
            self.copy(
                Parcel {
                    path,
                    hash,
                    executable: false,
                },
                time,
            )?;
        }
        if upto > from {
            note_copied(&self.workspace.store, upto)
        } else {
            Ok(())
        }
    }

    /// What a leader records was written in its own folder.
    pub fn note_own_files(&self) -> Result<()> {
        let seq = self.engine.look(State::seq)?;
        if self.shared.is_some() && seq > self.copied() {
            note_copied(&self.workspace.store, seq)
        } else {
            Ok(())
        }
    }

    /// A file that is newer than the event is someone's later work, and stays.
    fn copy(&self, mut parcel: Parcel, time: Time) -> Result<()> {
        let (root, time) = (
            &self.workspace.root,
            SystemTime::UNIX_EPOCH + Duration::from_millis(time.millis() as u64),
        );
        let (file, there) = (
            root.join(&parcel.path),
            describe_file(root, &parcel.path).map(|there| there.hash),
        );
        let recorded = |hash: &str| self.blobs.get(hash).map_err(engine_trouble);
        let is_wanted = parcel.stays_inside()
            && there.as_ref() != Some(&parcel.hash)
            && !file
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|changed| changed > time);
        let Some(content) = is_wanted
            .then(|| recorded(&parcel.hash))
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        let unrecorded = match there {
            Some(hash) if recorded(&hash)?.is_none() => Some(hash),
            _ => None,
        };
        parcel.executable = PROGRAMS
            .iter()
            .any(|beginning| content.starts_with(beginning));
        let write = || {
            if let Some(hash) = unrecorded {
                let aside = self
                    .workspace
                    .store
                    .join("displaced")
                    .join(&hash[..12])
                    .join(&parcel.path);
                aside
                    .parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| fs::copy(&file, &aside))?;
                tracing::warn!(file = parcel.path, copy = %aside.display(), "a card's output replaces a version that no card has seen");
            }
            parcel
                .unpack(root, &content)
                .and_then(|()| File::open(&file)?.set_modified(time))
        };
        // One file must not keep a server from taking over. A card that needs it then says so.
        if let Err(error) = write() {
            tracing::warn!(file = parcel.path, %error, "cannot copy a card's output");
        }
        Ok(())
    }
}
