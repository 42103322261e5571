//! The signals that a keeper gets, turned into a flag and a socket that its loop can look at.

use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

/// How often a keeper looks at its limits when nothing else happens.
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 100_000_000,
};

/// What the signals so far have said.
pub struct Signals {
    /// It gets a byte whenever a child ends.
    child_ended: UnixStream,
    told_to_stop: Arc<AtomicBool>,
}

impl Signals {
    /// Installs the handlers, for the rest of the process's life.
    pub fn watch() -> io::Result<Self> {
        let (child_ended, handlers_end) = UnixStream::pair()?;
        child_ended.set_nonblocking(true)?;
        signal_hook::low_level::pipe::register(SIGCHLD, handlers_end)?;
        let told_to_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            signal_hook::flag::register(signal, told_to_stop.clone())?;
        }
        // Caught rather than fatal, so that a limit on a file's size is an error like a full disk.
        signal_hook::flag::register(SIGXFSZ, Arc::default())?;
        Ok(Self {
            child_ended,
            told_to_stop,
        })
    }

    /// Whether the keeper itself has been asked to end.
    pub fn told_to_stop(&self) -> bool {
        self.told_to_stop.load(Ordering::Relaxed)
    }

    /// Waits until a child ends, one of the sources can be read, or a tick has passed.
    pub fn wait<'a>(&'a self, sources: impl Iterator<Item = BorrowedFd<'a>>) {
        let mut watched: Vec<_> = sources
            .map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN))
            .collect();
        watched.push(PollFd::new(&self.child_ended, PollFlags::IN));
        // A signal interrupts the wait, and the caller looks at everything in any case.
        let _ = poll(&mut watched, Some(&TICK));
        // This only empties the socket, and fails if it is empty already.
        let _ = (&self.child_ended).read(&mut [0; 256]);
    }
}
