//! Turning redb's panics into errors.
//!
//! redb panics on many kinds of damage, so every call into it goes through `guarded`, which catches
//! the panic. redb can also panic a second time while it unwinds, and nothing can catch that. So a
//! guard leaves a note for its thread, from which the binary's panic hook learns what to do.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use crate::error::{Error, ErrorKind, Result};
use crate::panics::is_contained;

/// The call into redb that this thread is in.
struct Guard {
    has_panicked: bool,
    /// The file that the call works on, if that is a snapshot and so can be rebuilt.
    cache_file: Option<Arc<Path>>,
}

thread_local!(static GUARD: Cell<Option<Guard>> = const { Cell::new(None) });

/// What a panic means for the process.
pub enum Panic {
    /// It is a bug, and nothing will catch it.
    Unexpected,
    /// It is a bug, but its caller will report it and go on.
    Contained,
    /// It will be reported as an error, and so need not be printed.
    Caught,
    /// redb panicked again while unwinding. The process will abort, unless it reports this error
    /// and exits first.
    Fatal(Error),
}

/// Tells a panic hook what the panic on this thread means. Call it once for each panic. If a
/// damaged snapshot is about to abort the process, this removes it.
pub fn judge_panic() -> Panic {
    let Some(mut guard) = GUARD.take() else {
        return if is_contained() {
            Panic::Contained
        } else {
            Panic::Unexpected
        };
    };
    if !guard.has_panicked {
        guard.has_panicked = true;
        GUARD.set(Some(guard));
        return Panic::Caught;
    }
    // If the snapshot cannot be removed, the damage stays, and that is what there is to report.
    if let Some(file) = guard.cache_file
        && fs::remove_file(&file).is_ok()
    {
        return Panic::Fatal(snapshot_removed());
    }
    Panic::Fatal(unreadable_pages())
}

/// Makes a call into redb about the log.
pub fn guarded<T>(call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    run_guarded(None, call)
}

/// Makes a call into redb about the snapshot in `file`.
pub fn guarded_cache<T>(
    file: Arc<Path>,
    call: impl FnOnce() -> Result<T, redb::Error>,
) -> Result<T> {
    run_guarded(Some(file), call)
}

fn run_guarded<T>(
    cache_file: Option<Arc<Path>>,
    call: impl FnOnce() -> Result<T, redb::Error>,
) -> Result<T> {
    let guard = Guard {
        has_panicked: false,
        cache_file,
    };
    let outer = GUARD.replace(Some(guard));
    let outcome = catch_unwind(AssertUnwindSafe(call));
    GUARD.set(outer);
    match outcome {
        Ok(result) => result.map_err(classify),
        // The panic's message is about redb's insides, and would not help a user.
        Err(_) => Err(unreadable_pages()),
    }
}

/// Tells trouble with the disk, which may pass, from damage to the file.
fn classify(error: redb::Error) -> Error {
    match error {
        redb::Error::DatabaseAlreadyOpen => {
            Error::new(ErrorKind::Busy, "another process holds the store")
        }
        redb::Error::Io(cause) if is_about_content(&cause) => Error::damaged(cause),
        redb::Error::Io(_)
        | redb::Error::Backend(_)
        | redb::Error::PreviousIo
        | redb::Error::DatabaseClosed => {
            let hint = "check the disk's free space and permissions; \
                        nothing that was acknowledged is lost";
            Error::unavailable(format!("the store cannot be used: {error}")).with_hint(hint)
        }
        other => Error::damaged(other),
    }
}

fn is_about_content(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof
    )
}

fn unreadable_pages() -> Error {
    Error::damaged("its pages make no sense to redb")
}

fn snapshot_removed() -> Error {
    let message = "the snapshot was damaged, and has been removed; the log is untouched";
    let hint = "the next command rebuilds it; `relevo events` shows whether this one took effect";
    Error::new(ErrorKind::Damaged, message).with_hint(hint)
}
