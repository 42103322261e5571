//! Ok, degraded or down, with the reasons; and telling people when the server cannot.

use std::collections::BTreeMap;
use std::fs;

use relevo_core::internal::{Source, replace_file};
use relevo_core::{Code, Engine, Reason, Result, Severity, Span, Time};
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::alerts::open_conditions;
use crate::notify::{self, Message, alert_channels};
use crate::supervisor::store_failing;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Degraded,
    Down,
}

/// Whether all is well, and what is not.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub status: Status,
    pub problems: Vec<Reason>,
}

/// When each channel was last told that the server is down.
type Told = BTreeMap<String, Time>;

impl Health {
    /// No problem at all.
    pub fn ok() -> Self {
        Self {
            status: Status::Ok,
            problems: Vec::new(),
        }
    }

    /// No work is being done, for this reason.
    pub fn down(reason: Reason) -> Self {
        Self {
            status: Status::Down,
            problems: vec![reason],
        }
    }

    /// As the store's holder sees it. `alerts_pass` is how its last look at the alerts went, and
    /// `no_server` says why it is not doing a server's work, if it is not.
    pub fn of(engine: &Engine, alerts_pass: Result<()>, no_server: Option<Reason>) -> Self {
        let (mut health, problems) = match alerts_pass.and_then(|()| problems(engine)) {
            Ok(problems) => (no_server.map_or_else(Self::ok, Self::down), problems),
            Err(error) => (Self::down(store_failing(&error)), Vec::from_iter(no_server)),
        };
        for problem in problems {
            health.add(problem);
        }
        health
    }

    /// Adds a problem that degrades it, unless it has that already.
    pub fn add(&mut self, problem: Reason) {
        if self.status == Status::Ok {
            self.status = Status::Degraded;
        }
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    /// Tells each channel once that the server is down, again when a reminder is due, and once that
    /// it is back. While it is up, it sends its own alerts. Returns why some channels were not told.
    pub fn notify(&self, workspace: &Workspace) -> Vec<String> {
        let settings = workspace.settings.current();
        let file = workspace.root.join(OWN_FOLDER).join("told-down.json");
        // Without the note, the worst that happens is that a channel is told again.
        let told_before: Told =
            serde_json::from_slice(&fs::read(&file).unwrap_or_default()).unwrap_or_default();
        let mut told = told_before.clone();
        let mut failures = Vec::new();
        let message = self.message(workspace);
        for (name, channel) in &settings.channels {
            if !channel.alerts || !self.is_news(told.get(name), settings.alerts.remind) {
                continue;
            }
            if let Err(failure) = notify::send(workspace, channel, &message) {
                failures.push(format!(
                    "the channel `{name}` was not told: {}",
                    failure.cause
                ));
            } else if self.status == Status::Down {
                told.insert(name.clone(), Time::now());
            } else {
                told.remove(name);
            }
        }
        if told != told_before
            && let Err(error) = replace_file(&file, serde_json::json!(told).to_string().as_bytes())
        {
            failures.push(format!(
                "cannot note who was told, so they will be told again: {error}"
            ));
        }
        if self.status == Status::Down && alert_channels(&settings).is_empty() {
            failures.push("there is no channel to tell; add one to relevo.toml".to_owned());
        }
        failures
    }

    fn is_news(&self, told_down: Option<&Time>, remind: Span) -> bool {
        let is_down = self.status == Status::Down;
        let Some(&told) = told_down else {
            return is_down;
        };
        // A time in the future is a false clock's, and says nothing about when a reminder is due.
        !is_down || told > Time::now() || Time::now().since(told) >= remind
    }

    fn message(&self, workspace: &Workspace) -> Message {
        let problems: Vec<_> = self
            .problems
            .iter()
            .map(|problem| problem.message.as_str())
            .collect();
        let problems = problems.join("\n");
        if self.status == Status::Down {
            return Message::new(
                workspace,
                "health",
                &format!("Relevo is down in {}", workspace.name()),
                &problems,
            );
        }
        let text = format!("The server works again.\n{problems}");
        Message::new(
            workspace,
            "health",
            &format!("Relevo is back in {}", workspace.name()),
            text.trim_end(),
        )
    }
}

fn problems(engine: &Engine) -> Result<Vec<Reason>> {
    engine.check_writable()?;
    let mut problems = Vec::new();
    for condition in open_conditions(engine)? {
        if condition.severity == Severity::Broken || !condition.acknowledged {
            problems.push(condition.reason);
        }
    }
    // Stuck cards count even after their alert has been acknowledged.
    if problems
        .iter()
        .all(|problem| problem.code != Code::DependencyFailed)
    {
        problems.extend(engine.look(|state| {
            let first = state.stuck().min()?;
            let message = format!(
                "{} of the pending cards are stuck behind one that failed or was cancelled",
                state.stuck().len()
            );
            Some(
                Reason::new(Code::DependencyFailed, message)
                    .with_hint(format!("relevo why {first}")),
            )
        })?);
    }
    Ok(problems)
}
