//! Alerts: one condition for each cause that is found, cleared when it is no longer found.

mod board;
mod machine;

pub use machine::{free_mib, low_disk, note_crash};
use relevo_core::internal::{Command, Condition, Executor, Request, Severity, Source};
use relevo_core::{Actor, Change, Engine, Reason, Result, Seq, Time};
use relevo_definitions::workspace::Workspace;

use crate::agents;
use crate::notify::alert_channels;

/// Something that is wrong now. Its reason must read the same for as long as nothing changes, or it becomes an event.
#[derive(Clone)]
pub struct Finding {
    pub key: String,
    pub reason: Reason,
    pub severity: Severity,
    pub parks: Vec<Executor>,
    /// The latest event that added to it.
    pub latest: Seq,
}

impl Finding {
    pub fn attention(key: impl Into<String>, reason: Reason) -> Self {
        Self {
            key: key.into(),
            reason,
            severity: Severity::Attention,
            parks: Vec::new(),
            latest: 0,
        }
    }

    pub fn broken(key: impl Into<String>, reason: Reason) -> Self {
        Self {
            severity: Severity::Broken,
            ..Self::attention(key, reason)
        }
    }
}

/// One pass at a time: a slower one would raise again what a faster one has just cleared.
static PASSING: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// Only the conditions that hold agents back, which dispatch cannot wait a second for.
pub fn update_gates(engine: &Engine, workspace: &Workspace) -> Result<()> {
    let _passing = PASSING.lock();
    reconcile(
        engine,
        workspace,
        agents::KINDS,
        agents::findings(engine, workspace)?,
    )
}

/// Looks at the board, the settings and the disk, and reminds people of what is still open.
pub fn pass(engine: &Engine, workspace: &Workspace) -> Result<()> {
    update_gates(engine, workspace)?;
    let _passing = PASSING.lock();
    let open = open_conditions(engine)?;
    let mut findings = board::findings(engine, &workspace.settings.current(), &open)?;
    findings.extend(machine::findings(workspace, &open));
    announce(
        engine,
        differences(
            workspace,
            &open,
            &[board::KINDS, machine::KINDS].concat(),
            findings,
        ),
    )?;
    remind(engine, workspace)
}

pub fn open_conditions(engine: &Engine) -> Result<Vec<Condition>> {
    engine.look(|state| state.conditions().cloned().collect())
}

/// Makes the open conditions of these kinds match the findings. A key's kind is what stands before its first colon.
pub fn reconcile(
    engine: &Engine,
    workspace: &Workspace,
    kinds: &[&str],
    findings: Vec<Finding>,
) -> Result<()> {
    announce(
        engine,
        differences(workspace, &open_conditions(engine)?, kinds, findings),
    )
}

fn differences(
    workspace: &Workspace,
    open: &[Condition],
    kinds: &[&str],
    findings: Vec<Finding>,
) -> Vec<Change> {
    let channels = alert_channels(&workspace.settings.current());
    let is_ours = |key: &str| {
        key.split(':')
            .next()
            .is_some_and(|kind| kinds.contains(&kind))
    };
    let over = open.iter().filter(|open| {
        is_ours(&open.key) && findings.iter().all(|finding| finding.key != open.key)
    });
    // What happened in the past ends by being acknowledged, and whoever did that needs no message.
    let told = |open: &Condition| {
        if open.acknowledged && board::is_past(&open.key) {
            Vec::new()
        } else {
            channels.clone()
        }
    };
    let mut changes: Vec<_> = over
        .map(|open| Change::AlertCleared {
            key: open.key.clone(),
            channels: told(open),
        })
        .collect();
    for Finding {
        key,
        reason,
        severity,
        parks,
        latest,
    } in findings
    {
        let channels = match open.iter().find(|open| open.key == key) {
            Some(open) if open.acknowledged && board::is_past(&key) => channels.clone(),
            Some(open)
                if (&open.reason, open.severity, &open.parks) == (&reason, severity, &parks) =>
            {
                continue;
            }
            Some(open) if open.acknowledged && latest > open.seen => channels.clone(),
            Some(_) => Vec::new(),
            None => channels.clone(),
        };
        changes.push(Change::AlertRaised {
            key,
            reason,
            severity,
            parks,
            channels,
        });
    }
    changes
}

fn remind(engine: &Engine, workspace: &Workspace) -> Result<()> {
    let settings = workspace.settings.current();
    let (channels, due) = (
        alert_channels(&settings),
        Time::now() - settings.alerts.remind,
    );
    let reminders = engine.look(move |state| {
        let reminders = state
            .conditions()
            .filter(|open| !open.acknowledged && open.told <= due)
            .filter_map(|open| {
                // A channel that has not taken the last message yet needs no second.
                let is_behind = |channel: &String| {
                    state
                        .outbox()
                        .any(|(_, to, delivery)| to == channel && delivery.key == open.key)
                };
                let channels: Vec<_> = channels
                    .iter()
                    .filter(|channel| !is_behind(channel))
                    .cloned()
                    .collect();
                (!channels.is_empty()).then(|| Change::AlertReminded {
                    key: open.key.clone(),
                    reason: open.reason.clone(),
                    channels,
                })
            });
        reminders.collect()
    })?;
    announce(engine, reminders)
}

fn announce(engine: &Engine, changes: Vec<Change>) -> Result<()> {
    engine
        .submit_all(
            changes
                .into_iter()
                .map(|change| Request::new(&Actor::engine(), Command::Announce(change)))
                .collect(),
        )
        .map(drop)
}
