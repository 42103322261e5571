//! The clocks and the boot id, which each system gives in its own way.

use std::io;
use std::sync::OnceLock;

use crate::model::Time;
use crate::simulated_clock::{self, Reading};

/// One reading of both clocks. The rules get time only through this.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// For events, delays and schedules.
    pub wall: Time,
    /// For leases and timeouts: milliseconds since boot, without the time spent asleep.
    pub awake: u64,
}

impl Now {
    /// Reads the system's clocks, or the time that a simulation has set for this thread.
    pub fn read() -> Self {
        match simulated_clock::get() {
            Some(reading) => Self {
                wall: Time::from_millis(reading.wall_ms),
                awake: reading.awake_ms,
            },
            None => Self {
                wall: Time::now(),
                awake: awake_ms(),
            },
        }
    }

    /// From now on, this is the time for this thread.
    pub fn simulate(self) {
        simulated_clock::set(Reading {
            wall_ms: self.wall.millis(),
            awake_ms: self.awake,
        });
    }
}

/// Milliseconds since boot, without the time spent asleep. It is never simulated.
#[cfg(not(target_os = "macos"))]
pub fn awake_ms() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Milliseconds since boot, without the time spent asleep. It is never simulated.
#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
pub fn awake_ms() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // On macOS the monotonic clock runs during sleep, and this one does not.
    // SAFETY: `time` is a valid place for the call to write.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &mut time) };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// A text that differs after each reboot, when awake times and process ids lose their meaning.
pub fn boot_id() -> &'static str {
    static ID: OnceLock<String> = OnceLock::new();
    ID.get_or_init(|| match read_boot_id() {
        Ok(bytes) => String::from_utf8_lossy(&bytes).trim().to_owned(),
        // A sandbox may hide it. Relevo must still run there, and then cannot notice a reboot.
        Err(error) => {
            tracing::debug!(%error, "cannot read the boot id");
            String::new()
        }
    })
}

fn read_boot_id() -> io::Result<Vec<u8>> {
    if cfg!(target_os = "macos") {
        let output = std::process::Command::new("/usr/sbin/sysctl")
            .args(["-n", "kern.bootsessionuuid"])
            .output()?;
        Ok(output.stdout)
    } else {
        std::fs::read("/proc/sys/kernel/random/boot_id")
    }
}
