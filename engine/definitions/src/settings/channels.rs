//! Where messages and alerts go. Each kind of channel needs some of the keys and refuses the rest.

use std::collections::BTreeMap;

use relevo_core::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use toml::Value;

use super::one_or_many::Names;
use super::secret_source::SecretSource;
use crate::cron::Cron;

/// How a channel delivers a message.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChannelKind {
    /// It posts JSON to a URL.
    Webhook,
    /// It publishes to a topic of ntfy.
    Ntfy,
    /// It posts to an incoming webhook of Slack.
    Slack,
    /// A Telegram bot sends it to a chat.
    Telegram,
    /// It runs a command.
    Command,
}

impl ChannelKind {
    fn needed_keys(self) -> &'static [&'static str] {
        match self {
            Self::Webhook | Self::Ntfy | Self::Slack => &["url"],
            Self::Telegram => &["token", "chat_id"],
            Self::Command => &["command"],
        }
    }

    fn optional_keys(self) -> &'static [&'static str] {
        match self {
            Self::Webhook => &["token", "secret"],
            Self::Ntfy => &["token", "reply_url", "user"],
            Self::Telegram => &["url", "users"],
            Self::Slack | Self::Command => &[],
        }
    }
}

/// A way to reach a person.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    /// How it delivers a message.
    pub kind: ChannelKind,
    /// Where it posts. For Telegram this is the Bot API server, if not Telegram's own.
    pub url: Option<SecretSource>,
    /// What it is let in with.
    pub token: Option<SecretSource>,
    /// The number or the name of a Telegram chat.
    #[schemars(with = "Option<serde_json::Value>")]
    pub chat_id: Option<Value>,
    /// What a webhook's messages are signed with.
    pub secret: Option<SecretSource>,
    /// The Telegram users whose taps and replies count: each one's id, under their name.
    #[serde(default)]
    pub users: BTreeMap<String, i64>,
    /// The topic of ntfy to which taps and replies are published.
    pub reply_url: Option<SecretSource>,
    /// The name of the person who replies there.
    pub user: Option<String>,
    /// When it gets the digest: a time of day like 07:00, or a schedule as in a crontab.
    digest: Option<String>,
    /// A shell command, or a program and its arguments.
    #[schemars(with = "Option<Names>")]
    command: Option<Value>,
    /// Whether it gets the engine's alerts, besides the messages of cards.
    #[serde(default = "gets_alerts_by_default")]
    pub alerts: bool,
}

fn gets_alerts_by_default() -> bool {
    true
}

impl Channel {
    /// Whether a person can answer through it.
    pub fn takes_replies(&self) -> bool {
        !self.users.is_empty() || self.reply_url.is_some()
    }

    /// When it gets the digest, if it does.
    pub fn digest_schedule(&self) -> Result<Option<Cron>> {
        let parse = |text: &String| match text.trim().split_once(':') {
            Some((hour, minute)) => Cron::parse(&format!("{minute} {hour} * * *"))
                .map_err(|_| Error::invalid(format!("`{text}` is not a time of day like 07:00"))),
            None => Cron::parse(text),
        };
        self.digest.as_ref().map(parse).transpose()
    }

    /// The program and the arguments of its `command`, if it has a valid one.
    pub fn argv(&self) -> Option<Vec<String>> {
        match self.command.as_ref()? {
            Value::String(line) if !line.trim().is_empty() => {
                Some(vec!["/bin/sh".into(), "-c".into(), line.clone()])
            }
            Value::Array(words) if words.first()?.as_str()?.trim() != "" => words
                .iter()
                .map(|word| word.as_str().map(str::to_owned))
                .collect(),
            _ => None,
        }
    }

    /// Fails unless it has the keys that its kind needs, and no others.
    pub(super) fn check(&self, name: &str) -> Result<()> {
        self.digest_schedule()?;
        let keys = [
            ("secret", self.secret.is_some()),
            ("users", !self.users.is_empty()),
            ("reply_url", self.reply_url.is_some()),
            ("user", self.user.is_some()),
            ("url", self.url.is_some()),
            ("token", self.token.is_some()),
            ("chat_id", self.chat_id.is_some()),
            ("command", self.argv().is_some()),
        ];
        for (key, is_given) in keys {
            let is_needed = self.kind.needed_keys().contains(&key);
            let is_allowed = is_needed || self.kind.optional_keys().contains(&key);
            if is_needed && !is_given {
                return Err(Error::invalid(format!(
                    "the channel `{name}` needs `{key}`"
                )));
            }
            if is_given && !is_allowed {
                let message = format!("the channel `{name}` is of a kind that takes no `{key}`");
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }
}
