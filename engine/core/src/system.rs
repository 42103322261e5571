//! The clocks and the boot id: the only code in this crate that differs between systems.

use std::cell::Cell;
use std::sync::OnceLock;

use crate::model::Time;

/// One reading of both clocks. The rules get time only through this.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// For events, delays and schedules.
    pub wall: Time,
    /// For leases and timeouts: milliseconds since boot, without the time spent asleep.
    pub awake: u64,
}

thread_local!(pub(crate) static SIMULATED: Cell<Option<Now>> = const { Cell::new(None) });

impl Now {
    pub fn read() -> Self {
        SIMULATED.get().unwrap_or_else(|| Self {
            wall: Time::now(),
            awake: awake_ms(),
        })
    }

    /// From now on, this is the time for this thread.
    pub fn simulate(self) {
        SIMULATED.set(Some(self));
    }
}

#[cfg(not(target_os = "macos"))]
pub fn awake_ms() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// On macOS the monotonic clock runs during sleep; this one does not.
#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
pub fn awake_ms() -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the call to write.
    unsafe { libc::clock_gettime(libc::CLOCK_UPTIME_RAW, &mut time) };
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Differs after each reboot, when awake times and process ids lose their meaning.
pub fn boot_id() -> &'static str {
    static ID: OnceLock<String> = OnceLock::new();
    ID.get_or_init(|| {
        let bytes = if cfg!(target_os = "macos") {
            std::process::Command::new("/usr/sbin/sysctl")
                .args(["-n", "kern.bootsessionuuid"])
                .output()
                .map(|o| o.stdout)
        } else {
            std::fs::read("/proc/sys/kernel/random/boot_id")
        };
        String::from_utf8_lossy(&bytes.unwrap_or_default())
            .trim()
            .to_owned()
    })
}
