//! The process table on macOS and other systems.
//!
//! Any question can fail, because a process has just ended or is another user's. Such a process is
//! left out, since it cannot be ended anyway.
//!
//! `libproc` would do too, but it needs Apple's headers to build, and this code must be checked on
//! Linux.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};

use rustix::process::getpgid;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::entry::{Process, pid};

/// Every live process.
pub fn processes() -> Vec<Process> {
    let Some(table) = read_table(ProcessesToUpdate::All, UpdateKind::Never) else {
        return Vec::new();
    };
    table.processes().values().filter_map(if_alive).collect()
}

/// Something that tells this process from a later one with its id. `None` if there is no such
/// process. It asks about this one alone, because every command's start waits for it.
pub fn start_time(id: u32) -> Option<String> {
    let id = Pid::from_u32(id);
    let table = read_table(ProcessesToUpdate::Some(&[id]), UpdateKind::Never)?;
    Some(table.process(id)?.start_time().to_string())
}

/// The ids of the processes that were started with this variable. macOS hides the variables of its
/// own programs, such as `/bin/sh`, so those are found only by their group or their parent.
pub fn with_variable(name: &str, value: &OsStr) -> HashSet<u32> {
    let mut assignment = OsString::from(format!("{name}="));
    assignment.push(value);
    let mut ids = HashSet::new();
    let Some(table) = read_table(ProcessesToUpdate::All, UpdateKind::Always) else {
        return ids;
    };
    for (id, process) in table.processes() {
        if process.environ().contains(&assignment) {
            ids.insert(id.as_u32());
        }
    }
    ids
}

/// `None` on a system that `sysinfo` does not know.
fn read_table(which: ProcessesToUpdate, environments: UpdateKind) -> Option<System> {
    let details = ProcessRefreshKind::nothing()
        .without_tasks()
        .with_environ(environments);
    let mut table = System::new().ok()?;
    table.refresh_processes_specifics(which, true, details);
    Some(table)
}

fn if_alive(process: &sysinfo::Process) -> Option<Process> {
    if process.status() == ProcessStatus::Zombie {
        return None;
    }
    let id = process.pid().as_u32();
    let session = process.session_id()?.as_u32();
    // The kernel's own threads have neither a session nor a group.
    if session == 0 {
        return None;
    }
    // `sysinfo` does not know process groups.
    let group = getpgid(Some(pid(id)?)).ok()?;
    Some(Process {
        id,
        parent: process.parent().map(Pid::as_u32),
        group: group.as_raw_nonzero().get().cast_unsigned(),
        session,
    })
}
