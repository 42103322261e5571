//! Which panics the process can outlive.
//!
//! With one thread gone, the rest of a process would look alive and do nothing, so the binary's
//! panic hook normally ends it. A supervisor that reports a panic and tries again runs its work
//! under [`contain_panic`] instead. The writer's turns are never contained: after a panic in one,
//! nothing could use the board until the process is started again.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });

/// Runs `work`, and returns the message of its panic if it has one.
pub fn contain_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let outer = IS_CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(outer);
    outcome.map_err(|panic| message_of(&*panic).to_owned())
}

/// `panic!` carries a `String` if it has arguments to format, and a `&str` if it has none.
fn message_of(panic: &(dyn Any + Send)) -> &str {
    if let Some(formatted) = panic.downcast_ref::<String>() {
        return formatted;
    }
    panic.downcast_ref::<&str>().unwrap_or(&"no message")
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
