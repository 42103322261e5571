//! Ending everything that a step started.
//!
//! A keeper leads a session, and starts each step in a new group. It finds what is left of a step
//! by that group and among its own descendants. If the keeper was killed, the next one finds them
//! by the recorded group and by a variable that they inherit. Each gets SIGTERM, and SIGKILL once
//! the grace is over.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use relevo_core::internal::awake_ms;
use rustix::io::Errno;
use rustix::process::{
    Signal, WaitOptions, kill_process, setsid, test_kill_process, test_kill_process_group, wait,
};
use serde::{Deserialize, Serialize};

use super::entry::{Process, pid};
#[cfg(target_os = "linux")]
use super::linux as table;
#[cfg(not(target_os = "linux"))]
use super::portable as table;

/// The variable that every process of an attempt inherits. It holds the attempt's folder.
pub const MARKER: &str = "RELEVO_ATTEMPT_DIR";
/// The time between SIGTERM and SIGKILL.
const GRACE_MS: u64 = 3000;
const PAUSE_BETWEEN_SCANS: Duration = Duration::from_millis(10);

/// Enough about a process group to tell it from a later one with the same id.
#[derive(Serialize, Deserialize)]
pub struct Group {
    id: u32,
    session: u32,
    started: Option<String>,
}

impl Group {
    /// The group of a process that this keeper has just started.
    pub fn led_by(id: u32) -> Self {
        Self {
            id,
            session: std::process::id(),
            started: table::start_time(id),
        }
    }

    /// Whether another process has since been given the id of its leader.
    fn is_id_reused(&self) -> bool {
        let started = table::start_time(self.id);
        started.is_some() && started != self.started
    }

    fn contains(&self, process: &Process) -> bool {
        process.group == self.id && process.session == self.session
    }
}

/// Leaves the engine's session, so that its terminal's signals and prompts do not reach the work.
pub fn become_keeper() {
    // It fails only for the leader of a group, and the engine never starts a keeper as one.
    let _ = setsid();
    // On Linux, a descendant whose parent dies then becomes the keeper's child. Where that cannot
    // be had, such a process is found only if it has stayed in the step's group.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Collects every child that has ended. Returns the status of `wanted`, if it is among them.
pub fn reap(wanted: u32) -> Option<ExitStatus> {
    let mut wanted_status = None;
    // An error means that there are no children.
    while let Ok(Some((child, status))) = wait(WaitOptions::NOHANG) {
        if Some(child) == pid(wanted) {
            wanted_status = Some(ExitStatus::from_raw(status.as_raw()));
        }
    }
    wanted_status
}

/// Sends SIGINT to an agent's client and to the processes of its group, and gives it the grace to
/// end by itself. With `is_wrapped`, the client is a grandchild of `leader`, under the sandbox's own init.
pub fn interrupt_client(leader: u32, is_wrapped: bool, mut meanwhile: impl FnMut()) {
    let all = table::processes();
    let mut wrappers = HashSet::new();
    if is_wrapped {
        wrappers.insert(leader);
        wrappers.extend(
            all.iter()
                .filter(|process| process.parent == Some(leader))
                .map(|process| process.id),
        );
    }
    let own = with_descendants(|process| process.id == leader);
    let inside = || {
        all.iter()
            .filter(|process| own.contains(&process.id) && !wrappers.contains(&process.id))
    };
    let is_client = |process: &&Process| {
        process.id == leader
            || process
                .parent
                .is_some_and(|parent| wrappers.contains(&parent))
    };
    let groups: HashSet<_> = inside()
        .filter(is_client)
        .map(|process| process.group)
        .collect();
    for process in inside()
        .filter(|process| groups.contains(&process.group))
        .filter_map(|process| pid(process.id))
    {
        // It may have ended since the scan.
        let _ = kill_process(process, Signal::INT);
    }

    let end_of_grace = awake_ms() + GRACE_MS;
    while !groups.is_empty() && reap(leader).is_none() && awake_ms() < end_of_grace {
        meanwhile();
        std::thread::sleep(PAUSE_BETWEEN_SCANS);
    }
}

/// Ends what is left of the step that this keeper started as `leader`. It calls `meanwhile` as it
/// waits, so that no process is stuck on a full pipe. `wrapper` gets no SIGTERM, since its end would
/// cut short the grace of all the others.
pub fn end_descendants(leader: u32, wrapper: Option<u32>, mut meanwhile: impl FnMut()) {
    let keeper = std::process::id();
    let group = Group {
        id: leader,
        session: keeper,
        started: None,
    };
    let mut signaller = Signaller::new();
    signaller.warned.extend(wrapper);
    loop {
        meanwhile();
        reap(leader);
        // Most steps leave nothing behind, and these two calls spare them a scan of the table.
        let has_children = wait(WaitOptions::NOHANG).is_ok();
        let has_group = pid(leader).is_some_and(|id| test_kill_process_group(id).is_ok());
        if !has_children && !has_group {
            break;
        }
        let found =
            with_descendants(|process| process.parent == Some(keeper) || group.contains(process));
        signaller.signal(found);
        if signaller.is_done() {
            break;
        }
        std::thread::sleep(PAUSE_BETWEEN_SCANS);
    }
    reap(leader);
}

/// Ends what is left of a step whose keeper was killed. `group` is the step's, if it was recorded.
pub fn end_orphans(attempt_folder: &Path, group: Option<&Group>) {
    let group = group.filter(|group| !group.is_id_reused());
    end_all_found_by(|| {
        let marked = table::with_variable(MARKER, attempt_folder.as_os_str());
        with_descendants(|process| {
            marked.contains(&process.id) || group.is_some_and(|group| group.contains(process))
        })
    });
}

/// Scans and signals until nothing is left.
pub(super) fn end_all_found_by(mut scan: impl FnMut() -> HashSet<u32>) {
    let mut signaller = Signaller::new();
    loop {
        signaller.signal(scan());
        if signaller.is_done() {
            return;
        }
        std::thread::sleep(PAUSE_BETWEEN_SCANS);
    }
}

/// The ids of the chosen processes and of all their descendants, but never of this process.
fn with_descendants(is_chosen: impl Fn(&Process) -> bool) -> HashSet<u32> {
    let all = table::processes();
    let mut ids = HashSet::new();
    loop {
        let count_before = ids.len();
        for process in &all {
            let is_descendant = process.parent.is_some_and(|parent| ids.contains(&parent));
            if is_descendant || is_chosen(process) {
                ids.insert(process.id);
            }
        }
        if ids.len() == count_before {
            break;
        }
    }
    ids.remove(&std::process::id());
    ids
}

/// Signals the processes that one scan after another finds.
struct Signaller {
    end_of_grace: u64,
    /// Those that have had their SIGTERM.
    warned: HashSet<u32>,
    /// How many scans in a row have found nothing to end.
    clear_scans: u32,
}

impl Signaller {
    fn new() -> Self {
        Self {
            end_of_grace: awake_ms() + GRACE_MS,
            warned: HashSet::new(),
            clear_scans: 0,
        }
    }

    fn signal(&mut self, found: HashSet<u32>) {
        self.clear_scans += 1;
        for id in found {
            let Some(process) = pid(id) else { continue };
            let sent = if awake_ms() >= self.end_of_grace {
                kill_process(process, Signal::KILL)
            } else if self.warned.insert(id) {
                kill_process(process, Signal::TERM)
            } else {
                test_kill_process(process)
            };
            // It is no use waiting for one that this user may not signal, as after `sudo`.
            if sent != Err(Errno::PERM) {
                self.clear_scans = 0;
            }
        }
    }

    /// One scan can miss a process that starts another and exits, or that is in the middle of an
    /// exec. So it takes two.
    fn is_done(&self) -> bool {
        self.clear_scans >= 2
    }
}
