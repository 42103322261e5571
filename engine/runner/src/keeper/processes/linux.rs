//! The process table, from /proc.

use std::collections::HashSet;
use std::fs;

use super::Process;

/// A descendant that leaves the group becomes the keeper's child when its own parent dies.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

fn ids_in(folder: &str) -> impl Iterator<Item = u32> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The fields of `stat` from the third on; the second is a name that may hold anything.
fn stat(id: u32) -> Option<Vec<String>> {
    let bytes = fs::read(format!("/proc/{id}/stat")).ok()?;
    Some(
        String::from_utf8_lossy(&bytes)
            .rsplit_once(") ")?
            .1
            .split(' ')
            .map(str::to_owned)
            .collect(),
    )
}

pub(super) fn processes() -> Vec<Process> {
    let live = |id| {
        // A process shows as a zombie once its main thread has exited, though other threads may run on.
        let fields = stat(id).filter(|fields| {
            fields[0] != "Z" || fields.get(17).is_some_and(|threads| threads != "1")
        })?;
        let number = |at: usize| fields.get(at)?.parse().ok();
        Some(Process {
            id,
            parent: number(1)?,
            group: number(2)?,
            session: number(3)?,
        })
    };
    ids_in("/proc").filter_map(live).collect()
}

pub fn start_time(id: u32) -> Option<String> {
    stat(id)?.into_iter().nth(19)
}

pub fn with_variable(assignment: &str) -> HashSet<u32> {
    let has = |environment: Vec<u8>| {
        environment
            .split(|&byte| byte == 0)
            .any(|entry| entry == assignment.as_bytes())
    };
    ids_in("/proc")
        .filter(|&id| environment(id).is_some_and(has))
        .collect()
}

/// From any of its threads, since one that has exited has none.
fn environment(id: u32) -> Option<Vec<u8>> {
    let read = |thread| {
        fs::read(format!("/proc/{id}/task/{thread}/environ"))
            .ok()
            .filter(|bytes| !bytes.is_empty())
    };
    read(id).or_else(|| ids_in(&format!("/proc/{id}/task")).find_map(read))
}
