//! redb panics on many kinds of damage. Here that becomes an error.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, ErrorKind, Result};

thread_local!(static GUARDED: Cell<bool> = const { Cell::new(false) });

/// For a panic hook: whether this panic will be reported as an error, and so need not be printed.
pub fn panic_is_expected() -> bool {
    GUARDED.get()
}

pub fn guarded<T>(call: impl FnOnce() -> Result<T, redb::Error>) -> Result<T> {
    let outer = GUARDED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(call));
    GUARDED.set(outer);
    result.map_err(|_| Error::damaged("its pages make no sense to redb"))?.map_err(classify)
}

fn classify(error: redb::Error) -> Error {
    use std::io::ErrorKind::{InvalidData, UnexpectedEof};
    match error {
        redb::Error::DatabaseAlreadyOpen => Error::new(ErrorKind::Busy, "another process holds the store"),
        redb::Error::Io(cause) if matches!(cause.kind(), InvalidData | UnexpectedEof) => Error::damaged(cause),
        redb::Error::Io(_) | redb::Error::Backend(_) | redb::Error::PreviousIo | redb::Error::DatabaseClosed => {
            Error::unavailable(format!("the store cannot be used: {error}"))
                .with_hint("check the disk's free space and permissions; nothing that was acknowledged is lost")
        }
        other => Error::damaged(other),
    }
}
