//! A flow's `webhook`: its secret, and which deliveries start a run.

use std::collections::BTreeMap;

use relevo_core::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use super::result_paths::{as_text, part_of};

/// What a flow says of its webhook.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// The name, among the settings' secrets, of what deliveries are signed with.
    pub secret: String,
    /// The kind of event that counts, or a list of them.
    #[serde(default)]
    events: Option<Value>,
    /// By a path into the payload, the value that it must have, or a list of them.
    #[serde(default)]
    only: BTreeMap<String, Value>,
}

impl Webhook {
    pub(super) fn parse(value: Value) -> Result<Self> {
        serde_json::from_value(value).map_err(|error| {
            Error::invalid(format!("`webhook` is wrong: {error}")).with_hint(
                "write it like { secret: NAME, events: [push], only: { ref: refs/heads/main } }",
            )
        })
    }

    /// Why a delivery of this kind of event starts no run, if it does not.
    pub fn objection(&self, event: Option<&str>, payload: &Value) -> Option<String> {
        let is_wanted = match &self.events {
            Some(wanted) => event.is_some_and(|event| is_among(event, wanted)),
            // GitHub sends this to a webhook that has just been set up.
            None => event != Some("ping"),
        };
        if !is_wanted {
            return Some("its kind of event is not among the flow's `events`".to_owned());
        }
        let fits = |path: &str, wanted| {
            part_of(payload, &format!(".{path}"))
                .is_some_and(|value| is_among(&as_text(value), wanted))
        };
        let (path, _) = self
            .only
            .iter()
            .find(|(path, wanted)| !fits(path, wanted))?;
        Some(format!(
            "its `{path}` is not what the flow's `only` asks for"
        ))
    }
}

fn is_among(text: &str, wanted: &Value) -> bool {
    match wanted {
        Value::Array(choices) => choices.iter().any(|choice| as_text(choice) == text),
        one => as_text(one) == text,
    }
}
