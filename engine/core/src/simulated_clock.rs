//! A time that a simulation has set for its thread, in place of the system's clocks.
//!
//! It holds plain numbers, so that both `Time::now` and `Now::read` can ask it.

use std::cell::Cell;

/// What both clocks show.
#[derive(Clone, Copy)]
pub struct Reading {
    /// Milliseconds since 1970.
    pub wall_ms: i64,
    /// Milliseconds since boot, without the time spent asleep.
    pub awake_ms: u64,
}

thread_local!(static READING: Cell<Option<Reading>> = const { Cell::new(None) });

/// The time that was set for this thread. Outside a simulation there is none.
pub fn get() -> Option<Reading> {
    READING.get()
}

/// Stops this thread's clocks at `reading`, until the next call.
pub fn set(reading: Reading) {
    READING.set(Some(reading));
}
