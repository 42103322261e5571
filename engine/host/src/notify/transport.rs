//! One try at handing one message to one service, within its limits and with no markup.
//!
//! Each kind of channel has a function here that builds its request.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;
use std::process::Command;

use relevo_definitions::helper::run_briefly;
use relevo_definitions::secrets::SecretSource;
use relevo_definitions::settings::{Channel, ChannelKind};
use relevo_definitions::workspace::Workspace;
use reqwest::Url;
use reqwest::blocking::RequestBuilder;
use serde_json::json;

use super::failure::Failure;
use super::http::{TIME_LIMIT, client, exchange, parse_url, secret_path};
use super::message::{Limit, Message};

/// ntfy turns a longer body into an attachment.
const NTFY_BODY: Limit = Limit::Bytes(4095);
/// ntfy refuses a longer title.
const NTFY_TITLE: Limit = Limit::Bytes(1024);
/// What Slack advises. It cuts at ten times this.
const SLACK_TEXT: Limit = Limit::Characters(4000);
const TELEGRAM_TEXT: Limit = Limit::Utf16Units(4096);
const TELEGRAM_SERVER: &str = "https://api.telegram.org";

/// Tries once, whatever the channel's rate limit, and records nothing.
pub fn send(workspace: &Workspace, channel: &Channel, message: &Message) -> Result<(), Failure> {
    let access = Access {
        url: read_secret(workspace, "url", channel.url.as_ref())?,
        token: read_secret(workspace, "token", channel.token.as_ref())?,
    };
    let request = match channel.kind {
        ChannelKind::Command => return run_command(workspace, channel, message),
        ChannelKind::Webhook => to_webhook(&access, message)?,
        ChannelKind::Ntfy => to_ntfy(&access, message)?,
        ChannelKind::Slack => to_slack(&access, message)?,
        ChannelKind::Telegram => to_telegram(&access, channel, message)?,
    };
    exchange(request, &access.into_secrets())
}

/// The values of a channel's secrets.
struct Access {
    url: Option<String>,
    token: Option<String>,
}

impl Access {
    fn address(&self) -> Result<Url, Failure> {
        parse_url(self.url.as_deref().unwrap_or_default())
    }

    fn authorize(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    /// What must not be quoted from an answer.
    fn into_secrets(self) -> Vec<String> {
        // A Telegram channel needs no url.
        let path = self.address().ok().as_ref().and_then(secret_path);
        [self.url, self.token, path].into_iter().flatten().collect()
    }
}

fn read_secret(
    workspace: &Workspace,
    field: &str,
    source: Option<&SecretSource>,
) -> Result<Option<String>, Failure> {
    let Some(source) = source else {
        return Ok(None);
    };
    match workspace.secrets.value(source) {
        Ok(value) => Ok(Some(value)),
        Err(cause) => Err(Failure::lasting(format!(
            "its {field} cannot be read: {cause}"
        ))),
    }
}

fn to_webhook(access: &Access, message: &Message) -> Result<RequestBuilder, Failure> {
    let request = client()?.post(access.address()?).json(message);
    Ok(access.authorize(request))
}

fn to_ntfy(access: &Access, message: &Message) -> Result<RequestBuilder, Failure> {
    let title = NTFY_TITLE.fit(&message.title.replace('\n', " "));
    let mut address = access.address()?;
    // In the query any character can be escaped. A header cannot hold them all.
    address.query_pairs_mut().append_pair("title", &title);
    let request = client()?.post(address).body(NTFY_BODY.fit(&message.text));
    Ok(access.authorize(request))
}

fn to_slack(access: &Access, message: &Message) -> Result<RequestBuilder, Failure> {
    // Slack reads mentions and links between angle brackets even when markup is off.
    let text = SLACK_TEXT
        .fit(&message.joined())
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let body = json!({ "text": text, "mrkdwn": false, "unfurl_links": false });
    Ok(client()?.post(access.address()?).json(&body))
}

fn to_telegram(
    access: &Access,
    channel: &Channel,
    message: &Message,
) -> Result<RequestBuilder, Failure> {
    let server = access.url.as_deref().unwrap_or(TELEGRAM_SERVER);
    let server = server.trim_end_matches('/');
    let token = access.token.as_deref().unwrap_or_default();
    let address = parse_url(&format!("{server}/bot{token}/sendMessage"))?;
    let body = json!({
        "chat_id": channel.chat_id,
        "text": TELEGRAM_TEXT.fit(&message.joined()),
        "link_preview_options": { "is_disabled": true },
    });
    Ok(client()?.post(address).json(&body))
}

fn run_command(workspace: &Workspace, channel: &Channel, message: &Message) -> Result<(), Failure> {
    let argv = channel.argv().unwrap_or_default();
    let Some((program, arguments)) = argv.split_first() else {
        return Err(Failure::lasting("it has no command"));
    };
    let input = as_input(&message.text)
        .map_err(|error| Failure::passing(format!("its text cannot be stored: {error}")))?;
    // That the workspace is gone is worth telling too.
    let folder = if workspace.root.is_dir() {
        &workspace.root
    } else {
        Path::new("/")
    };
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(folder)
        .env_remove("RELEVO_TOKEN")
        .env("RELEVO_KIND", &message.kind)
        .env("RELEVO_TITLE", message.title.replace('\0', ""))
        .stdin(input);
    run_briefly(&mut command, TIME_LIMIT)
        .map_err(|cause| Failure::passing(format!("its command {cause}")))?;
    Ok(())
}

/// The text with a final newline. It is in a file, since a pipe would block if it were not read.
fn as_input(text: &str) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    writeln!(file, "{}", text.strip_suffix('\n').unwrap_or(text))?;
    file.rewind()?;
    Ok(file)
}
