//! One line of the process table, in the same terms on every system.

use rustix::process::Pid;

/// A live process, and its relations by their ids.
pub struct Process {
    pub id: u32,
    /// `None` if the system does not tell.
    pub parent: Option<u32>,
    pub group: u32,
    pub session: u32,
}

/// An id as system calls take it. `None` if no process can have it.
pub fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}
