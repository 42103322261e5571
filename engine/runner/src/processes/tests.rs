//! Every reader of the process table that builds here must tell the same about a real process.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{WaitId, WaitIdOptions, getsid, setsid, waitid};

use super::entry::{Process, pid};
use super::portable;

const VARIABLE: &str = "RELEVO_TABLE_TEST";

struct Table {
    processes: fn() -> Vec<Process>,
    start_time: fn(u32) -> Option<String>,
    with_variable: fn(&str, &OsStr) -> HashSet<u32>,
}

impl Table {
    fn find(&self, id: u32) -> Option<Process> {
        (self.processes)()
            .into_iter()
            .find(|process| process.id == id)
    }
}

/// A shell that leads its own group, and ends when its stdin is closed.
fn start_shell(value: &OsStr) -> Child {
    let mut child = Command::new("/bin/sh")
        .args(["-c", "echo; read line"])
        .env(VARIABLE, value)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()
        .unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

fn follow_a_process_through_its_life(table: &Table) {
    // A keeper leads a session, and so does this test. In a container, the session that it
    // inherits can have no id. The call fails if the other test has made it first.
    let _ = setsid();
    let folder = tempfile::Builder::new().prefix("a b=c").tempdir().unwrap();
    let value = folder.path().as_os_str();
    let mut child = start_shell(value);
    let id = child.id();

    let process = table.find(id).unwrap();
    let session = getsid(None).unwrap().as_raw_nonzero().get().cast_unsigned();
    assert_eq!(process.parent, Some(std::process::id()));
    assert_eq!(process.group, id);
    assert_eq!(process.session, session);
    assert!((table.start_time)(id).is_some());
    // macOS hides the variables of its own shell.
    #[cfg(not(target_os = "macos"))]
    assert_eq!((table.with_variable)(VARIABLE, value), HashSet::from([id]));
    let only_its_start = folder.path().parent().unwrap().as_os_str();
    assert!((table.with_variable)(VARIABLE, only_its_start).is_empty());

    drop(child.stdin.take());
    let leave_a_zombie = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
    waitid(WaitId::Pid(pid(id).unwrap()), leave_a_zombie).unwrap();
    assert!(table.find(id).is_none());

    child.wait().unwrap();
    assert_eq!((table.start_time)(id), None);
}

#[cfg(target_os = "linux")]
#[test]
fn the_linux_table_follows_a_process() {
    use super::linux;

    follow_a_process_through_its_life(&Table {
        processes: linux::processes,
        start_time: linux::start_time,
        with_variable: linux::with_variable,
    });
}

#[test]
fn the_portable_table_follows_a_process() {
    follow_a_process_through_its_life(&Table {
        processes: portable::processes,
        start_time: portable::start_time,
        with_variable: portable::with_variable,
    });
}

#[test]
fn a_process_that_one_scan_misses_is_still_ended() {
    let mut child = start_shell(OsStr::new("missed"));
    let mut scans = 0;
    super::ending::end_all_found_by(|| {
        scans += 1;
        let is_seen = scans > 1 && child.try_wait().unwrap().is_none();
        HashSet::from_iter(is_seen.then_some(child.id()))
    });
    // Waiting closes its stdin, at which a shell that is still alive exits by itself.
    let ending = child.wait().unwrap();
    assert_eq!(
        std::os::unix::process::ExitStatusExt::signal(&ending),
        Some(15)
    );
}
