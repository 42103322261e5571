//! How the state gives up on a damaged cache.
//!
//! Any look at a card may have to read its page from the cache. If that fails, the stack unwinds to
//! the writer, which throws the cache away, rebuilds the state from the log and tries again. This
//! keeps I/O errors out of the rules.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// What the writer catches when a row of the cache is missing or wrong.
pub struct CacheDamaged;

/// Unwinds to the writer. It does not run the panic hook, so nothing is printed.
pub fn cache_damaged() -> ! {
    resume_unwind(Box::new(CacheDamaged))
}

/// Turns that unwinding into a value, and lets any other panic go on.
pub fn catch_cache_damage<T>(act: impl FnOnce() -> T) -> Result<T, CacheDamaged> {
    match catch_unwind(AssertUnwindSafe(act)) {
        Ok(result) => Ok(result),
        Err(panic) if panic.is::<CacheDamaged>() => Err(CacheDamaged),
        Err(panic) => resume_unwind(panic),
    }
}
