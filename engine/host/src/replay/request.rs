//! What a person asks of a replay.

use std::path::PathBuf;

/// Which attempt to run again, and what to take from today instead of from the record.
pub struct ReplayRequest {
    /// The card's id or key.
    pub card: String,
    /// By default the last attempt that failed, or else the last.
    pub attempt: Option<u32>,
    /// Whether to use today's profile, flow and fields.
    pub current: bool,
    /// The inputs to take as they are today, in the form in which files are recorded.
    pub fresh: Vec<String>,
    /// Replaces the recorded harness.
    pub harness: Option<String>,
    /// Replaces the recorded model.
    pub model: Option<String>,
    /// A new or empty folder for the copy, which is kept. By default it is a temporary one.
    pub dir: Option<PathBuf>,
}
