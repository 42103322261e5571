//! Trouble outside the board: broken settings, conflict copies, a server that keeps dying, and a full disk.

use std::fs;
use std::path::{Path, PathBuf};

use relevo_core::internal::Condition;
use relevo_core::{Code, Reason, Span, Time};
use relevo_definitions::workspace::Workspace;

use super::finding::Finding;
use crate::listings::first_few;

const SETTINGS: &str = "settings";
const CONFLICTS: &str = "conflicts";
const DISK: &str = "disk";
const CRASHES: &str = "crashes";
/// The kinds of alert that this module raises.
pub(super) const KINDS: &[&str] = &[SETTINGS, CONFLICTS, DISK, CRASHES];

const CRASHES_TO_ALERT: usize = 3;
const CRASHES_WITHIN: Span = Span::from_secs(3600);
/// A tenth more must be free to clear the alert, so that a disk at the limit does not flap.
const MARGIN_TO_CLEAR: f64 = 1.1;

/// What is wrong on this machine. `open` are the alerts that are open now.
pub(super) fn findings(workspace: &Workspace, open: &[Condition]) -> Vec<Finding> {
    let mut findings = Vec::new();
    findings.extend(broken_settings(workspace));
    findings.extend(Finding::covering(CONFLICTS, conflict_copies(workspace)));
    findings.extend(repeated_crashes(workspace));
    let was_low = open.iter().any(|condition| condition.key == DISK);
    let margin = if was_low { MARGIN_TO_CLEAR } else { 1.0 };
    if let Some(reason) = low_disk(workspace, margin) {
        findings.push(Finding::attention(DISK, reason));
    }
    findings
}

fn broken_settings(workspace: &Workspace) -> Option<Finding> {
    let problem = workspace.settings.problem()?;
    let message = format!("{problem}; the last good settings stay in force");
    let hint = problem
        .hint()
        .unwrap_or("correct the file; it is read again by itself");
    let reason = Reason::new(Code::SettingsBroken, message).with_hint(hint);
    Some(Finding::broken(SETTINGS, reason))
}

/// A reason for each of the first few conflict copies beside the definitions and the memory.
pub fn conflict_copies(workspace: &Workspace) -> Vec<Reason> {
    let in_words = |path| format!("{path} is a sync conflict's copy, and is not loaded");
    let lines = first_few(
        workspace
            .conflict_copies()
            .into_iter()
            .map(in_words)
            .collect(),
    );
    let hint = "take what you want from it and delete it, or give it a name of its own";
    lines
        .into_iter()
        .map(|line| Reason::new(Code::ConflictCopy, line).with_hint(hint))
        .collect()
}

fn repeated_crashes(workspace: &Workspace) -> Option<Finding> {
    if recent_crashes(workspace).len() < CRASHES_TO_ALERT {
        return None;
    }
    let message =
        format!("the server has died {CRASHES_TO_ALERT} times or more within {CRASHES_WITHIN}");
    let reason = Reason::new(Code::ServerCrashing, message)
        .with_hint("read its log, and look for a lack of memory");
    Some(Finding::attention(CRASHES, reason))
}

/// Notes that the last server died. A service manager restarts it too quickly for `health` to
/// notice.
pub fn note_crash(workspace: &Workspace) {
    let mut crashes = recent_crashes(workspace);
    crashes.drain(..crashes.len().saturating_sub(CRASHES_TO_ALERT));
    crashes.push(Time::now());
    let lines: String = crashes.iter().map(|time| format!("{time}\n")).collect();
    // This must not keep the server from starting. A full disk has an alert of its own.
    if let Err(error) = fs::write(crash_file(workspace), lines) {
        tracing::warn!(%error, "cannot note that the last server died");
    }
}

/// It has the time of a crash on each line, oldest first.
fn crash_file(workspace: &Workspace) -> PathBuf {
    workspace.store.join("crashes")
}

fn recent_crashes(workspace: &Workspace) -> Vec<Time> {
    // There is no file until the first crash, and the next crash may have cut a line short.
    let text = fs::read_to_string(crash_file(workspace)).unwrap_or_default();
    let crashes = text.lines().filter_map(|line| line.parse().ok());
    // One that a false clock put in the future would otherwise count until then.
    let now = Time::now();
    crashes
        .filter(|&time| time <= now && now.since(time) < CRASHES_WITHIN)
        .collect()
}

/// Says so if the disk of the workspace or of the store has less free than `alerts.low_disk_mib`
/// times `margin`.
pub fn low_disk(workspace: &Workspace, margin: f64) -> Option<Reason> {
    let limit = workspace.settings.current().alerts.low_disk_mib;
    let is_low =
        |path: &Path| free_mib(path).is_some_and(|free| (free as f64) < limit as f64 * margin);
    let folder = [&workspace.root, &workspace.store]
        .into_iter()
        .find(|folder| is_low(folder))?;
    let message = format!(
        "less than {limit} MiB is free on the disk of {}",
        folder.display()
    );
    let hint = "free some space; on a full disk no card can start or end";
    Some(Reason::new(Code::LowDisk, message).with_hint(hint))
}

/// The free space on the disk of this path, if the system can tell.
pub fn free_mib(path: &Path) -> Option<u64> {
    // The folder may not have been made yet, and some file systems do not answer.
    let disk = rustix::fs::statvfs(path).ok()?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize) >> 20)
}
