//! Reaching servers over the network.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{fmt, fs, io};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use relevo_core::{Error, Result};
use reqwest::Certificate;
use serde::{Deserialize, Serialize};

use super::exchange::{Unanswered, exchange, http_client};

/// A server that does not answer a second, trivial request within this is frozen or cut off.
const PING_LIMIT: Duration = Duration::from_secs(2);
const PING_EVERY: Duration = Duration::from_secs(1);

/// A worker leaves this in each attempt's folder, for the commands that the attempt runs.
pub const ADDRESSES_FILE: &str = ".relevo/servers.json";

/// Where a board's servers are.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Addresses {
    pub urls: Vec<String>,
    /// A file of certificates to trust instead of the system's.
    pub ca: Option<PathBuf>,
}

/// A board's servers, of which one is asked until it fails.
#[derive(Clone)]
pub struct Servers {
    pub addresses: Addresses,
    http: reqwest::Client,
    /// Counts the servers that have been given up on.
    turn: Arc<AtomicUsize>,
}

impl Servers {
    /// Checks the addresses, without connecting.
    pub fn at(mut addresses: Addresses) -> Result<Self> {
        for url in &mut addresses.urls {
            *url = url.trim().trim_end_matches('/').to_owned();
            if !reqwest::Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
            {
                return Err(Error::invalid(format!("`{url}` is not a server's address"))
                    .with_hint("write it like https://HOST:PORT"));
            }
        }
        let mut builder = http_client();
        if let Some(file) = &mut addresses.ca {
            builder = builder.tls_certs_only(certificates_in(file)?);
            // A worker passes it on to attempts, which run in other folders.
            *file = std::path::absolute(&file).map_err(|error| Error::io("find", file, error))?;
        }
        let http = builder.build().map_err(|error| {
            Error::invalid(format!("cannot set up TLS: {}", root_cause(&error)))
        })?;
        Ok(Self {
            addresses,
            http,
            turn: Arc::default(),
        })
    }

    /// Asks the server that last answered. After a failure, the next call asks the next.
    pub(super) async fn ask(
        &self,
        request: &Request<Bytes>,
    ) -> Result<Response<Bytes>, Unanswered> {
        let turn = self.turn.load(Ordering::Relaxed);
        let urls = &self.addresses.urls;
        let answer = self.ask_at(&urls[turn % urls.len()], request).await;
        if !answer
            .as_ref()
            .is_ok_and(|response| !response.status().is_server_error())
        {
            // If another thread has moved on already, the server that it chose gets its chance.
            let _ =
                self.turn
                    .compare_exchange(turn, turn + 1, Ordering::Relaxed, Ordering::Relaxed);
        }
        let response = answer?;
        // Only a proxy in between answers so, when it is the one that lost the answer.
        if [StatusCode::BAD_GATEWAY, StatusCode::GATEWAY_TIMEOUT].contains(&response.status()) {
            let error = Error::unavailable(format!(
                "a proxy before the server says {}",
                response.status()
            ));
            return Err(Unanswered {
                error: Some(error),
                may_have_arrived: true,
            });
        }
        Ok(response)
    }

    /// Asks one server, and waits for as long as that shows that it is alive.
    pub async fn ask_at(
        &self,
        url: &str,
        request: &Request<Bytes>,
    ) -> Result<Response<Bytes>, Unanswered> {
        let unanswered = |error, may_have_arrived| Unanswered {
            error: Some(explain(url, error)),
            may_have_arrived,
        };
        tokio::select! {
            answer = exchange(&self.http, url, request) => answer.map_err(|error| {
                let may_have_arrived = !error.is_connect();
                unanswered(error, may_have_arrived)
            }),
            error = self.silence_of(url) => Err(unanswered(error, true)),
        }
    }

    async fn silence_of(&self, url: &str) -> reqwest::Error {
        loop {
            tokio::time::sleep(PING_EVERY).await;
            if let Err(error) = self
                .http
                .get(format!("{url}/ping"))
                .timeout(PING_LIMIT)
                .send()
                .await
            {
                return error;
            }
        }
    }
}

fn certificates_in(file: &Path) -> Result<Vec<Certificate>> {
    let unusable = |cause: &dyn fmt::Display| {
        Error::invalid(format!("{} holds no certificate: {cause}", file.display()))
    };
    let pem = fs::read(file).map_err(|error| unusable(&error))?;
    match Certificate::from_pem_bundle(&pem) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(unusable(&"it is not PEM")),
    }
}

fn explain(url: &str, error: reqwest::Error) -> Error {
    let error = error.without_url();
    let cause = root_cause(&error);
    if let Some(rustls::Error::InvalidCertificate(_)) = cause.downcast_ref() {
        return Error::invalid(format!("{url} is not trusted: {cause}")).with_hint(
            "`--ca FILE` trusts a certificate of your own; a follower takes `server.tls_ca`",
        );
    }
    Error::unavailable(format!("{url} does not answer: {cause}"))
        .with_hint("check the address, and that the server runs")
}

fn root_cause<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> &'a (dyn std::error::Error + 'static) {
    // An I/O error does not give the error that it wraps as its source.
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => root_cause(wrapped),
        None => error.source().map_or(error, root_cause),
    }
}
