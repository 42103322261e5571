//! Noticing Ctrl-C and SIGTERM.

use crossbeam_channel::{Receiver, unbounded};
use relevo_core::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};

/// From now on these signals no longer end the process; each arrives here instead.
pub fn stop_requests() -> Result<Receiver<i32>> {
    let signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]);
    let mut signals = signals
        .map_err(|error| Error::unavailable(format!("cannot watch for signals: {error}")))?;
    let (sender, requests) = unbounded();
    std::thread::spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)));
    Ok(requests)
}
