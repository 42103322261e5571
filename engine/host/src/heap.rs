//! Gives memory that the engine has freed back to the system.
//!
//! glibc has many heaps, and threads take turns with them. Left alone, it lets each stay as large as
//! the largest job that ever ran there. With any other C library, this does nothing.

/// Call it after a job that has used much memory, and now and then.
#[allow(unsafe_code)]
pub fn give_back() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        /// How much free memory a heap may keep at its end.
        const MOST_SPARE_BYTES: i32 = 256 << 10;
        /// Below this size, memory comes from a heap. A batch of cards then needs no mapping of its own.
        const LARGEST_ON_A_HEAP: i32 = 16 << 20;

        // SAFETY: these take no pointers, and do their own locking. If one fails, the heaps only
        // stay larger.
        unsafe {
            libc::mallopt(libc::M_TRIM_THRESHOLD, MOST_SPARE_BYTES);
            libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_ON_A_HEAP);
            // The limit above covers only the end of a heap, and this the gaps within it.
            libc::malloc_trim(0);
        }
    }
}
