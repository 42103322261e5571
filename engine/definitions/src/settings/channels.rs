use relevo_core::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::secrets::SecretSource;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChannelKind {
    Webhook,
    Ntfy,
    Slack,
    Telegram,
    Command,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub kind: ChannelKind,
    /// For Telegram, the Bot API server, if not Telegram's own.
    pub url: Option<SecretSource>,
    pub token: Option<SecretSource>,
    #[schemars(with = "Option<serde_json::Value>")]
    pub chat_id: Option<toml::Value>,
    /// A shell command, or a program and its arguments.
    #[schemars(with = "Option<super::harnesses::Names>")]
    command: Option<toml::Value>,
    #[serde(default = "yes")]
    pub alerts: bool,
}

fn yes() -> bool {
    true
}

impl Channel {
    pub fn argv(&self) -> Option<Vec<String>> {
        match self.command.as_ref()? {
            toml::Value::String(command) => {
                Some(vec!["/bin/sh".into(), "-c".into(), command.clone()])
            }
            toml::Value::Array(words) if !words.is_empty() => words
                .iter()
                .map(|word| word.as_str().map(str::to_owned))
                .collect(),
            _ => None,
        }
    }

    pub(super) fn check(&self, name: &str) -> Result<()> {
        let (needed, optional): (&[_], &[_]) = match self.kind {
            ChannelKind::Webhook | ChannelKind::Ntfy => (&["url"], &["token"]),
            ChannelKind::Slack => (&["url"], &[]),
            ChannelKind::Telegram => (&["token", "chat_id"], &["url"]),
            ChannelKind::Command => (&["command"], &[]),
        };
        let given = [
            ("url", self.url.is_some()),
            ("token", self.token.is_some()),
            ("chat_id", self.chat_id.is_some()),
            ("command", self.argv().is_some()),
        ];
        for (key, is_given) in given {
            if !is_given && needed.contains(&key) {
                return Err(Error::invalid(format!(
                    "the channel `{name}` needs `{key}`"
                )));
            }
            if is_given && !needed.contains(&key) && !optional.contains(&key) {
                return Err(Error::invalid(format!(
                    "the channel `{name}` is of a kind that takes no `{key}`"
                )));
            }
        }
        Ok(())
    }
}
