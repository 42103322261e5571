//! What a person asks of a replay.

use std::path::{Path, PathBuf};
use std::process::Command;

use relevo_core::{Error, ErrorKind, Result};
use relevo_protocol::failure::Failure;
use relevo_protocol::past::Report;

/// Which attempt to run again, and what to take from today instead of from the record.
#[derive(Clone, Default)]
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
    /// Whether the card's reviewer judges the work, if it has one that is an agent.
    pub review: bool,
    /// The most dollars that an agent may spend.
    pub budget: Option<f64>,
    /// Whether to copy all of the workspace, however large it is.
    pub whole: bool,
}

impl ReplayRequest {
    /// Has `program` do the replay in the workspace at `root`, on a temporary copy.
    pub fn run_in_new_process(&self, program: &Path, root: &Path) -> Result<Report> {
        let mut command = Command::new(program);
        command
            .arg("-C")
            .arg(root)
            .args(["--json", "replay", &self.card]);
        command.args(self.attempt.map(|number| format!("--attempt={number}")));
        command.args(
            self.harness
                .iter()
                .map(|harness| format!("--harness={harness}")),
        );
        command.args(self.model.iter().map(|model| format!("--model={model}")));
        command.args(self.budget.map(|usd| format!("--budget={usd}")));
        command.args(
            self.fresh
                .iter()
                .map(|path| format!("--fresh={}", root.join(path).display())),
        );
        let switches = [
            ("--current", self.current),
            ("--review", self.review),
            ("--whole", self.whole),
        ];
        command.args(
            switches
                .iter()
                .filter(|(_, is_on)| *is_on)
                .map(|(flag, _)| flag),
        );
        command.env_remove("RELEVO_TOKEN");

        let output = command
            .output()
            .map_err(|error| Error::invalid(format!("the replay cannot be started: {error}")))?;
        if let Ok(report) = serde_json::from_slice(&output.stdout) {
            return Ok(report);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        match serde_json::from_str(said.lines().last().unwrap_or_default()) {
            Ok(Failure { error }) => Err(error),
            Err(_) => Err(Error::new(ErrorKind::Failed, said.trim())),
        }
    }
}
