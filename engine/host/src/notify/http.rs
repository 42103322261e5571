//! One HTTP request to a notification service, and what its answer means.
//!
//! A service's address and token are secrets, so they are kept out of every failure's cause.

use std::error::Error;
use std::io::Read;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::RETRY_AFTER;
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::failure::Failure;
use super::message::Limit;

/// How long one try may take.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(15);
/// How many bytes of a refusal are read.
const LONGEST_BODY: u64 = 64 << 10;
/// How much of it is quoted.
const LONGEST_QUOTE: Limit = Limit::Characters(200);

/// A plain GET, as dead man's switches expect.
pub fn ping(url: &str) -> Result<(), Failure> {
    let address = parse_url(url)?;
    let mut secrets = vec![url.to_owned()];
    secrets.extend(secret_path(&address));
    exchange(client()?.get(address), &secrets)
}

/// Accepts only an http or https address.
pub fn parse_url(text: &str) -> Result<Url, Failure> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(Failure::lasting("its url is not an http or https address")),
    }
}

/// The address's path, unless that is only `/`. A webhook's secret is there, and servers quote it.
pub(super) fn secret_path(address: &Url) -> Option<String> {
    let path = address.path();
    (path.len() > 1).then(|| path.to_owned())
}

/// Made for each use, so that an idle server keeps no thread, connection or certificate store.
pub(crate) fn client() -> Result<Client, Failure> {
    // `ring` is deprecated for lacking post-quantum key exchange, but the other provider adds a
    // minute to the build. Installing it fails only if a provider is installed already.
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .timeout(TIME_LIMIT)
        // A redirect would turn the POST into a GET, which succeeds having delivered nothing.
        .redirect(Policy::none())
        .user_agent(concat!("relevo/", env!("CARGO_PKG_VERSION")))
        .build()
        .map_err(unreachable)
}

/// Sends the request. `secrets` are masked in whatever is quoted of the answer.
pub(super) fn exchange(request: RequestBuilder, secrets: &[String]) -> Result<(), Failure> {
    response_to(request, secrets).map(drop)
}

/// The same for a request whose answer is wanted.
pub(crate) fn response_to(
    request: RequestBuilder,
    secrets: &[String],
) -> Result<Response, Failure> {
    let response = request.send().map_err(unreachable)?;
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(refusal(response, secrets))
    }
}

/// Only the innermost cause says anything, such as "connection refused".
fn unreachable(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    Failure::passing(format!("it cannot be reached: {cause}"))
}

fn refusal(response: Response, secrets: &[String]) -> Failure {
    let status = response.status();
    let wait_in_header = seconds_to_wait(&response);
    let mut body = Vec::new();
    // The status says enough, so a body that breaks off is quoted as far as it came.
    let _ = response.take(LONGEST_BODY).read_to_end(&mut body);
    // Not every service answers in JSON.
    let json: Value = serde_json::from_slice(&body).unwrap_or_default();

    // Telegram explains itself in `description`, and ntfy in `error`.
    let explanation = json["description"].as_str().or(json["error"].as_str());
    let quote = match explanation {
        Some(explanation) => quote(explanation, secrets),
        None => quote(&String::from_utf8_lossy(&body), secrets),
    };
    let cause = if quote.is_empty() {
        format!("it answered {status}")
    } else {
        format!("it answered {status}: {quote}")
    };
    let may_pass = status.is_server_error()
        || status == StatusCode::REQUEST_TIMEOUT
        || status == StatusCode::TOO_MANY_REQUESTS;
    let wait_in_body = json["parameters"]["retry_after"].as_u64();
    Failure {
        cause,
        lasting: !may_pass,
        retry_after: wait_in_body.or(wait_in_header).map(Duration::from_secs),
    }
}

/// The text on one short line, without the secrets.
fn quote(text: &str, secrets: &[String]) -> String {
    let mut text = text.to_owned();
    for secret in secrets {
        text = text.replace(secret, "[redacted]");
    }
    let words: Vec<_> = text.split_whitespace().collect();
    LONGEST_QUOTE.fit(&words.join(" "))
}

/// `Retry-After` holds seconds or a date. One that is malformed or past asks for no wait.
fn seconds_to_wait(response: &Response) -> Option<u64> {
    let value = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.trim().parse() {
        return Some(seconds);
    }
    let date = DateTime::parse_from_rfc2822(value).ok()?;
    let wait = date.to_utc() - Utc::now();
    wait.num_seconds().try_into().ok()
}
