//! Keeps the conditions in the log in step with the findings, and repeats those that stay open.

use relevo_core::internal::{Command, Condition, Request, Source, State};
use relevo_core::{Actor, Change, Engine, Result, Time};
use relevo_definitions::settings::Settings;
use relevo_definitions::workspace::Workspace;

use super::finding::{Finding, is_past, kind_of};
use super::news::{self, Pacing, Step};
use crate::notify::alert_channels;

/// Every alert that is open now.
pub fn open_conditions(engine: &Engine) -> Result<Vec<Condition>> {
    engine.look(|state| state.conditions().cloned().collect())
}

/// Makes the open conditions of these kinds match the findings. A key's kind is what stands before
/// its first colon.
pub fn reconcile(
    engine: &Engine,
    workspace: &Workspace,
    kinds: &[&str],
    findings: Vec<Finding>,
) -> Result<()> {
    let open = open_conditions(engine)?;
    let settings = workspace.settings.current();
    let changes = differences(&settings, &open, kinds, findings, Pacing::Spaced);
    announce(engine, changes)
}

/// The changes that clear what is no longer found, and raise or update what is.
pub(super) fn differences(
    settings: &Settings,
    open: &[Condition],
    kinds: &[&str],
    findings: Vec<Finding>,
    pacing: Pacing,
) -> Vec<Change> {
    let channels = alert_channels(settings);
    let mut changes = Vec::new();
    for condition in open {
        let is_over = kinds.contains(&kind_of(&condition.key))
            && findings.iter().all(|finding| finding.key != condition.key);
        if is_over {
            changes.push(cleared(condition, &channels));
        }
    }
    for finding in findings {
        let earlier = open.iter().find(|condition| condition.key == finding.key);
        match news::step(earlier, &finding, pacing) {
            Step::Tell => changes.push(raised(finding, Some(&channels))),
            Step::Update => changes.push(raised(finding, None)),
            Step::Nothing => {}
        }
    }
    changes
}

fn cleared(condition: &Condition, channels: &[String]) -> Change {
    // Whoever has ended an alert by acknowledging it needs no message about that.
    let channels = if condition.acknowledged && is_past(&condition.key) {
        Vec::new()
    } else {
        channels.to_vec()
    };
    Change::AlertCleared {
        key: condition.key.clone(),
        channels,
    }
}

/// Without an `audience` it is a quiet update. With one it counts as told, even if that is empty.
fn raised(finding: Finding, audience: Option<&[String]>) -> Change {
    let last_card = finding.arrivals.unwrap_or_default().last_card;
    Change::AlertRaised {
        key: finding.key,
        reason: finding.reason,
        severity: finding.severity,
        parks: finding.parks,
        channels: audience.unwrap_or_default().to_vec(),
        covers: audience.is_some().then_some(last_card),
    }
}

/// Repeats each alert that nobody has acknowledged, once `alerts.remind` has passed.
pub(super) fn remind(engine: &Engine, settings: &Settings) -> Result<()> {
    let channels = alert_channels(settings);
    let told_by = Time::now() - settings.alerts.remind;
    let reminders = engine.look(move |state| {
        state
            .conditions()
            .filter(|condition| !condition.acknowledged && condition.told <= told_by)
            .filter_map(|condition| reminder(state, condition, &channels))
            .collect()
    })?;
    announce(engine, reminders)
}

fn reminder(state: &State, condition: &Condition, channels: &[String]) -> Option<Change> {
    // A channel that has yet to take the last message needs no second one.
    let mut channels = channels.to_vec();
    channels.retain(|channel| {
        !state
            .outbox()
            .any(|(_, to, delivery)| to == channel && delivery.key == condition.key)
    });
    if channels.is_empty() {
        return None;
    }
    Some(Change::AlertReminded {
        key: condition.key.clone(),
        reason: condition.reason.clone(),
        channels,
    })
}

/// Records the changes together.
pub(super) fn announce(engine: &Engine, changes: Vec<Change>) -> Result<()> {
    let requests = changes
        .into_iter()
        .map(|change| Request::new(&Actor::engine(), Command::Announce(change)))
        .collect();
    // The rules refuse no change to an alert, so the answers say nothing.
    engine.submit_all(requests)?;
    Ok(())
}
