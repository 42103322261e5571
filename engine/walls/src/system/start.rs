//! What each system's sandbox is asked to start.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

/// The standard streams of a confined process.
pub struct Streams {
    /// What it reads.
    pub stdin: Stdio,
    /// Where it prints.
    pub stdout: Stdio,
    /// Where it, or the sandbox around it, complains.
    pub stderr: Stdio,
}

impl Streams {
    /// For a process of which only the status matters.
    pub fn none() -> Self {
        Self {
            stdin: Stdio::null(),
            stdout: Stdio::null(),
            stderr: Stdio::null(),
        }
    }
    /// No input, and output for `wait_with_output`.
    pub fn captured() -> Self {
        Self {
            stdin: Stdio::null(),
            stdout: Stdio::piped(),
            stderr: Stdio::piped(),
        }
    }
}

pub struct Start<'a> {
    pub argv: &'a [String],
    pub dir: &'a Path,
    pub env: &'a BTreeMap<String, String>,
    pub outer_env: &'a BTreeMap<String, String>,
    #[cfg_attr(
        not(target_os = "linux"),
        expect(dead_code, reason = "it takes a mount")
    )]
    pub system_temporary: &'a Path,
}
