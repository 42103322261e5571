//! Noticing Ctrl-C and SIGTERM.

use crossbeam_channel::{Receiver, unbounded};
use relevo_core::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

/// From now on these signals no longer end the process. The number of each arrives here instead.
pub fn stop_requests() -> Result<Receiver<i32>> {
    let mut signals = Signals::new([SIGINT, SIGTERM])
        .map_err(|error| Error::unavailable(format!("cannot watch for signals: {error}")))?;
    let (sender, requests) = unbounded();
    std::thread::spawn(move || {
        for signal in signals.forever() {
            if sender.send(signal).is_err() {
                // The command has ended, so nobody is listening.
                return;
            }
        }
    });
    Ok(requests)
}
