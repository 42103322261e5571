//! Gives the memory that a server has freed back to the system, where glibc manages it.
//!
//! glibc has many heaps, and threads take turns with them. Left alone, it lets each stay as large as
//! the largest job that ever ran there, such as the record of a large folder.

#![allow(unsafe_code)]

use std::time::Duration;

use relevo_core::Result;
use relevo_core::internal::Now;

use crate::supervisor::Service;

/// How much free memory a heap may keep at its end.
const MOST_SPARE_BYTES: i32 = 256 << 10;
/// Below this size, memory comes from a heap. A batch of cards then needs no mapping of its own.
const LARGEST_ON_A_HEAP: i32 = 16 << 20;
const EVERY: Duration = Duration::from_secs(2);

/// The service that does so.
pub struct HeapTrimmer;

impl Service for HeapTrimmer {
    fn name(&self) -> &'static str {
        "heap-trimmer"
    }

    fn run_once(&mut self, _now: Now) -> Result<Duration> {
        // SAFETY: these take no pointers, and do their own locking. If one fails, the heaps only
        // stay larger.
        unsafe {
            libc::mallopt(libc::M_TRIM_THRESHOLD, MOST_SPARE_BYTES);
            libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_ON_A_HEAP);
            // The limit above covers only the end of a heap, and this the gaps within it.
            libc::malloc_trim(0);
        }
        Ok(EVERY)
    }
}
