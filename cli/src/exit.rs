//! The exit statuses, which scripts rely on. `relevo --help` lists them.

use std::process::ExitCode;

use relevo_core::{Error, ErrorKind};

/// The work, or the check, failed.
pub const FAILED: u8 = 1;
/// The usage or the input was bad, and nothing has changed.
pub const INVALID: u8 = 2;
/// The request was understood, and refused.
pub const REFUSED: u8 = 3;
/// `relevo claim` found no card.
pub const NOTHING_TO_CLAIM: u8 = 4;
/// The store is unavailable or damaged.
pub const STORE_FAILING: u8 = 5;
/// What Rust itself exits with after a panic.
pub const PANICKED: u8 = 101;

/// 0 if all went well, and otherwise 1.
pub fn success_if(is_fine: bool) -> ExitCode {
    if is_fine {
        ExitCode::SUCCESS
    } else {
        FAILED.into()
    }
}

/// The status of a command that ends with this error.
pub fn of_error(error: &Error) -> ExitCode {
    let status = match error.kind() {
        ErrorKind::Failed => FAILED,
        ErrorKind::Invalid | ErrorKind::NotFound => INVALID,
        ErrorKind::Refused => REFUSED,
        _ => STORE_FAILING,
    };
    status.into()
}

/// The status that a shell reports for a process which this signal has ended.
pub fn of_signal(signal: i32) -> ExitCode {
    ExitCode::from(128 + signal as u8)
}
