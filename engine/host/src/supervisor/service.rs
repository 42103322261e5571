//! What a background job must offer to be supervised.

use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use relevo_core::Result;
use relevo_core::internal::Now;

/// The service whose faults have the documented alert key `dispatch`.
pub const DISPATCHER: &str = "dispatcher";
/// The service that sends alerts, and so cannot send the one about itself.
pub const NOTIFIER: &str = "notifier";

/// The usual time between two passes.
pub const EVERY_SECOND: Duration = Duration::from_secs(1);

/// A background job: a struct with its own handles and one pass.
pub trait Service: Send {
    /// What alerts call it.
    fn name(&self) -> &'static str;

    /// Does what is due, and returns how long the next pass can wait. After an error the supervisor
    /// calls it again, so a pass must be safe to repeat.
    fn run_once(&mut self, now: Now) -> Result<Duration>;

    /// How long a pass may take before it counts as hung.
    fn patience(&self) -> Duration {
        Duration::from_secs(60)
    }

    /// A message on one of these starts the next pass at once.
    fn wakers(&self) -> Vec<Receiver<()>> {
        Vec::new()
    }
}

/// The wait that keeps a pass which began at `began` to a twentieth of the time, however large the
/// board or the folder has grown. It is at least a second.
pub fn in_proportion(began: Instant) -> Duration {
    (began.elapsed() * 20).max(EVERY_SECOND)
}
