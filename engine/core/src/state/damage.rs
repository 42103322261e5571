//! How the state gives up on a damaged cache.
//!
//! Any look at a card may have to read its page from the cache. If that fails, the stack unwinds to
//! the writer, which throws the cache away, rebuilds the state from the log and tries again. This
//! keeps I/O errors out of the rules.

/// What the writer catches when a row of the cache is missing or wrong.
pub struct CacheDamaged;

/// Unwinds to the writer. It does not run the panic hook, so nothing is printed.
pub fn cache_damaged() -> ! {
    std::panic::resume_unwind(Box::new(CacheDamaged))
}
