//! One try at handing one message to one service, within its limits and with no markup.

use std::io::{Read, Seek, Write};
use std::process::Command;
use std::time::Duration;

use relevo_definitions::helper::run_briefly;
use relevo_definitions::secrets::SecretSource;
use relevo_definitions::settings::{Channel, ChannelKind};
use relevo_definitions::workspace::Workspace;
use reqwest::Url;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::message::{Message, fit};

const TIME_LIMIT: Duration = Duration::from_secs(15);
/// ntfy turns a longer body into an attachment, and refuses a longer title.
const NTFY_BYTES: (usize, usize) = (4095, 1024);
/// What Slack advises; it cuts at ten times this.
const SLACK_CHARACTERS: usize = 4000;
const TELEGRAM_UNITS: usize = 4096;

#[derive(Clone, Debug)]
pub struct Failure {
    /// It holds no secret.
    pub cause: String,
    /// Trying again will not help until someone changes something.
    pub lasting: bool,
    pub retry_after: Option<Duration>,
}

impl Failure {
    fn new(cause: impl Into<String>, lasting: bool) -> Self {
        Self {
            cause: cause.into(),
            lasting,
            retry_after: None,
        }
    }
}

pub fn send(workspace: &Workspace, channel: &Channel, message: &Message) -> Result<(), Failure> {
    let secret = |what: &str, source: &Option<SecretSource>| {
        let value = source
            .as_ref()
            .map(|source| workspace.secrets.value(source))
            .transpose();
        value.map_err(|cause| Failure::new(format!("its {what} cannot be read: {cause}"), true))
    };
    let (url, token) = (
        secret("url", &channel.url)?,
        secret("token", &channel.token)?,
    );
    let address = || parse_url(url.as_deref().unwrap_or_default());
    let with_token =
        |request: RequestBuilder| token.iter().fold(request, RequestBuilder::bearer_auth);
    let request = match channel.kind {
        ChannelKind::Command => return run_command(workspace, channel, message),
        ChannelKind::Webhook => with_token(client()?.post(address()?).json(message)),
        ChannelKind::Ntfy => {
            // In the query, where any character can be escaped; a header cannot hold them all.
            let mut address = address()?;
            address.query_pairs_mut().append_pair(
                "title",
                &fit(
                    &message.title.replace('\n', " "),
                    NTFY_BYTES.1,
                    char::len_utf8,
                ),
            );
            with_token(client()?.post(address).body(fit(
                &message.text,
                NTFY_BYTES.0,
                char::len_utf8,
            )))
        }
        ChannelKind::Slack => {
            let text = fit(&message.joined(), SLACK_CHARACTERS, |_| 1)
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;");
            client()?
                .post(address()?)
                .json(&json!({ "text": text, "mrkdwn": false, "unfurl_links": false }))
        }
        ChannelKind::Telegram => {
            let server = url
                .as_deref()
                .unwrap_or("https://api.telegram.org")
                .trim_end_matches('/');
            let address = parse_url(&format!(
                "{server}/bot{}/sendMessage",
                token.as_deref().unwrap_or_default()
            ))?;
            let text = fit(&message.joined(), TELEGRAM_UNITS, char::len_utf16);
            client()?.post(address).json(
                &json!({ "chat_id": channel.chat_id, "text": text, "link_preview_options": { "is_disabled": true } }),
            )
        }
    };
    let path = address()
        .ok()
        .map(|address| address.path().to_owned())
        .filter(|path| path.len() > 1);
    exchange(
        request,
        &[url.clone(), token.clone(), path]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>(),
    )
}

/// A plain GET, as dead man's switches expect.
pub fn ping(url: &str) -> Result<(), Failure> {
    let address = parse_url(url)?;
    let secrets = [url.to_owned(), address.path().to_owned()];
    exchange(
        client()?.get(address),
        &secrets[..1 + usize::from(secrets[1].len() > 1)],
    )
}

pub fn parse_url(text: &str) -> Result<Url, Failure> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Failure::new("its url is not an http or https address", true))
}

/// Made for each use: an idle server then keeps no thread, connection or certificate store.
fn client() -> Result<Client, Failure> {
    // Deprecated for lacking post-quantum key exchange; the other provider adds a minute to the build.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would turn the POST into a GET, which succeeds having delivered nothing.
    let builder = Client::builder()
        .timeout(TIME_LIMIT)
        .redirect(reqwest::redirect::Policy::none());
    builder
        .user_agent(concat!("relevo/", env!("CARGO_PKG_VERSION")))
        .build()
        .map_err(unreachable)
}

fn unreachable(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| {
        error.source()
    });
    Failure::new(
        format!("it cannot be reached: {}", causes.last().unwrap_or(&error)),
        false,
    )
}

fn exchange(request: RequestBuilder, secrets: &[String]) -> Result<(), Failure> {
    let response = request.send().map_err(unreachable)?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let header = response
        .headers()
        .get("retry-after")
        .and_then(|value| value.to_str().ok())
        .and_then(seconds_from_now);
    let mut body = Vec::new();
    let _ = response.take(64 << 10).read_to_end(&mut body);
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();
    let said = json["description"]
        .as_str()
        .or(json["error"].as_str())
        .map_or_else(|| String::from_utf8_lossy(&body), Into::into);
    let said = secrets.iter().fold(said.into_owned(), |said, secret| {
        said.replace(secret, "[redacted]")
    });
    let said = fit(
        &said.split_whitespace().collect::<Vec<_>>().join(" "),
        200,
        |_| 1,
    );
    Err(Failure {
        cause: format!(
            "it answered {status}{}{said}",
            if said.is_empty() { "" } else { ": " }
        ),
        lasting: !status.is_server_error() && !matches!(status.as_u16(), 408 | 429),
        retry_after: json["parameters"]["retry_after"]
            .as_u64()
            .or(header)
            .map(Duration::from_secs),
    })
}

fn seconds_from_now(retry_after: &str) -> Option<u64> {
    let as_date = || {
        (chrono::DateTime::parse_from_rfc2822(retry_after)
            .ok()?
            .to_utc()
            - chrono::Utc::now())
        .num_seconds()
        .try_into()
        .ok()
    };
    retry_after.trim().parse().ok().or_else(as_date)
}

fn run_command(workspace: &Workspace, channel: &Channel, message: &Message) -> Result<(), Failure> {
    let argv = channel.argv().unwrap_or_default();
    let text = tempfile::tempfile().and_then(|mut file| {
        writeln!(
            file,
            "{}",
            message.text.strip_suffix('\n').unwrap_or(&message.text)
        )
        .and_then(|()| file.rewind())
        .map(|()| file)
    });
    // That the workspace is gone is worth telling too.
    let folder = if workspace.root.is_dir() {
        workspace.root.clone()
    } else {
        "/".into()
    };
    let mut command = Command::new(&argv[0]);
    command
        .args(&argv[1..])
        .current_dir(folder)
        .env_remove("RELEVO_TOKEN");
    command
        .env("RELEVO_KIND", &message.kind)
        .env("RELEVO_TITLE", message.title.replace('\0', ""));
    command.stdin(
        text.map_err(|error| Failure::new(format!("its text cannot be stored: {error}"), false))?,
    );
    run_briefly(&mut command, TIME_LIMIT)
        .map(drop)
        .map_err(|cause| Failure::new(format!("its command {cause}"), false))
}
