//! Running programs, to their end or in the background.

use std::fs;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal};

/// How a command ended, and what it printed.
#[derive(Debug)]
pub struct Ran {
    /// The exit status, or [`Ran::KILLED`].
    pub status: i32,
    /// Its stdout.
    pub out: String,
    /// Its stderr.
    pub err: String,
}

impl Ran {
    /// The status of a command that a signal ended.
    pub const KILLED: i32 = -1;

    /// Runs a command to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = match command.output() {
            Ok(output) => output,
            Err(error) => panic!("cannot run {:?}: {error}", command.get_program()),
        };
        Self {
            status: output.status.code().unwrap_or(Self::KILLED),
            out: String::from_utf8_lossy(&output.stdout).into_owned(),
            err: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

/// Runs a command, which must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> Ran {
    let ran = Ran::of(command);
    assert_eq!(ran.status, 0, "{command:?}\n{}{}", ran.out, ran.err);
    ran
}

/// A program in the background. It is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    /// Starts a command.
    pub fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    /// Starts a command, and discards what it prints.
    pub fn quiet(command: &mut Command) -> Self {
        Self::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    /// Whether it has ended by now.
    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Waits for its end. Returns its exit status, or `None` if a signal ended it.
    pub fn wait(&mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }

    /// Sends it a signal, and then does as [`Self::wait`] does.
    pub fn end_by(mut self, how: Signal) -> Option<i32> {
        signal(self.pid(), how);
        self.wait()
    }

    /// Limits the size of the files that it may write, or with `None` lifts the limit.
    ///
    /// A limit of zero makes every write fail, as a full disk does, and needs no privileges.
    #[cfg(target_os = "linux")]
    pub fn limit_file_size(&self, bytes: Option<u64>) {
        use rustix::process::{Resource, Rlimit, prlimit};
        let limit = Rlimit {
            current: bytes,
            maximum: None,
        };
        prlimit(Some(Pid::from_child(&self.0)), Resource::Fsize, limit).unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already, and a panic here would hide the test's own.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Sends a signal to a process, which must exist.
pub fn signal(pid: u32, signal: Signal) {
    let pid = Pid::from_raw(pid as i32).unwrap();
    rustix::process::kill_process(pid, signal).unwrap();
}

/// Whether a process exists and is not a zombie.
pub fn is_alive(pid: u32) -> bool {
    if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
        return stat.is_ok_and(|stat| !stat.contains(") Z "));
    }
    let listed = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]));
    let state = listed.out.trim();
    !state.is_empty() && !state.starts_with('Z')
}
