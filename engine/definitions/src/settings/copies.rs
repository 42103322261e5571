//! Copies of the settings' text with something taken out. Each starts from a text that has already
//! been parsed as settings, and whose keys may be in any letter case.

use toml::{Table, Value};

use super::file::Settings;

/// What a scratch workspace must not share with the real one.
const NOT_FOR_SCRATCH: [&str; 3] = ["canary_url", "store", "mirror"];

impl Settings {
    /// The file's text for a scratch copy of the workspace, which tells nobody anything and has a
    /// store of its own.
    pub fn text_for_scratch(text: &str) -> String {
        let mut table = Table::new();
        for (key, value) in table_of(text) {
            let key = key.to_lowercase();
            if !NOT_FOR_SCRATCH.contains(&key.as_str()) {
                table.insert(key, value);
            }
        }
        // The channels stay, because their secrets must be masked and an agent may name them.
        if let Some(Value::Table(channels)) = table.get_mut("channels") {
            for (_name, channel) in channels {
                if let Value::Table(channel) = channel {
                    channel.retain(|key, _| !key.eq_ignore_ascii_case("alerts"));
                    channel.insert("alerts".to_owned(), false.into());
                }
            }
        }
        format!("# A scratch copy, made by `relevo replay`.\n{table}")
    }
}

/// The text with what `mask` makes of each secret that is written out in it, and without comments.
pub fn without_secrets(text: &str, mask: &dyn Fn(&str) -> String) -> String {
    let mut table = table_of(text);
    hide_secrets(&mut table, mask);
    table.to_string()
}

fn table_of(text: &str) -> Table {
    // This cannot fail for a text that has been parsed as settings.
    text.parse().unwrap_or_default()
}

fn hide_secrets(table: &mut Table, mask: &dyn Fn(&str) -> String) {
    // A table like `{ env = "NAME" }` only says where the secret is, so it stays.
    let hide = |secret: &mut Value| {
        if let Value::String(text) = secret {
            *text = mask(text);
        }
    };
    // The URL of a model's endpoint is no secret, unlike that of a channel or a database.
    let is_endpoint = table.get("kind").and_then(Value::as_str) == Some("openai");
    for (key, value) in table {
        match (key.to_lowercase().as_str(), value) {
            ("secrets" | "env", Value::Table(secrets)) => {
                for (_name, secret) in secrets {
                    hide(secret);
                }
            }
            (_, Value::Table(inner)) => hide_secrets(inner, mask),
            ("token" | "api_key" | "canary_url", secret) => hide(secret),
            ("url", secret) if !is_endpoint => hide(secret),
            _ => {}
        }
    }
}
