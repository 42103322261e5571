//! On a shared board, bringing recorded outputs and memory into this server's workspace, so that it can take over.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use relevo_core::internal::{Source, State};
use relevo_core::{Change, Error, Result, Seq, Time};
use relevo_runner::{Parcel, describe_file};

use super::Host;

const COPIED: &str = "copied";

pub fn note_copied(store: &Path, seq: Seq) -> Result<()> {
    let (file, draft) = (store.join(COPIED), store.join("copied.draft"));
    fs::write(&draft, seq.to_string())
        .and_then(|()| fs::rename(&draft, &file))
        .map_err(|error| Error::io("write", &file, error))
}

impl Host {
    fn copied(&self) -> Seq {
        fs::read_to_string(self.workspace.store.join(COPIED)).ok().and_then(|seq| seq.parse().ok()).unwrap_or(0)
    }

    pub fn copy_recorded_files(&self) -> Result<()> {
        let (from, mut latest) = (self.copied(), BTreeMap::new());
        let mut upto = from;
        self.engine.log().scan(from, |event| {
            if !matches!(event.change, Change::Started { .. } | Change::FlowNoticed { .. }) {
                latest.extend(event.change.files().map(|file| (file.path.clone(), (file.hash.clone(), event.time))));
            }
            upto = event.seq;
            ControlFlow::Continue(())
        })?;
        for (path, (hash, time)) in latest {
            let parcel = Parcel { path, hash, executable: false };
            self.copy(&parcel, time).map_err(|error| Error::io("copy", Path::new(&parcel.path), error))?;
        }
        if upto > from { note_copied(&self.workspace.store, upto) } else { Ok(()) }
    }

    /// What a leader records was written in its own folder.
    pub fn note_own_files(&self) -> Result<()> {
        let seq = self.engine.look(State::seq)?;
        if self.shared.is_some() && seq > self.copied() { note_copied(&self.workspace.store, seq) } else { Ok(()) }
    }

    /// A file that is newer than the event is someone's later work, and stays.
    fn copy(&self, parcel: &Parcel, time: Time) -> io::Result<()> {
        let (root, time) = (&self.workspace.root, SystemTime::UNIX_EPOCH + Duration::from_millis(time.millis() as u64));
        let file = root.join(&parcel.path);
        let is_wanted = parcel.stays_inside()
            && !file.metadata().and_then(|file| file.modified()).is_ok_and(|changed| changed > time)
            && describe_file(root, &parcel.path).is_none_or(|there| there.hash != parcel.hash);
        match is_wanted.then(|| self.blobs.get(&parcel.hash)).transpose()?.flatten() {
            Some(content) => parcel.unpack(root, &content).and_then(|()| File::open(file)?.set_modified(time)),
            None => Ok(()),
        }
    }
}
