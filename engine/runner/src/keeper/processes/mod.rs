//! Ending process trees. Nothing is signalled by name or by a bare stored id: only what is seen to be the attempt's.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "posix.rs")]
mod system;

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use relevo_core::internal::awake_ms;
use rustix::process::{Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use crate::AttemptFolder;

/// Inherited by every process of an attempt, which finds those that left its group after their keeper was killed.
pub const MARKER: &str = "RELEVO_ATTEMPT_DIR";
/// Between SIGTERM and SIGKILL.
const GRACE_MS: u64 = 3000;
const PAUSE: Duration = Duration::from_millis(10);

/// A live process.
struct Process {
    id: u32,
    parent: u32,
    group: u32,
    session: u32,
}

/// Enough about a process group to know it from a later one with the same id.
#[derive(Serialize, Deserialize)]
pub struct Group {
    id: u32,
    session: u32,
    started: Option<String>,
}

impl Group {
    pub fn led_by(id: u32) -> Self {
        Self {
            id,
            session: std::process::id(),
            started: system::start_time(id),
        }
    }
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

/// Leaves the engine's session, so that its terminal's signals and prompts do not reach the work.
pub fn become_keeper() {
    let _ = rustix::process::setsid();
    system::adopt_orphans();
}

/// Collects every child that has ended. Returns the status of `wanted`, if it is among them.
pub fn reap(wanted: u32) -> Option<ExitStatus> {
    let ended = std::iter::from_fn(|| rustix::process::wait(WaitOptions::NOHANG).ok().flatten());
    ended
        .filter(|(id, _)| Some(*id) == pid(wanted))
        .last()
        .map(|(_, status)| ExitStatus::from_raw(status.as_raw()))
}

/// Ends what is left of the step that this keeper started. `meanwhile` keeps its output flowing.
pub fn end_descendants(group: u32, mut meanwhile: impl FnMut()) {
    let keeper = std::process::id();
    end(|| {
        meanwhile();
        reap(group);
        let has_children = rustix::process::wait(WaitOptions::NOHANG).is_ok();
        let has_group =
            pid(group).is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok());
        let is_ours = |process: &Process| {
            process.parent == keeper || (process.group, process.session) == (group, keeper)
        };
        (has_children || has_group).then(|| with_descendants(is_ours))
    });
    reap(group);
}

/// Ends what is left of a step whose keeper was killed.
pub fn end_orphans(folder: &AttemptFolder, group: Option<&Group>) {
    let marker = format!("{MARKER}={}", folder.path().display());
    let group = group
        .filter(|group| system::start_time(group.id).is_none_or(|now| Some(now) == group.started));
    end(|| {
        let marked = system::with_variable(&marker);
        let in_group = |process: &Process| {
            group.is_some_and(|group| (process.group, process.session) == (group.id, group.session))
        };
        Some(with_descendants(|process| {
            in_group(process) || marked.contains(&process.id)
        }))
    });
}

fn with_descendants(chosen: impl Fn(&Process) -> bool) -> HashSet<u32> {
    let all = system::processes();
    let mut ids: HashSet<_> = all
        .iter()
        .filter(|process| chosen(process))
        .map(|process| process.id)
        .collect();
    loop {
        let next: Vec<_> = all
            .iter()
            .filter(|p| ids.contains(&p.parent) && !ids.contains(&p.id))
            .map(|p| p.id)
            .collect();
        if next.is_empty() {
            ids.remove(&std::process::id());
            return ids;
        }
        ids.extend(next);
    }
}

/// Returns when none is left but those that this user may not signal, such as one started through sudo.
/// `scan` gives `None` if it is certain that none is left.
fn end(mut scan: impl FnMut() -> Option<HashSet<u32>>) {
    let (deadline, mut warned, mut was_clear) = (awake_ms() + GRACE_MS, HashSet::new(), false);
    while let Some(found) = scan() {
        let mut any = false;
        for (id, process) in found.into_iter().filter_map(|id| Some((id, pid(id)?))) {
            let sent = match () {
                () if awake_ms() >= deadline => {
                    rustix::process::kill_process(process, Signal::KILL)
                }
                () if warned.insert(id) => rustix::process::kill_process(process, Signal::TERM),
                () => rustix::process::test_kill_process(process),
            };
            any |= sent != Err(rustix::io::Errno::PERM);
        }
        // One scan can miss a process that starts another and exits, or that is in the middle of an exec.
        if was_clear && !any {
            return;
        }
        was_clear = !any;
        std::thread::sleep(PAUSE);
    }
}
