//! The rig that every test stands on.
//!
//! A [`Space`] is a workspace in a temporary folder, with an empty home beside it. Its methods run
//! the real binary there, with nothing of the tester's environment. Nothing sleeps for a fixed
//! time: a test waits with [`until`], and holds a worker back with [`GATE`].

mod output;
mod process;
mod space;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use output::{assert_has, assert_has_none, column, items, json_lines, text, words};
pub use process::{Process, Ran, is_alive, signal, succeed};
pub use space::{GATE, SYSTEM_PATH, Space};

/// Long enough for a busy machine. Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until a condition holds. `what` names it, for the failure if it never does.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(15));
    }
}

/// The full path of a file of this repository.
pub fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}
