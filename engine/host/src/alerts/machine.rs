//! Causes for alerts outside the board: the settings and the disk.

use std::path::Path;

use relevo_core::internal::Condition;
use relevo_core::{Code, Reason, Span, Time};
use relevo_definitions::workspace::Workspace;

use super::Finding;

const DISK: &str = "disk";
const SETTINGS: &str = "settings";
const CRASHES: &str = "crashes";
pub const KINDS: &[&str] = &[SETTINGS, DISK, CRASHES];
const CRASHES_TO_ALERT: usize = 3;
const CRASHES_WITHIN: Span = Span::from_secs(3600);

pub fn findings(workspace: &Workspace, open: &[Condition]) -> impl Iterator<Item = Finding> {
    let settings = workspace.settings.problem().map(|problem| {
        let reason = Reason::new(
            Code::SettingsBroken,
            format!("{problem}; the last good settings stay in force"),
        );
        Finding::broken(
            SETTINGS,
            reason.with_hint(
                problem
                    .hint()
                    .unwrap_or("correct the file; it is read again by itself"),
            ),
        )
    });
    // A tenth more must be free to clear it, so that a disk at the limit does not flap.
    let margin = if open.iter().any(|open| open.key == DISK) {
        1.1
    } else {
        1.0
    };
    let crashing = (recent_crashes(workspace).len() >= CRASHES_TO_ALERT).then(|| {
        let reason = Reason::new(
            Code::ServerCrashing,
            format!("the server has died {CRASHES_TO_ALERT} times or more within {CRASHES_WITHIN}"),
        );
        Finding::attention(
            CRASHES,
            reason.with_hint("read its log, and look for a lack of memory"),
        )
    });
    settings
        .into_iter()
        .chain(crashing)
        .chain(low_disk(workspace, margin).map(|reason| Finding::attention(DISK, reason)))
}

/// A service manager restarts a dead server too quickly for `health` to notice.
pub fn note_crash(workspace: &Workspace) {
    let lines: String = recent_crashes(workspace)
        .iter()
        .rev()
        .take(CRASHES_TO_ALERT)
        .rev()
        .chain([&Time::now()])
        .map(|time| format!("{time}\n"))
        .collect();
    let _ = std::fs::write(workspace.store.join(CRASHES), lines);
}

fn recent_crashes(workspace: &Workspace) -> Vec<Time> {
    let lines = std::fs::read_to_string(workspace.store.join(CRASHES)).unwrap_or_default();
    lines
        .lines()
        .filter_map(|line| line.parse().ok())
        // One that a false clock put in the future would count until then.
        .filter(|&time| time <= Time::now() && Time::now().since(time) < CRASHES_WITHIN)
        .collect()
}

pub fn low_disk(workspace: &Workspace, margin: f64) -> Option<Reason> {
    let limit = workspace.settings.current().alerts.low_disk_mib;
    let low = [&workspace.root, &workspace.store]
        .into_iter()
        .find(|path| free_mib(path).is_some_and(|free| (free as f64) < limit as f64 * margin))?;
    let message = format!(
        "less than {limit} MiB is free on the disk of {}",
        low.display()
    );
    Some(
        Reason::new(Code::LowDisk, message)
            .with_hint("free some space; on a full disk no card can start or end"),
    )
}

pub fn free_mib(path: &Path) -> Option<u64> {
    rustix::fs::statvfs(path)
        .ok()
        .map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize) >> 20)
}
