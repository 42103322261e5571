//! One try of a request, over any kind of connection.

use bytes::Bytes;
use http::{HeaderName, Request, Response, header};
use relevo_core::{Error, Result};
use serde::de::DeserializeOwned;

use crate::failure::Failure;

/// The header that makes a request safe to repeat.
pub const REQUEST_ID: &str = "idempotency-key";

/// These describe the connection on which a request arrived, not the request.
const OF_THE_CONNECTION: [HeaderName; 6] = [
    header::HOST,
    header::ORIGIN,
    header::CONNECTION,
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
    header::EXPECT,
];

/// Why a try got no answer.
pub struct Unanswered {
    /// The cause, if there is more to say than that nobody was there.
    pub error: Option<Error>,
    /// False only if no connection was ever made. Otherwise it may have been carried out.
    pub may_have_arrived: bool,
}

/// Begins a client that goes straight to its address. It must not carry a token anywhere else.
pub(super) fn http_client() -> reqwest::ClientBuilder {
    // Deprecated for lacking post-quantum key exchange. The other provider adds a minute to the build.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    // It fails only if a provider is installed already, which serves as well.
    let _ = provider.install_default();
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
}

/// Sends the request to the server at `base`, and reads the whole answer.
pub(super) async fn exchange(
    http: &reqwest::Client,
    base: &str,
    request: &Request<Bytes>,
) -> reqwest::Result<Response<Bytes>> {
    let mut headers = request.headers().clone();
    for name in OF_THE_CONNECTION {
        headers.remove(name);
    }
    let route = request
        .uri()
        .path_and_query()
        .map_or("/", |route| route.as_str());
    let sent = http
        .request(request.method().clone(), format!("{base}{route}"))
        .headers(headers)
        .body(request.body().clone());
    let received = sent.send().await?;
    let mut response = Response::new(Bytes::new());
    *response.status_mut() = received.status();
    *response.headers_mut() = received.headers().clone();
    *response.body_mut() = received.bytes().await?;
    Ok(response)
}

/// The value in an answer, or the error that it reports.
pub(super) fn parse<T: DeserializeOwned>(response: &Response<Bytes>) -> Result<T> {
    if !response.status().is_success() {
        return Err(error_in(response));
    }
    serde_json::from_slice(response.body()).map_err(|error| unreadable(response, &error))
}

/// The error of an answer that is no success.
pub(super) fn error_in(response: &Response<Bytes>) -> Error {
    match serde_json::from_slice(response.body()) {
        Ok(Failure { error }) => error,
        Err(error) => unreadable(response, &error),
    }
}

fn unreadable(response: &Response<Bytes>, cause: &serde_json::Error) -> Error {
    Error::unavailable(format!(
        "the engine's answer ({}) cannot be read: {cause}",
        response.status()
    ))
    .with_hint("if it is of another version than this command, restart it")
}
