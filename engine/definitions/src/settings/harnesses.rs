//! The programs that run agents, and what they may cost.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use relevo_core::{Error, Result};
use relevo_harness::{HarnessKind, Style};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::Settings;
use crate::names::{as_known, unknown};
use crate::secrets::SecretSource;

/// The harnesses that need no settings: each kind that has a default program, under its own name.
fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
    let kinds = HarnessKind::all().filter(|kind| kind.program().is_some());
    kinds.map(|kind| -> &str { kind.name() })
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    kind: Option<HarnessKind>,
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub command: Vec<String>,
    pub args: Vec<String>,
    pub url: Option<String>,
    pub api_key: Option<SecretSource>,
    pub model: Option<String>,
    /// Its own name for each model that profiles name.
    pub models: BTreeMap<String, String>,
    pub env: BTreeMap<String, SecretSource>,
    pub concurrency: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub usd_per_day: Option<f64>,
    pub attempts_per_day: Option<u32>,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "this should be text, or a list of texts")]
pub(super) enum Names {
    One(String),
    Many(Vec<String>),
}

pub(super) fn one_or_many<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}

impl Harness {
    pub fn kind(&self) -> HarnessKind {
        self.kind.unwrap_or_default()
    }

    /// Whether the client gets this variable of the engine's without `pass_env` naming it.
    pub fn reads_variable(&self, name: &str) -> bool {
        let prefixes = self.kind().variable_prefixes();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
            || ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].contains(&&*name.to_uppercase())
    }
}

impl Settings {
    pub fn harness_spelled_right(&self, name: &str) -> String {
        as_known(
            name,
            self.harnesses
                .keys()
                .map(String::as_str)
                .chain(built_in_names()),
        )
        .to_owned()
    }

    /// With what is built in filled in.
    pub fn harness_named(&self, name: &str) -> Result<Harness> {
        let built_in = HarnessKind::named(name).filter(|kind| kind.program().is_some());
        let Some(mut harness) = self
            .harnesses
            .get(name)
            .cloned()
            .or_else(|| built_in.map(|_| Harness::default()))
        else {
            let known: Vec<_> = built_in_names()
                .chain(self.harnesses.keys().map(String::as_str))
                .collect();
            return Err(unknown("harness", name, &known));
        };
        harness.kind = harness.kind.or(built_in);
        let program = harness.kind().program();
        match (harness.kind().style(), &harness.command[..]) {
            (Style::Script, [line]) if line.contains(' ') => {
                harness.command = vec!["/bin/sh".into(), "-c".into(), line.clone()]
            }
            (Style::Script | Style::Client, []) if program.is_none() => {
                return Err(Error::invalid(format!(
                    "the harness `{name}` needs a `kind` or a `command`"
                )));
            }
            (Style::BareModel, command) if harness.url.is_none() || !command.is_empty() => {
                return Err(Error::invalid(format!(
                    "the harness `{name}` needs a `url`, and takes no `command`"
                )));
            }
            (_, []) => harness.command.extend(program.map(str::to_owned)),
            _ => {}
        }
        Ok(harness)
    }
}
