//! Which panics the process can outlive.
//!
//! With one thread gone, the rest of a process would look alive and do nothing, so the binary's
//! panic hook normally ends it. A supervisor that reports a panic and tries again runs its work
//! under [`contain_panic`] instead. The writer's turns are never contained: after a panic in one,
//! nothing could use the board until the process is started again.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });

/// Runs `work`, and returns the message of its panic if it has one.
pub fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let outer = IS_CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(outer);
    outcome.map_err(|panic| {
        let written = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        written.or(literal).unwrap_or("no message").to_owned()
    })
}

/// Runs `work` as if it were outside any [`contain_panic`].
pub(crate) fn uncontained<T>(work: impl FnOnce() -> T) -> T {
    let outer = IS_CONTAINED.replace(false);
    let result = work();
    IS_CONTAINED.set(outer);
    result
}

/// Whether a panic on this thread would now be reported by its caller.
pub(crate) fn is_contained() -> bool {
    IS_CONTAINED.get()
}
