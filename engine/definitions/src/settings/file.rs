//! The settings as a whole, and the questions that the engine asks of them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use relevo_core::internal::{Policy, Price, Throttle, Throttled, glob_matcher};
use relevo_core::{Result, Span};
use schemars::JsonSchema;
use serde::Deserialize;

use super::channels::Channel;
use super::harnesses::{Harness, built_in_names};
use super::one_or_many::{Names, one_or_many};
use super::secret_source::SecretSource;
use super::tables::{
    Alerts, Budget, CardLimit, Hooks, Limits, MemoryLimits, Record, Retention, ServerSettings,
    SkillLimits, Store, Worktrees,
};
use super::variables::own_variables;
use crate::names::{as_known, unknown};

/// What `relevo.toml` says.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// How many processes run at once.
    pub concurrency: NonZeroUsize,
    /// How many of them may be agents.
    pub agent_concurrency: NonZeroUsize,
    /// The harnesses of an agent that names none, in fallback order.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Names")]
    pub harness: Vec<String>,
    /// New harnesses, and changes to those that are built in.
    pub harnesses: BTreeMap<String, Harness>,
    /// What all agents together may use.
    pub budget: Budget,
    /// By model, for clients that report no cost.
    pub prices: BTreeMap<String, Price>,
    /// The engine's variables that cards get, as names or globs.
    pub pass_env: Vec<String>,
    /// Whether the system holds agents to their folders. If false, they have all of your rights.
    pub confine: bool,
    /// How often the canary is refreshed.
    pub round: Span,
    /// It is called each round while all is well, so that a monitor notices when that stops.
    pub canary_url: Option<SecretSource>,
    /// Where messages and alerts go.
    pub channels: BTreeMap<String, Channel>,
    /// What cards may ask for, each under the name of the variable that they get it in.
    pub secrets: BTreeMap<String, SecretSource>,
    /// When alerts are raised and repeated.
    pub alerts: Alerts,
    /// Commands that run for every card.
    pub hooks: Hooks,
    /// What a card's git worktree needs besides the files that git tracks.
    pub worktrees: Worktrees,
    /// Bounds on what one card may keep and make.
    pub limits: Limits,
    /// Limits on the cards of outside workers' queues, by the queue's name.
    pub queues: BTreeMap<String, CardLimit>,
    /// Limits on the cards that have a label, by the label.
    pub labels: BTreeMap<String, CardLimit>,
    /// What is kept of a folder, so that changes to it can be undone.
    pub record: Record,
    /// The folders of `toolboxes/` that are switched on.
    pub toolboxes: Vec<String>,
    /// How much of a prompt the listing of skills may take.
    pub skills: SkillLimits,
    /// How much of a prompt the shared memory may take.
    pub memory: MemoryLimits,
    /// Whether the board is mirrored as folders of notes.
    pub mirror: bool,
    /// How a server is reached.
    pub server: ServerSettings,
    /// How long things are kept after a card has ended.
    pub retention: Retention,
    /// Where the board is kept.
    pub store: Store,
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
            confine: true,
            round: Span::from_secs(60),
            canary_url: None,
            channels: BTreeMap::new(),
            secrets: BTreeMap::new(),
            alerts: Alerts::default(),
            hooks: Hooks::default(),
            worktrees: Worktrees::default(),
            limits: Limits::default(),
            queues: BTreeMap::new(),
            labels: BTreeMap::new(),
            record: Record::default(),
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

impl Settings {
    /// The limits that the core enforces.
    pub fn policy(&self) -> Policy {
        Policy {
            max_children: self.limits.children,
            max_wakes: self.limits.wakes,
            max_depth: self.limits.depth,
        }
    }

    /// The limits on queues and labels, as the core takes them.
    pub fn throttles(&self) -> Vec<Throttle> {
        let of_queues = self
            .queues
            .iter()
            .map(|(name, limit)| (Throttled::Queue(name.clone()), limit));
        let of_labels = self
            .labels
            .iter()
            .map(|(name, limit)| (Throttled::Label(name.clone()), limit));
        let as_throttle = |(over, limit): (Throttled, &CardLimit)| Throttle {
            over,
            most_running: limit.concurrency.map(u32::from),
            interval: limit.rate.map(|rate| rate.0),
        };
        of_queues.chain(of_labels).map(as_throttle).collect()
    }

    /// The name of the harness that this one stands for, in its own spelling.
    pub fn harness_spelled_right(&self, name: &str) -> String {
        let configured = self.harnesses.keys().map(String::as_str);
        as_known(name, configured.chain(built_in_names())).to_owned()
    }

    /// The harness of this name, with the defaults of its kind filled in.
    pub fn harness_named(&self, name: &str) -> Result<Harness> {
        if let Some(configured) = self.harnesses.get(name) {
            return configured.clone().completed(name);
        }
        if built_in_names().any(|built_in| built_in == name) {
            return Harness::default().completed(name);
        }
        let configured = self.harnesses.keys().map(String::as_str);
        let known: Vec<_> = built_in_names().chain(configured).collect();
        Err(unknown("harness", name, &known))
    }

    /// The variables of this process that `pass_env` names.
    pub fn passed_variables(&self) -> Vec<(String, String)> {
        let patterns = self.pass_env.iter();
        let globs: Vec<_> = patterns
            .filter_map(|pattern| glob_matcher(pattern))
            .collect();
        own_variables()
            .filter(|(name, _)| globs.iter().any(|glob| glob.is_match(name)))
            .cloned()
            .collect()
    }

    /// The secrets for cards and then the engine's own, each with its name or its setting.
    pub fn all_secrets(&self) -> impl Iterator<Item = (String, &SecretSource)> {
        let for_cards = self
            .secrets
            .iter()
            .map(|(name, source)| (name.clone(), source));
        for_cards.chain(self.engine_secrets())
    }

    /// Whether reading the secrets may mean waiting, for a command or for a named pipe.
    pub fn has_slow_secrets(&self) -> bool {
        let mut variables = self
            .harnesses
            .values()
            .flat_map(|harness| harness.env.values());
        self.all_secrets().any(|(_, source)| source.may_be_slow())
            || variables.any(SecretSource::may_be_slow)
    }

    /// The secrets that only the engine may have, each with its setting.
    fn engine_secrets(&self) -> Vec<(String, &SecretSource)> {
        let mut secrets = Vec::new();
        for (name, channel) in &self.channels {
            let sources = [
                ("url", &channel.url),
                ("token", &channel.token),
                ("secret", &channel.secret),
                ("reply_url", &channel.reply_url),
            ];
            for (key, source) in sources {
                secrets.extend(
                    source
                        .as_ref()
                        .map(|source| (format!("channels.{name}.{key}"), source)),
                );
            }
        }
        for (name, harness) in &self.harnesses {
            if let Some(key) = &harness.api_key {
                secrets.push((format!("harnesses.{name}.api_key"), key));
            }
        }
        if let Some(url) = &self.canary_url {
            secrets.push(("canary_url".to_owned(), url));
        }
        if let Some(url) = &self.store.url {
            secrets.push(("store.url".to_owned(), url));
        }
        secrets
    }
}
