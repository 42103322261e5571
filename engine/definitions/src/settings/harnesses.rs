//! The programs that run agents.
//!
//! The clients that Relevo knows work with no settings at all. An entry under `[harnesses]` changes
//! one of those, or defines another.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use relevo_core::{Error, Result};
use relevo_harness::{HarnessKind, Style};
use schemars::JsonSchema;
use serde::Deserialize;

use super::one_or_many::{Names, one_or_many};
use super::secret_source::SecretSource;

const PROXY_VARIABLES: [&str; 3] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

/// The harnesses that need no settings: each kind that has a default program, under its own name.
pub fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
    let kinds = HarnessKind::all().filter(|kind| kind.program().is_some());
    kinds.map(|kind| -> &str { kind.name() })
}

/// A program or an endpoint that runs agents.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Harness {
    /// Which client it is, if its name does not say.
    kind: Option<HarnessKind>,
    /// The program, with its first arguments.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub command: Vec<String>,
    /// Arguments besides those that Relevo gives it.
    pub args: Vec<String>,
    /// The endpoint, for the kind `openai`.
    pub url: Option<String>,
    /// The key for that endpoint, or for a client's own service.
    pub api_key: Option<SecretSource>,
    /// The model of an agent that names none.
    pub model: Option<String>,
    /// Its own name for each model that agents name.
    pub models: BTreeMap<String, String>,
    /// Variables for its process.
    pub env: BTreeMap<String, SecretSource>,
    /// The most attempts that it runs at once.
    pub concurrency: Option<NonZeroUsize>,
}

impl Harness {
    /// Which client it is.
    pub fn kind(&self) -> HarnessKind {
        self.kind.unwrap_or_default()
    }

    /// The client whose login and variables it needs, which for `acp` depends on its command.
    pub fn client(&self) -> HarnessKind {
        self.kind().behind(&self.command)
    }

    /// Whether the client gets this variable of the engine's even if `pass_env` does not name it.
    pub fn reads_variable(&self, name: &str) -> bool {
        let prefixes = self.client().variable_prefixes();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
            || PROXY_VARIABLES
                .iter()
                .any(|proxy| proxy.eq_ignore_ascii_case(name))
    }

    /// Fills in the kind and the command that follow from its name, and checks that it can run.
    pub(super) fn completed(mut self, name: &str) -> Result<Self> {
        if self.kind.is_none() {
            self.kind = HarnessKind::named(name).filter(|kind| kind.program().is_some());
        }
        if self.command.is_empty()
            && let Some(program) = self.kind().program()
        {
            self.command.push(program.to_owned());
        }
        let lacks = |what| Err(Error::invalid(format!("the harness `{name}` needs {what}")));
        match (self.kind().style(), &self.command[..]) {
            (Style::Script | Style::Client, []) => return lacks("a `kind` or a `command`"),
            (Style::Script, [line]) if line.contains(' ') => {
                self.command = vec!["/bin/sh".into(), "-c".into(), line.clone()];
            }
            (Style::BareModel, command) if self.url.is_none() || !command.is_empty() => {
                return lacks("a `url`, and takes no `command`");
            }
            _ => {}
        }
        Ok(self)
    }
}
