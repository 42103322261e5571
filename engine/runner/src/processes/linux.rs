//! The process table on Linux.
//!
//! Any read can fail, because a process has just ended or is another user's. Such a process is left
//! out, since it cannot be ended anyway.
//!
//! A process whose main thread has exited shows as a zombie without an environment, although its
//! other threads run on. It counts as alive here, which is why Linux does not use `sysinfo`.

use std::collections::HashSet;
use std::ffi::OsStr;

use procfs::FromRead;
use procfs::process::{self, Stat};

use super::entry::Process;

/// Every live process.
pub fn processes() -> Vec<Process> {
    let mut live = Vec::new();
    for process in all() {
        let Ok(stat) = process.stat() else { continue };
        if stat.state == 'Z' && stat.num_threads == 1 {
            continue;
        }
        live.push(Process {
            id: stat.pid.cast_unsigned(),
            parent: Some(stat.ppid.cast_unsigned()),
            group: stat.pgrp.cast_unsigned(),
            session: stat.session.cast_unsigned(),
        });
    }
    live
}

/// Something that tells this process from a later one with its id. `None` if there is no such
/// process. It reads just one file, because every command's start waits for it.
pub fn start_time(id: u32) -> Option<String> {
    let stat = Stat::from_file(format!("/proc/{id}/stat")).ok()?;
    Some(stat.starttime.to_string())
}

/// The ids of the processes that were started with this variable.
pub fn with_variable(name: &str, value: &OsStr) -> HashSet<u32> {
    let mut ids = HashSet::new();
    for process in all() {
        if has_variable(&process, name, value) {
            ids.insert(process.pid.cast_unsigned());
        }
    }
    ids
}

fn all() -> impl Iterator<Item = process::Process> {
    process::all_processes().into_iter().flatten().flatten()
}

fn has_variable(process: &process::Process, name: &str, value: &OsStr) -> bool {
    let threads = process.tasks().into_iter().flatten().flatten();
    for thread in threads {
        let folder = format!("/proc/{}/task/{}", thread.pid, thread.tid);
        let environment =
            process::Process::new_with_root(folder.into()).and_then(|it| it.environ());
        // All threads share one environment, but a thread that has exited shows none.
        if let Ok(environment) = environment
            && !environment.is_empty()
        {
            return environment
                .get(OsStr::new(name))
                .is_some_and(|found| found == value);
        }
    }
    false
}
