//! Health, and the open alerts.

use relevo_core::internal::{Command, Condition};
use relevo_core::{Change, Code, Reason, Result};
use relevo_definitions::names::unknown;
use relevo_service::alerts::{self, open_conditions};
use relevo_service::health::{Health, rounds_stopped};
use schemars::JsonSchema;
use serde::Deserialize;

use super::call::Call;
use super::operation::Nothing;
use crate::host::Role;

pub fn health(call: &Call, _: Nothing) -> Result<Health> {
    let host = &call.host;
    let fatal = match host.role {
        Role::Serve => rounds_stopped(&host.workspace, host.vitals.since_round()),
        _ => Some(
            Reason::new(Code::NoServer, "no server is running")
                .with_hint("`relevo serve`, or `relevo service install`"),
        ),
    };
    Ok(Health::of(&host.engine, look_again(call), fatal))
}

pub fn list(call: &Call, _: Nothing) -> Result<Vec<Condition>> {
    look_again(call)?;
    open_conditions(&call.host.engine)
}

/// Over the network a GET changes nothing. A server looks every second anyway; a command may have none to rely on.
fn look_again(call: &Call) -> Result<()> {
    if call.is_remote() {
        Ok(())
    } else {
        alerts::pass(&call.host.engine, &call.host.workspace)
    }
}

fn open_now(call: &Call) -> Result<Vec<Condition>> {
    // News that is waiting for its turn would be acknowledged untold.
    alerts::last_pass(&call.host.engine, &call.host.workspace)?;
    open_conditions(&call.host.engine)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acknowledgement {
    key: Option<String>,
}

/// Returns the keys that it acknowledged.
pub fn acknowledge(call: &Call, body: Acknowledgement) -> Result<Vec<String>> {
    call.require_not_agent()?;
    let open: Vec<_> = open_now(call)?.into_iter().map(|open| open.key).collect();
    let keys = match body.key {
        Some(key) if open.contains(&key) => vec![key],
        Some(key) => {
            return Err(unknown(
                "alert",
                &key,
                &open.iter().map(String::as_str).collect::<Vec<_>>(),
            ));
        }
        None => open,
    };
    for key in keys.iter().cloned() {
        call.host.engine.command(
            &call.actor,
            Command::Announce(Change::AlertAcknowledged { key }),
        )?;
    }
    open_now(call).map(|_| keys)
}
