//! The process table, from /proc.

use std::collections::HashSet;
use std::fs;

use super::Process;

/// A descendant that leaves the group becomes the keeper's child when its own parent dies.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

fn ids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The fields of `stat` from the third on; the second is a name that may hold anything.
fn stat(id: u32) -> Option<Vec<String>> {
    let bytes = fs::read(format!("/proc/{id}/stat")).ok()?;
    Some(String::from_utf8_lossy(&bytes).rsplit_once(") ")?.1.split(' ').map(str::to_owned).collect())
}

pub(super) fn processes() -> Vec<Process> {
    let live = |id| {
        let fields = stat(id).filter(|fields| fields[0] != "Z")?;
        let number = |at: usize| fields.get(at)?.parse().ok();
        Some(Process { id, parent: number(1)?, group: number(2)?, session: number(3)? })
    };
    ids().filter_map(live).collect()
}

pub fn start_time(id: u32) -> Option<String> {
    stat(id)?.into_iter().nth(19)
}

pub fn with_variable(assignment: &str) -> HashSet<u32> {
    let has = |environment: Vec<u8>| environment.split(|&byte| byte == 0).any(|entry| entry == assignment.as_bytes());
    ids().filter(|id| fs::read(format!("/proc/{id}/environ")).is_ok_and(has)).collect()
}
