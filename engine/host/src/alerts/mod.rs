//! Alerts: one condition for each cause that is found, cleared when it is no longer found.

mod board;
mod digest;
mod gates;
mod machine;
mod news;

pub use machine::{free_mib, low_disk, note_crash};
use relevo_core::internal::{Command, Condition, Executor, Request, Severity, Source};
use relevo_core::{Actor, Change, Engine, Reason, Result, Seq, Time};
use relevo_definitions::workspace::Workspace;

use self::news::{Pacing, Step};
use crate::notify::alert_channels;

/// Something that is wrong now. Its reason must read the same for as long as nothing changes, or it becomes an event.
#[derive(Clone)]
pub struct Finding {
    pub key: String,
    pub reason: Reason,
    pub severity: Severity,
    pub parks: Vec<Executor>,
    /// When its cards came. Without this, a new line in its message is what makes it news.
    pub arrivals: Option<Arrivals>,
}

/// The latest events that added to a finding.
#[derive(Clone, Copy, Default)]
pub struct Arrivals {
    /// That brought a cause which it did not have.
    pub last_cause: Seq,
    /// That brought a card.
    pub last_card: Seq,
}

impl Finding {
    pub fn attention(key: impl Into<String>, reason: Reason) -> Self {
        Self {
            key: key.into(),
            reason,
            severity: Severity::Attention,
            parks: Vec::new(),
            arrivals: None,
        }
    }

    /// One finding that names each of these reasons, if there are any. The first gives it its code and its hint.
    pub fn covering(
        key: impl Into<String>,
        reasons: impl IntoIterator<Item = Reason>,
    ) -> Option<Self> {
        let joined = reasons.into_iter().reduce(|mut all, next| {
            all.message.push('\n');
            all.message.push_str(&next.message);
            all
        })?;
        Some(Self::attention(key, joined))
    }

    /// A finding that cools the canary.
    pub fn broken(key: impl Into<String>, reason: Reason) -> Self {
        Self {
            severity: Severity::Broken,
            ..Self::attention(key, reason)
        }
    }
}

/// One pass at a time: a slower one would raise again what a faster one has just cleared.
static PASSING: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// The same for the gates. They have their own, so that dispatch never waits for a look at the disk.
static GATING: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// Only the conditions that hold agents back, which dispatch cannot wait a second for.
pub fn update_gates(engine: &Engine, workspace: &Workspace) -> Result<()> {
    let _gating = GATING.lock();
    reconcile(
        engine,
        workspace,
        gates::KINDS,
        gates::findings(engine, workspace)?,
    )
}

/// Looks at the board, the settings and the disk, and reminds people of what is still open.
pub fn pass(engine: &Engine, workspace: &Workspace) -> Result<()> {
    paced_pass(engine, workspace, Pacing::Spaced)
}

/// A pass that holds no news back, for when no later one could tell it.
pub fn last_pass(engine: &Engine, workspace: &Workspace) -> Result<()> {
    paced_pass(engine, workspace, Pacing::AtOnce)
}

fn paced_pass(engine: &Engine, workspace: &Workspace, pacing: Pacing) -> Result<()> {
    update_gates(engine, workspace)?;
    let _passing = PASSING.lock();
    let open = open_conditions(engine)?;
    let mut findings = board::findings(engine, &workspace.settings.current(), &open)?;
    findings.extend(machine::findings(workspace, &open));
    let kinds = [board::KINDS, machine::KINDS].concat();
    announce(
        engine,
        differences(workspace, &open, &kinds, findings, pacing),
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
        differences(
            workspace,
            &open_conditions(engine)?,
            kinds,
            findings,
            Pacing::Spaced,
        ),
    )
}

fn differences(
    workspace: &Workspace,
    open: &[Condition],
    kinds: &[&str],
    findings: Vec<Finding>,
    pacing: Pacing,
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
    for finding in findings {
        let earlier = open.iter().find(|open| open.key == finding.key);
        let is_told = match news::step(earlier, &finding, pacing) {
            Step::Tell => true,
            Step::Update => false,
            Step::Nothing => continue,
        };
        changes.push(Change::AlertRaised {
            key: finding.key,
            reason: finding.reason,
            severity: finding.severity,
            parks: finding.parks,
            channels: if is_told {
                channels.clone()
            } else {
                Vec::new()
            },
            covers: is_told.then(|| finding.arrivals.unwrap_or_default().last_card),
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
