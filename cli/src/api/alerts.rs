//! Health, and the open alerts.

use relevo_core::internal::{Command, Condition};
use relevo_core::{Change, Code, Reason, Result};
use relevo_definitions::names::unknown;
use relevo_service::alerts::{self, open_conditions};
use relevo_service::health::{Health, rounds_stopped};
use serde::Deserialize;

use super::call::Call;
use crate::host::Role;

pub fn health(call: &Call) -> Result<Health> {
    let host = &call.host;
    let fatal = match host.role {
        Role::Serve => rounds_stopped(&host.workspace, host.vitals.since_round()),
        _ => Some(
            Reason::new(Code::NoServer, "no server is running")
                .with_hint("`relevo serve`, or `relevo service install`"),
        ),
    };
    Ok(Health::of(&host.engine, &host.workspace, fatal))
}

pub fn list(call: &Call) -> Result<Vec<Condition>> {
    alerts::pass(&call.host.engine, &call.host.workspace)?;
    open_conditions(&call.host.engine)
}

/// Returns the keys that it acknowledged.
pub fn acknowledge(call: &Call) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body {
        key: Option<String>,
    }
    call.require_not_agent()?;
    let open: Vec<_> = list(call)?.into_iter().map(|open| open.key).collect();
    let keys = match call.json::<Body>()?.key {
        Some(key) if open.contains(&key) => vec![key],
        Some(key) => return Err(unknown("alert", &key, &open.iter().map(String::as_str).collect::<Vec<_>>())),
        None => open,
    };
    for key in keys.iter().cloned() {
        call.host.engine.command(&call.actor, Command::Announce(Change::AlertAcknowledged { key }))?;
    }
    list(call).map(|_| keys)
}
