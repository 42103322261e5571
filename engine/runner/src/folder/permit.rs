//! The permit: an empty file that must exist for an attempt to run.
//!
//! Its keeper looks at it at every tick. Removing it stops the attempt, and touching it is a sign
//! of life. Both work on a full disk, and neither needs to know which process the keeper is.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, statat};

use super::layout::AttemptFolder;

const PERMIT: &str = "permit";

impl AttemptFolder {
    fn permit_file(&self) -> PathBuf {
        self.path().join(PERMIT)
    }

    pub(super) fn grant_permit(&self) -> io::Result<()> {
        File::create(self.permit_file())?;
        Ok(())
    }

    /// Whether the attempt has begun and has not been stopped.
    pub fn may_run(&self) -> bool {
        self.permit_file().exists()
    }

    /// Has its keeper end every process of the attempt.
    pub fn stop(&self) {
        // There is no permit if the attempt is stopped already, or never ran on this machine.
        let _ = fs::remove_file(self.permit_file());
    }

    /// Tells its keeper that the attempt is not silent.
    pub fn sign_of_life(&self) {
        // Without a permit there is no keeper to tell.
        if let Ok(permit) = File::options().write(true).open(self.permit_file()) {
            // At worst the attempt counts as silent, which its reason will say.
            let _ = permit.set_modified(SystemTime::now());
        }
    }

    /// When the attempt last gave a sign of life, or `None` once it must stop.
    pub fn last_sign_of_life(&self) -> Option<SystemTime> {
        // Through the handle, so that renaming the workspace does not stop the attempt.
        let permit = statat(self.handle()?, PERMIT, AtFlags::empty()).ok()?;
        let since_epoch = Duration::new(permit.st_mtime.max(0) as u64, permit.st_mtime_nsec as u32);
        Some(SystemTime::UNIX_EPOCH + since_epoch)
    }
}
