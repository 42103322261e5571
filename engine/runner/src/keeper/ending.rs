//! How a step's process ended, both for the core and for the harness that reads its output.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use relevo_core::internal::Exit;
use relevo_harness::ProcessEnd;
use signal_hook::consts::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV, SIGTERM};
use signal_hook::low_level::signal_name;

/// A shell exits with this plus the signal's number when the program that it ran was killed.
const SHELL_SIGNAL_BASE: i32 = 128;

/// One ending, in two sets of terms.
pub struct Ending {
    /// What the core judges.
    pub exit: Exit,
    /// What it says about an agent's client.
    pub process_end: ProcessEnd,
}

impl Ending {
    /// The process ended without the keeper's doing.
    pub fn of_status(status: ExitStatus) -> Self {
        if let Some(code) = status.code() {
            return Self::of_code(code);
        }
        let name = match status.signal().and_then(signal_name) {
            Some(name) => name.to_owned(),
            None => status.to_string(),
        };
        let process_end = match status.signal() {
            Some(SIGKILL | SIGTERM) => ProcessEnd::Prevented,
            _ => ProcessEnd::Faulted,
        };
        Self {
            exit: Exit::Signal(name),
            process_end,
        }
    }

    /// The same for a wrapper, which reports a signal as a shell does.
    pub fn of_wrapper(status: ExitStatus) -> Self {
        match status.code().map(|code| code - SHELL_SIGNAL_BASE) {
            Some(signal @ (SIGABRT | SIGBUS | SIGFPE | SIGILL | SIGSEGV)) => {
                Self::of_status(ExitStatus::from_raw(signal))
            }
            _ => Self::of_status(status),
        }
    }

    /// The process exited with this status.
    pub fn of_code(code: i32) -> Self {
        // Such a kill is not the command's own failure. The system may have run out of memory.
        if let signal @ (SIGKILL | SIGTERM) = code - SHELL_SIGNAL_BASE
            && let Some(name) = signal_name(signal)
        {
            return Self::prevented(Exit::Signal(format!("{name} (status {code})")));
        }
        Self {
            exit: Exit::Status(code),
            process_end: ProcessEnd::Status(code),
        }
    }

    /// The engine asked for the process to be ended, or can no longer vouch for it.
    pub fn stopped() -> Self {
        Self {
            exit: Exit::Stopped,
            process_end: ProcessEnd::Stopped,
        }
    }

    /// Something else outside the process ended it, or kept it from starting.
    pub fn prevented(exit: Exit) -> Self {
        Self {
            exit,
            process_end: ProcessEnd::Prevented,
        }
    }
}
