//! What a worker says to the server about one attempt.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use relevo_core::internal::{Attempt, BlobStore, awake_ms};
use relevo_core::{Error, ErrorKind, Result, Span};
use relevo_protocol::client::Method;
use relevo_protocol::worker::{About, LogStretch, Renewed};
use relevo_runner::{AttemptFolder, LeaseFile, Parcel};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::site::Site;

/// Between two tries of a request.
pub(super) const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_STRETCH: usize = 1 << 20;

/// Whether trying again may help. Even a server whose store is damaged may be mended or replaced.
pub(super) fn is_passing(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unavailable | ErrorKind::Busy | ErrorKind::Damaged
    )
}

/// An error that fails the attempt.
pub(super) fn failed(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Failed, cause.to_string())
}

/// One attempt's line to the server.
pub(super) struct Link<'a> {
    pub site: &'a Site,
    pub attempt: Attempt,
    pub folder: AttemptFolder,
    pub lease: Span,
}

impl Link<'_> {
    /// Sends news, waiting out a change of leader or any outage: a result is worth handing in for as
    /// long as a server may take it.
    pub fn tell(&self, route: &str, news: impl Serialize) -> Result<()> {
        self.insist(|| self.post(route, &news))
    }

    /// Returns the content's hash.
    pub fn upload(&self, content: &[u8]) -> Result<String> {
        self.insist(|| {
            self.site.client.send(
                Method::POST,
                "/v1/worker/contents",
                (),
                content.to_vec().into(),
            )
        })
    }

    /// The content of an input or of a skill's file.
    pub fn fetch(&self, file: &Parcel) -> Result<Vec<u8>> {
        // A copy that cannot be read is simply fetched again.
        if let Ok(Some(content)) = self.site.fetched.get(&file.hash) {
            return Ok(content);
        }
        let content = self.insist(|| self.site.client.content(&file.hash)).map_err(|error| match error.kind() {
            ErrorKind::NotFound => failed(format!(
                "{} cannot be sent to a worker: it is larger than `limits.file_mib`, one of over 1000, \
                or holds a secret; `--need server` keeps the card there",
                file.path
            )),
            _ => error,
        })?;
        if self.site.fetched.put(&content).map_err(failed)? != file.hash {
            return Err(failed(format!("{} arrived damaged", file.path)));
        }
        Ok(content)
    }

    /// The keeper ends the work by this file, even if the worker is frozen or dead.
    pub fn lease_file(&self) -> LeaseFile {
        LeaseFile(self.folder.path().join("lease"))
    }

    /// Renews the lease and sends the log, waiting out any outage.
    pub fn renew_for_certain(&self, last: &mut Renewed) -> Result<()> {
        self.insist(|| self.renew(last))
    }

    /// Renews the lease, and sends as much of the log as the server lacks since `last`.
    pub fn renew(&self, last: &mut Renewed) -> Result<()> {
        loop {
            let offset = last.logged;
            let stretch = self.read_log(offset);
            // Counted from before the request, so that the lease ends here sooner than at the server.
            let asked_at = awake_ms();
            let renewed: Renewed = self.post(
                "renewals",
                LogStretch {
                    offset,
                    hex: const_hex::encode(&stretch),
                },
            )?;
            // Until the attempt has begun there is no folder for it. If it fails later, the keeper
            // ends the work, which is the safe side.
            let _ = self.lease_file().extend(asked_at + self.lease.millis());
            if renewed.last_sign != last.last_sign {
                self.folder.sign_of_life();
            }
            *last = renewed;
            let has_all =
                stretch.len() < LONGEST_STRETCH && last.logged == offset + stretch.len() as u64;
            let takes_no_more = last.logged == offset;
            if has_all || takes_no_more {
                return Ok(());
            }
        }
    }

    fn read_log(&self, offset: u64) -> Vec<u8> {
        let mut stretch = vec![0; LONGEST_STRETCH];
        // There is no log until the work has begun.
        let length =
            File::open(self.folder.log()).and_then(|log| log.read_at(&mut stretch, offset));
        stretch.truncate(length.unwrap_or(0));
        stretch
    }

    fn post<T: DeserializeOwned>(&self, route: &str, news: impl Serialize) -> Result<T> {
        let about = About {
            from: self.site.sender.clone(),
            attempt: self.attempt,
            news,
        };
        self.site
            .client
            .post(&format!("/v1/worker/{route}"), json!(about))
    }

    fn insist<T>(&self, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        loop {
            match call() {
                Err(error) if is_passing(&error) && !self.site.is_leaving() => {
                    std::thread::sleep(PAUSE)
                }
                answer => return answer,
            }
        }
    }
}
