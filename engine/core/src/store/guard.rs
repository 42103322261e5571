//! redb panics on many kinds of damage. Here that becomes an error.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};

struct Guard {
    has_panicked: bool,
    /// The file at work, if it can be rebuilt.
    disposable: Option<Arc<Path>>,
}

thread_local!(static GUARD: Cell<Option<Guard>> = const { Cell::new(None) });

pub enum Panic {
    Unexpected,
    /// It is a bug, but its caller will report it and go on.
    Contained,
    /// It will be reported as an error, and so need not be printed.
    Caught,
    /// redb panicked again while unwinding. The process will abort, unless it reports this and exits first.
    Fatal(Error),
}

/// For a panic hook.
pub fn judge_panic() -> Panic {
    match GUARD.take() {
        None if crate::panics::is_contained() => Panic::Contained,
        None => Panic::Unexpected,
        Some(guard) if !guard.has_panicked => {
            GUARD.set(Some(Guard {
                has_panicked: true,
                ..guard
            }));
            Panic::Caught
        }
        Some(Guard {
            disposable: Some(file),
            ..
        }) if std::fs::remove_file(&file).is_ok() => Panic::Fatal(
            Error::new(
                ErrorKind::Damaged,
                "the snapshot was damaged, and has been removed; the log is untouched",
            )
            .with_hint(
                "the next command rebuilds it; `relevo events` shows whether this one took effect",
            ),
        ),
        Some(_) => Panic::Fatal(senseless()),
    }
}

pub fn guarded<T>(call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    guarded_cache(None, call)
}

pub fn guarded_cache<T>(
    file: Option<Arc<Path>>,
    call: impl FnOnce() -> Result<T, redb::Error>,
) -> Result<T> {
    let outer = GUARD.replace(Some(Guard {
        has_panicked: false,
        disposable: file,
    }));
    let result = catch_unwind(AssertUnwindSafe(call));
    GUARD.set(outer);
    result.map_err(|_| senseless())?.map_err(classify)
}

fn senseless() -> Error {
    Error::damaged("its pages make no sense to redb")
}

fn classify(error: redb::Error) -> Error {
    use std::io::ErrorKind::{InvalidData, UnexpectedEof};
    match error {
        redb::Error::DatabaseAlreadyOpen => {
            Error::new(ErrorKind::Busy, "another process holds the store")
        }
        redb::Error::Io(cause) if matches!(cause.kind(), InvalidData | UnexpectedEof) => {
            Error::damaged(cause)
        }
        redb::Error::Io(_)
        | redb::Error::Backend(_)
        | redb::Error::PreviousIo
        | redb::Error::DatabaseClosed => Error::unavailable(format!(
            "the store cannot be used: {error}"
        ))
        .with_hint(
            "check the disk's free space and permissions; nothing that was acknowledged is lost",
        ),
        other => Error::damaged(other),
    }
}
