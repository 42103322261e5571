//! The process table, from `ps`: for macOS and other systems without /proc.

use std::collections::HashSet;
use std::process::{Command, Stdio};

use super::{Process, pid};

/// There is no subreaper here: a descendant that leaves the group and outlives its parent is not found.
pub fn adopt_orphans() {}

/// The lines that `ps` prints, and its own id.
fn ps(arguments: &[&str]) -> (Vec<String>, u32) {
    let Ok(child) = Command::new("/bin/ps")
        .args(arguments)
        .stdout(Stdio::piped())
        .spawn()
    else {
        return (Vec::new(), 0);
    };
    let (id, output) = (
        child.id(),
        child
            .wait_with_output()
            .map(|output| output.stdout)
            .unwrap_or_default(),
    );
    (
        String::from_utf8_lossy(&output)
            .lines()
            .map(|line| line.trim().to_owned())
            .collect(),
        id,
    )
}

pub(super) fn processes() -> Vec<Process> {
    let (lines, own) = ps(&[
        "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=",
    ]);
    let live = |line: &String| {
        let [id, parent, group, state] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let id = id
            .parse()
            .ok()
            .filter(|&id| id != own && !state.starts_with('Z'))?;
        let session = rustix::process::getsid(Some(pid(id)?))
            .ok()?
            .as_raw_nonzero()
            .get() as u32;
        Some(Process {
            id,
            parent: parent.parse().ok()?,
            group: group.parse().ok()?,
            session,
        })
    };
    lines.iter().filter_map(live).collect()
}

pub fn start_time(id: u32) -> Option<String> {
    ps(&["-o", "lstart=", "-p", &id.to_string()]).0.pop()
}

pub fn with_variable(assignment: &str) -> HashSet<u32> {
    let lines = ps(&["-A", "-E", "-ww", "-o", "pid=", "-o", "command="]).0;
    let marked = lines
        .iter()
        .filter(|line| format!("{line} ").contains(&format!(" {assignment} ")));
    marked
        .filter_map(|line| line.split(' ').next()?.parse().ok())
        .collect()
}
