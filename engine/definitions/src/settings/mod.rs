//! `relevo.toml`. Every setting has a default.

mod channels;
mod harnesses;
mod live;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;

use relevo_core::internal::{Policy, glob_matcher};
use relevo_core::{Error, Result, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::names::unknown;
use crate::secrets::SecretSource;
use crate::text::place;

pub use channels::{Channel, ChannelKind};
pub use harnesses::{Budget, Harness, Price};
pub use live::{LiveSettings, SETTINGS_FILE};

const SHORTEST_ROUND: Span = Span::from_millis(100);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub concurrency: NonZeroUsize,
    pub agent_concurrency: NonZeroUsize,
    /// In fallback order.
    #[serde(deserialize_with = "harnesses::one_or_many")]
    #[schemars(with = "harnesses::Names")]
    pub harness: Vec<String>,
    pub harnesses: BTreeMap<String, Harness>,
    pub budget: Budget,
    pub prices: BTreeMap<String, Price>,
    pub pass_env: Vec<String>,
    pub round: Span,
    pub canary_url: Option<SecretSource>,
    pub channels: BTreeMap<String, Channel>,
    pub secrets: BTreeMap<String, SecretSource>,
    pub alerts: Alerts,
    pub hooks: Hooks,
    pub limits: Limits,
    pub toolboxes: Vec<String>,
    pub skills: SkillLimits,
    pub memory: MemoryLimits,
    pub mirror: bool,
    pub server: ServerSettings,
    pub retention: Retention,
    pub store: Store,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Alerts {
    pub remind: Span,
    pub unclaimed_after: Span,
    pub low_disk_mib: u64,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    pub before_attempt: Option<String>,
    pub before_close: Option<String>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub log_mib: u32,
    pub file_mib: u32,
    pub children: usize,
    pub wakes: u32,
    pub depth: usize,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Store {
    pub dir: Option<String>,
    pub url: Option<SecretSource>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            concurrency: NonZeroUsize::new(8).expect("not zero"),
            agent_concurrency: NonZeroUsize::new(4).expect("not zero"),
            harness: vec!["claude-code".to_owned()],
            harnesses: BTreeMap::new(),
            budget: Budget::default(),
            prices: BTreeMap::new(),
            pass_env: Vec::new(),
            round: Span::from_secs(60),
            canary_url: None,
            channels: BTreeMap::new(),
            secrets: BTreeMap::new(),
            alerts: Alerts::default(),
            hooks: Hooks::default(),
            limits: Limits::default(),
            toolboxes: Vec::new(),
            skills: SkillLimits::default(),
            memory: MemoryLimits::default(),
            mirror: false,
            server: ServerSettings::default(),
            retention: Retention::default(),
            store: Store::default(),
        }
    }
}

/// In characters: of the whole listing, and of one entry.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SkillLimits {
    pub budget: usize,
    pub entry: usize,
}

impl Default for SkillLimits {
    fn default() -> Self {
        Self {
            budget: 8000,
            entry: 1536,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MemoryLimits {
    pub budget: usize,
}

impl Default for MemoryLimits {
    fn default() -> Self {
        Self { budget: 12_000 }
    }
}

/// Read when a server starts.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    pub listen: Option<std::net::SocketAddr>,
    pub names: Vec<String>,
    pub tls_cert: Option<String>,
    pub tls_key: Option<String>,
    /// What a follower trusts the leader's certificate by.
    pub tls_ca: Option<String>,
}

/// How long after a card has ended.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    pub done: Span,
    /// Cancelled cards too.
    pub failed: Span,
    /// Until its note goes to the archive.
    pub notes: Span,
}

impl Default for Retention {
    fn default() -> Self {
        let days = |count: u64| Span::from_secs(count * 86_400);
        Self {
            done: days(30),
            failed: days(180),
            notes: days(30),
        }
    }
}

impl Default for Alerts {
    fn default() -> Self {
        Self {
            remind: Span::from_secs(24 * 3600),
            unclaimed_after: Span::from_secs(3600),
            low_disk_mib: 1024,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let Policy {
            max_children,
            max_wakes,
            max_depth,
        } = Policy::default();
        Self {
            log_mib: 64,
            file_mib: 16,
            children: max_children,
            wakes: max_wakes,
            depth: max_depth,
        }
    }
}

impl Settings {
    pub fn parse(text: &str) -> Result<Self> {
        let mut settings: Self = match toml::from_str(text) {
            Ok(settings) => settings,
            Err(error) => {
                let span = error.span().unwrap_or_default();
                let Some(corrected) = in_usual_case(text, span.clone(), error.message()) else {
                    return Err(explain(error.message()).at(place(
                        SETTINGS_FILE,
                        text,
                        span.start,
                    )));
                };
                return Self::parse(&corrected);
            }
        };
        settings.harness = settings
            .harness
            .iter()
            .map(|name| settings.harness_spelled_right(name))
            .collect();
        settings.check().map_err(|(near, error)| {
            error.at(place(SETTINGS_FILE, text, text.find(&near).unwrap_or(0)))
        })?;
        Ok(settings)
    }

    /// An error comes with some text that is near it in the file.
    fn check(&self) -> Result<(), (String, Error)> {
        if self.round < SHORTEST_ROUND {
            return Err((
                "round".into(),
                Error::invalid(format!("`round` must be at least {SHORTEST_ROUND}")),
            ));
        }
        if let Some(name) = self
            .toolboxes
            .iter()
            .find(|name| name.is_empty() || name.starts_with('.') || name.contains(['/', ':']))
        {
            return Err((
                "toolboxes".into(),
                Error::invalid(format!(
                    "`{name}` is not the name of a folder in toolboxes/"
                )),
            ));
        }
        if self.harness.is_empty() {
            return Err((
                "harness".into(),
                Error::invalid("`harness` must name at least one"),
            ));
        }
        for name in self.harness.iter().chain(self.harnesses.keys()) {
            self.harness_named(name)
                .map_err(|error| (name.clone(), error))?;
        }
        if self.alerts.remind < Span::from_secs(1) {
            return Err((
                "remind".into(),
                Error::invalid("`remind` must be at least 1s"),
            ));
        }
        if let Some(pattern) = self
            .pass_env
            .iter()
            .find(|pattern| glob_matcher(pattern).is_none())
        {
            return Err((
                "pass_env".into(),
                Error::invalid(format!("`{pattern}` in `pass_env` is not a name or a glob")),
            ));
        }
        let is_variable = |name: &str| {
            !name.is_empty()
                && !name.starts_with("RELEVO_")
                && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
        };
        if let Some(name) = self.secrets.keys().find(|name| !is_variable(name)) {
            let error = Error::invalid(format!("the secret `{name}` cannot be a variable's name"));
            return Err((
                name.clone(),
                error.with_hint("use letters, digits and `_`, and do not start with RELEVO_"),
            ));
        }
        self.channels.iter().try_for_each(|(name, channel)| {
            channel
                .check(name)
                .map_err(|error| (format!("channels.{name}"), error))
        })
    }

    /// The variables of this process that `pass_env` names.
    pub fn passed_variables(&self) -> Vec<(String, String)> {
        let globs: Vec<_> = self
            .pass_env
            .iter()
            .filter_map(|pattern| glob_matcher(pattern))
            .collect();
        own_variables()
            .filter(|(name, _)| globs.iter().any(|glob| glob.is_match(name)))
            .cloned()
            .collect()
    }

    /// The file's text for a scratch copy of the workspace: it tells nobody anything, and has a store of its own.
    pub fn text_for_scratch(text: &str) -> String {
        let mut table: toml::Table = text.parse().unwrap_or_default();
        table = table
            .into_iter()
            .map(|(key, value)| (key.to_lowercase(), value))
            .collect();
        table.retain(|key, _| !["canary_url", "store", "mirror"].contains(&key));
        // Their secrets must still be masked, and an agent may still name them.
        let channels = table
            .get_mut("channels")
            .and_then(toml::Value::as_table_mut)
            .into_iter()
            .flatten();
        channels
            .filter_map(|(_, channel)| channel.as_table_mut())
            .for_each(|channel| {
                channel.retain(|key, _| !key.eq_ignore_ascii_case("alerts"));
                channel.insert("alerts".to_owned(), false.into());
            });
        format!("# A scratch copy, made by `relevo replay`.\n{table}")
    }

    pub fn policy(&self) -> Policy {
        Policy {
            max_children: self.limits.children,
            max_wakes: self.limits.wakes,
            max_depth: self.limits.depth,
        }
    }

    /// The secrets that only the engine may have, each with where it stands in the file.
    pub fn engine_secrets(&self) -> impl Iterator<Item = (String, &SecretSource)> {
        let channels = self.channels.iter().flat_map(|(name, channel)| {
            [("url", &channel.url), ("token", &channel.token)]
                .map(|(key, source)| (format!("channels.{name}.{key}"), source))
        });
        let keys = self
            .harnesses
            .iter()
            .map(|(name, harness)| (format!("harnesses.{name}.api_key"), &harness.api_key));
        channels
            .chain(keys)
            .chain([
                ("canary_url".to_owned(), &self.canary_url),
                ("store.url".to_owned(), &self.store.url),
            ])
            .filter_map(|(name, source)| Some((name, source.as_ref()?)))
    }

    /// Whether reading the secrets may mean waiting: for a command, or for a file that is a named pipe.
    pub fn has_slow_secrets(&self) -> bool {
        let of_harnesses = self
            .harnesses
            .values()
            .flat_map(|harness| harness.env.values());
        self.all_secrets()
            .map(|(_, source)| source)
            .chain(of_harnesses)
            .any(|source| {
                matches!(
                    source,
                    SecretSource::Command { .. } | SecretSource::File { .. }
                )
            })
    }

    pub fn all_secrets(&self) -> impl Iterator<Item = (String, &SecretSource)> {
        self.secrets
            .iter()
            .map(|(name, source)| (name.clone(), source))
            .chain(self.engine_secrets())
    }
}

/// All that are text, but for Relevo's own.
pub fn own_variables() -> impl Iterator<Item = &'static (String, String)> {
    static OWN: std::sync::LazyLock<Vec<(String, String)>> = std::sync::LazyLock::new(|| {
        let all = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        all.filter(|(name, _): &(String, _)| !name.starts_with("RELEVO_"))
            .collect()
    });
    OWN.iter()
}

/// The text with the word at fault in lower case, if that is all that is wrong with it. Places in it stay as they are.
fn in_usual_case(text: &str, span: Range<usize>, message: &str) -> Option<String> {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let word = quoted.next().filter(|_| message.starts_with("unknown "))?;
    let known = quoted.find(|known| known.eq_ignore_ascii_case(word))?;
    let at = span.start + text.get(span)?.find(word)?;
    Some([&text[..at], known, &text[at + word.len()..]].concat())
}

/// Rewords serde's messages. A wrong value is never quoted: it may be a secret in the wrong place.
fn explain(message: &str) -> Error {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    match (message.split(" `").next(), quoted.split_first()) {
        (Some("unknown field"), Some((name, known))) => unknown("setting", name, known),
        (Some("unknown variant"), Some((name, known))) => unknown("kind", name, known),
        _ => match message
            .rsplit_once(", expected ")
            .filter(|_| message.starts_with("invalid type") || message.starts_with("invalid value"))
        {
            Some((_, wanted)) => {
                Error::invalid(format!("this value should be {}", plain_words(wanted)))
            }
            None if message.ends_with("is not a duration") => {
                Error::invalid(message).with_hint("write it like \"90s\", \"15m\" or \"7d\"")
            }
            None => Error::invalid(message.trim()),
        },
    }
}

fn plain_words(wanted: &str) -> &str {
    match wanted.trim() {
        "a nonzero usize" => "a whole number above zero",
        "usize" | "u32" | "u64" => "a whole number",
        "a string" => "text in quotes",
        "a sequence" => "a list, like [\"a\", \"b\"]",
        other if other.starts_with("struct") || other == "a map" => "a table",
        other => other,
    }
}
