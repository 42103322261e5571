//! Runs short commands for the engine itself, such as one that prints a secret.
//!
//! The command's output is read without blocking while its exit is polled. Reading to the end
//! instead would wait for anything that it leaves running in the background, such as a key agent.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::text::decode_verbatim;

const MOST_PRINTED: u64 = 1 << 20;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Returns what the command printed. Past the limit, its whole process group is killed.
///
/// The error completes a sentence that starts with the command, as in "cannot be started".
pub fn run_briefly(command: &mut Command, limit: Duration) -> Result<String, String> {
    command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0);
    let mut child = command
        .spawn()
        .map_err(|error| format!("cannot be started: {error}"))?;
    let started = Instant::now();
    let stdout = child.stdout.take().expect("stdout is piped");
    if let Err(error) = rustix::io::ioctl_fionbio(&stdout, true) {
        kill(&mut child);
        return Err(format!("cannot be read: {error}"));
    }
    let mut stdout = stdout.take(MOST_PRINTED);
    let mut printed = Vec::new();
    loop {
        let status = child
            .try_wait()
            .map_err(|error| format!("was lost: {error}"))?;
        // This fails with `WouldBlock` whenever the pipe is empty, and keeps what it has read.
        let _ = stdout.read_to_end(&mut printed);
        match status {
            Some(status) if status.success() => return Ok(decode_verbatim(&printed).into_owned()),
            Some(status) => return Err(format!("ended with {status}")),
            None if started.elapsed() < limit => std::thread::sleep(POLL_INTERVAL),
            None => {
                kill(&mut child);
                return Err(format!("did not end within {} seconds", limit.as_secs()));
            }
        }
    }
}

/// The child must not have been reaped, or its id could belong to another group by now.
fn kill(child: &mut Child) {
    // The caller is about to report a failure, and could do nothing more about these two.
    let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
    let _ = child.wait();
}
