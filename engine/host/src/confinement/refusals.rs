//! Telling the owner that a failed attempt had been refused something, and what would allow it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use relevo_core::internal::Plan;
use relevo_core::{Code, Reason};
use relevo_definitions::text::decode_lossy;
use relevo_runner::site_of;

/// How much of the log's end is searched.
const TAIL_BYTES: u64 = 256 << 10;

/// `denied_tools` are the entries of `tools` that the client missed, and `log` is the attempt's.
pub fn explain_refusals(
    mut reason: Reason,
    plan: &Plan,
    denied_tools: &[String],
    log: &Path,
) -> Reason {
    let mut hints = Vec::new();
    if !denied_tools.is_empty() {
        let tools = denied_tools.join(", ");
        // A reason with this code names them already, and has only a general hint.
        if reason.code == Code::ToolDenied {
            reason.hint = None;
        } else {
            reason.message = format!("the agent was refused {tools}, and {}", reason.message);
        }
        hints.push(format!(
            "to allow it, add `{tools}` to `tools` in the agent's file"
        ));
    }
    // An attempt that printed nothing has no log, and shows no refusal.
    if !plan.confinement.steps.is_empty()
        && let Ok(output) = tail_of(log)
        && let Some(refusal) = site_of(plan).refusal_in(&output)
    {
        reason.message = format!("{}, and {}", refusal.message, reason.message);
        hints.push(refusal.hint);
    }
    if hints.is_empty() {
        return reason;
    }
    hints.extend(reason.hint.take());
    reason.with_hint(hints.join("; "))
}

fn tail_of(log: &Path) -> io::Result<String> {
    let mut file = File::open(log)?;
    let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    Ok(decode_lossy(&tail))
}
