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
use reqwest::header::CONTENT_TYPE;
use serde_json::json;

use super::failure::Failure;
use super::http::{TIME_LIMIT, client, exchange, parse_url, secret_path};
use super::message::{Limit, Message, Offer};
use crate::signatures;

/// ntfy turns a longer body into an attachment.
const NTFY_BODY_BYTES: usize = 4095;
/// ntfy refuses a longer title.
const NTFY_TITLE: Limit = Limit::Bytes(1024);
/// What Slack advises. It cuts at ten times this.
const SLACK_TEXT: Limit = Limit::Characters(4000);
const TELEGRAM_TEXT_UNITS: usize = 4096;

/// How the last line of a Telegram message begins that says what a reply to it does.
pub(crate) const REPLY_MARK: &str = "Reply to this message to ";
const TELEGRAM_SERVER: &str = "https://api.telegram.org";

/// Tries once, whatever the channel's rate limit, and records nothing.
pub fn send(workspace: &Workspace, channel: &Channel, message: &Message) -> Result<(), Failure> {
    let access = Access::to(workspace, channel)?;
    let request = match channel.kind {
        ChannelKind::Command => return run_command(workspace, channel, message),
        ChannelKind::Webhook => to_webhook(&access, message)?,
        ChannelKind::Ntfy => to_ntfy(&access, message)?,
        ChannelKind::Slack => to_slack(&access, message)?,
        ChannelKind::Telegram => to_telegram(&access, channel, message)?,
    };
    exchange(request, &access.secrets())
}

/// The values of a channel's secrets.
pub(crate) struct Access {
    url: Option<String>,
    token: Option<String>,
    secret: Option<String>,
    reply_url: Option<String>,
}

impl Access {
    pub fn to(workspace: &Workspace, channel: &Channel) -> Result<Self, Failure> {
        Ok(Self {
            url: read_secret(workspace, "url", channel.url.as_ref())?,
            token: read_secret(workspace, "token", channel.token.as_ref())?,
            secret: read_secret(workspace, "secret", channel.secret.as_ref())?,
            reply_url: read_secret(workspace, "reply_url", channel.reply_url.as_ref())?,
        })
    }

    /// The address of one method of Telegram's Bot API.
    pub fn telegram(&self, method: &str) -> Result<Url, Failure> {
        let server = self
            .url
            .as_deref()
            .unwrap_or(TELEGRAM_SERVER)
            .trim_end_matches('/');
        parse_url(&format!(
            "{server}/bot{}/{method}",
            self.token.as_deref().unwrap_or_default()
        ))
    }

    /// The address of the topic that replies are published to.
    pub fn reply_topic(&self) -> &str {
        self.reply_url
            .as_deref()
            .unwrap_or_default()
            .trim_end_matches('/')
    }
    fn address(&self) -> Result<Url, Failure> {
        parse_url(self.url.as_deref().unwrap_or_default())
    }

    pub fn authorize(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    /// What must not be quoted from an answer.
    pub fn secrets(&self) -> Vec<String> {
        // A Telegram channel needs no url.
        let addresses = [&self.url, &self.reply_url]
            .into_iter()
            .flatten()
            .filter_map(|url| parse_url(url).ok());
        let paths: Vec<_> = addresses
            .filter_map(|address| secret_path(&address))
            .collect();
        [&self.url, &self.token, &self.secret, &self.reply_url]
            .into_iter()
            .flatten()
            .cloned()
            .chain(paths)
            .collect()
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
    let body = json!(message).to_string();
    let mut request = client()?
        .post(access.address()?)
        .header(CONTENT_TYPE, "application/json");
    if let Some(secret) = &access.secret {
        // A message that is sent again has the same event and time, and so the same id.
        let id = blake3::hash(
            json!([
                message.workspace,
                message.kind,
                message.seq,
                message.seq.is_none().then_some(message.time)
            ])
            .to_string()
            .as_bytes(),
        );
        for (name, value) in
            signatures::headers_for(secret, &format!("msg_{:.24}", id.to_hex()), body.as_bytes())
        {
            request = request.header(name, value);
        }
    }
    Ok(access.authorize(request.body(body)))
}

fn to_ntfy(access: &Access, message: &Message) -> Result<RequestBuilder, Failure> {
    let title = NTFY_TITLE.fit(&message.title.replace('\n', " "));
    let mut address = access.address()?;
    // In the query any character can be escaped. A header cannot hold them all.
    address.query_pairs_mut().append_pair("title", &title);
    // A button cannot ask for text, so the message says what to type for that.
    let taps = message
        .offer
        .buttons
        .iter()
        .filter(|(_, words)| !message.offer.for_text.contains(words));
    let buttons: Vec<_> = taps.map(|(label, words)| json!({ "action": "http", "label": label, "url": access.reply_topic(), "body": words, "clear": true })).collect();
    if !buttons.is_empty() {
        address
            .query_pairs_mut()
            .append_pair("actions", &json!(buttons).to_string());
    }
    let footer: String = message
        .offer
        .for_text
        .iter()
        .map(|words| format!("\nIn the reply topic: {words} YOUR TEXT"))
        .collect();
    let body = Limit::Bytes(NTFY_BODY_BYTES - footer.len()).fit(&message.text) + &footer;
    let request = client()?.post(address).body(body);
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
    let Offer { buttons, for_text } = &message.offer;
    let footer = for_text
        .first()
        .map(|words| format!("\n\n{REPLY_MARK}{words}"))
        .unwrap_or_default();
    let text =
        Limit::Utf16Units(TELEGRAM_TEXT_UNITS - footer.len()).fit(&message.joined()) + &footer;
    let mut body = json!({ "chat_id": channel.chat_id, "text": text, "link_preview_options": { "is_disabled": true } });
    if !buttons.is_empty() {
        let row: Vec<_> = buttons
            .iter()
            .map(|(label, words)| json!({ "text": label, "callback_data": words }))
            .collect();
        body["reply_markup"] = json!({ "inline_keyboard": [row] });
    } else if !for_text.is_empty() {
        body["reply_markup"] = json!({ "force_reply": true });
    }
    Ok(client()?.post(access.telegram("sendMessage")?).json(&body))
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
