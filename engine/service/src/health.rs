//! Ok, degraded or down, with the reasons; and telling people when the server cannot.

use std::collections::BTreeMap;

use relevo_core::internal::{Severity, Source};
use relevo_core::{Code, Engine, Reason, Result, Span, Time};
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::alerts::open_conditions;
use crate::canary::store_failing;
use crate::notify::{self, Message};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Degraded,
    Down,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub status: Status,
    pub problems: Vec<Reason>,
}

impl Health {
    pub fn down(reason: Reason) -> Self {
        Self {
            status: Status::Down,
            problems: vec![reason],
        }
    }

    /// As the store's holder sees it. `looked` is how its last pass over the alerts went, and
    /// `fatal` is why it is not doing a server's work, if it is not.
    pub fn of(engine: &Engine, looked: Result<()>, fatal: Option<Reason>) -> Self {
        let (fatal, problems) = match looked.and_then(|()| problems(engine)) {
            Ok(problems) => (fatal, problems),
            Err(error) => (Some(store_failing(&error)), fatal.into_iter().collect()),
        };
        let status = if fatal.is_some() {
            Status::Down
        } else if problems.is_empty() {
            Status::Ok
        } else {
            Status::Degraded
        };
        Self {
            status,
            problems: fatal.into_iter().chain(problems).collect(),
        }
    }

    /// Tells each channel once that the server is down, again when a reminder is due, and once that it is back.
    /// While it is up it sends its own alerts. Returns why some channels were not told.
    pub fn notify(&self, workspace: &Workspace) -> Vec<String> {
        let (settings, file) = (
            workspace.settings.current(),
            workspace.root.join(OWN_FOLDER).join("told-down.json"),
        );
        let before: BTreeMap<String, Time> = std::fs::read(&file)
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default();
        let (mut told, mut failures, down) =
            (before.clone(), Vec::new(), self.status == Status::Down);
        let lines = self
            .problems
            .iter()
            .map(|problem| problem.message.as_str())
            .collect::<Vec<_>>()
            .join("\n");
        let message = match down {
            true => Message::new(
                workspace,
                "health",
                &format!("Relevo is down in {}", workspace.name()),
                &lines,
            ),
            false => Message::new(
                workspace,
                "health",
                &format!("Relevo is back in {}", workspace.name()),
                format!("The server works again.\n{lines}").trim_end(),
            ),
        };
        for (name, channel) in settings
            .channels
            .iter()
            .filter(|(_, channel)| channel.alerts)
        {
            let is_due = told.get(name).map_or(down, |time| {
                // A time in the future is a false clock's, and says nothing about when a reminder is due.
                !down || *time > Time::now() || Time::now().since(*time) >= settings.alerts.remind
            });
            match is_due.then(|| notify::send(workspace, channel, &message)) {
                Some(Ok(())) if down => _ = told.insert(name.clone(), Time::now()),
                Some(Ok(())) => _ = told.remove(name),
                Some(Err(failure)) => failures.push(format!(
                    "the channel `{name}` was not told: {}",
                    failure.cause
                )),
                None => {}
            }
        }
        if told != before
            && let Err(error) = std::fs::write(&file, serde_json::json!(told).to_string())
        {
            failures.push(format!(
                "cannot note who was told, so they will be told again: {error}"
            ));
        }
        failures.extend(
            (down && notify::alert_channels(&settings).is_empty())
                .then(|| "there is no channel to tell; add one to relevo.toml".to_owned()),
        );
        failures
    }
}

fn problems(engine: &Engine) -> Result<Vec<Reason>> {
    engine.check_writable()?;
    let open = open_conditions(engine)?
        .into_iter()
        .filter(|open| open.severity == Severity::Broken || !open.acknowledged);
    let mut problems: Vec<_> = open.map(|open| open.reason).collect();
    let stuck = engine.look(|state| {
        state
            .stuck()
            .min()
            .map(|first| (first, state.stuck().len()))
    })?;
    if let Some((first, count)) = stuck.filter(|_| {
        problems
            .iter()
            .all(|problem| problem.code != Code::DependencyFailed)
    }) {
        let reason = Reason::new(
            Code::DependencyFailed,
            format!(
                "{count} of the pending cards are stuck behind one that failed or was cancelled"
            ),
        );
        problems.push(reason.with_hint(format!("relevo why {first}")));
    }
    Ok(problems)
}

/// A server that answers but whose rounds have stopped, which `since_round` would show.
pub fn rounds_stopped(workspace: &Workspace, since_round: Span) -> Option<Reason> {
    let allowed = Span::from_millis(
        workspace
            .settings
            .current()
            .round
            .millis()
            .saturating_mul(3)
            .saturating_add(120_000),
    );
    (since_round > allowed).then(|| {
        Reason::new(
            Code::CanaryCold,
            format!("the server has finished no round for over {allowed}"),
        )
        .with_hint("restart it")
    })
}
