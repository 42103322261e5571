//! Short commands that the engine runs for itself, such as one that prints a secret.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

const MOST_PRINTED: u64 = 1 << 20;

/// Returns what it printed. Past the limit its whole group is killed; what it leaves in the background is not waited for.
pub fn run_briefly(command: &mut Command, limit: Duration) -> Result<String, String> {
    let spawned = command
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
    let mut child = spawned.map_err(|error| format!("cannot be started: {error}"))?;
    let (stdout, mut printed, start) = (
        child.stdout.take().expect("stdout is piped"),
        Vec::new(),
        Instant::now(),
    );
    let _ = rustix::io::ioctl_fionbio(&stdout, true);
    let mut stdout = stdout.take(MOST_PRINTED);
    loop {
        let status = child
            .try_wait()
            .map_err(|error| format!("was lost: {error}"))?;
        let _ = stdout.read_to_end(&mut printed);
        match status {
            Some(status) if status.success() => {
                return Ok(String::from_utf8_lossy(&printed).into_owned());
            }
            Some(status) => return Err(format!("ended with {status}")),
            None if start.elapsed() < limit => std::thread::sleep(Duration::from_millis(5)),
            None => {
                // The leader has not been reaped, so the id is still this group's.
                let _ = (
                    kill_process_group(Pid::from_child(&child), Signal::KILL),
                    child.wait(),
                );
                return Err(format!("did not end within {} seconds", limit.as_secs()));
            }
        }
    }
}
