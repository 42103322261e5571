//! Taking a mutex that a panic may have left.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks it even if its last holder panicked. The supervisor reports that panic and runs the pass
/// again, and nothing behind these mutexes is more than a cache or a count.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
