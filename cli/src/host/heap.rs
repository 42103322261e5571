//! Giving freed memory back. glibc keeps what a burst of work needed, so an idle server would stay at its peak.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    use std::ffi::c_int;

    const M_ARENA_MAX: c_int = -8;
    const M_MXFAST: c_int = 1;

    // SAFETY: both take plain numbers, and may be called from any thread at any time.
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> c_int;
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }

    /// Call before starting threads: each would get a heap of its own, which is never wholly given back.
    pub fn share_one_heap() {
        // A busy server may ask glibc for more: see docs/performance.md.
        if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
            mallopt(M_ARENA_MAX, 1);
        }
        // Small freed blocks would be set aside, and all merged again at each large request: a fifth of a batch's time.
        mallopt(M_MXFAST, 0);
    }

    pub fn give_back() {
        malloc_trim(0);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::{give_back, share_one_heap};

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn share_one_heap() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn give_back() {}
