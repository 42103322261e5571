//! Reaching servers over the network.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Request, Response, header};
use relevo_core::{Error, Result};
use serde::{Deserialize, Serialize};

/// A server that does not answer a second, trivial request within this is taken to be frozen or cut off.
const PING: Duration = Duration::from_secs(2);

/// A worker leaves this in each attempt's folder, for the commands that the attempt runs.
pub const ADDRESSES_FILE: &str = ".relevo/servers.json";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Addresses {
    pub urls: Vec<String>,
    /// Certificates to trust instead of the system's.
    pub ca: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Servers {
    pub addresses: Addresses,
    http: reqwest::Client,
    /// Counts the servers given up on.
    turn: Arc<AtomicUsize>,
}

/// Why a server gave no answer.
pub struct Unanswered {
    pub error: Error,
    /// False if no connection was ever made.
    pub may_have_arrived: bool,
}

impl Servers {
    pub fn at(mut addresses: Addresses) -> Result<Self> {
        for url in &mut addresses.urls {
            *url = url.trim().trim_end_matches('/').to_owned();
            if !reqwest::Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
            {
                return Err(Error::invalid(format!("`{url}` is not a server's address"))
                    .with_hint("write it like https://HOST:PORT"));
            }
        }
        #[allow(deprecated)]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        if let Some(file) = &mut addresses.ca {
            let unusable = |cause: &dyn std::fmt::Display| {
                Error::invalid(format!("{} holds no certificate: {cause}", file.display()))
            };
            let pem = std::fs::read(&file).map_err(|error| unusable(&error))?;
            let certificates = reqwest::Certificate::from_pem_bundle(&pem)
                .ok()
                .filter(|all| !all.is_empty());
            builder =
                builder.tls_certs_only(certificates.ok_or_else(|| unusable(&"it is not PEM"))?);
            *file = std::path::absolute(&file).unwrap_or_default();
        }
        let http = builder
            .build()
            .map_err(|error| Error::invalid(format!("cannot set up TLS: {}", causes(&error))))?;
        Ok(Self {
            addresses,
            http,
            turn: Arc::default(),
        })
    }

    /// Asks the server that last answered. After a failure, the next call asks the next.
    pub async fn ask(&self, request: &Request<Bytes>) -> Result<Response<Bytes>, Unanswered> {
        let (turn, urls) = (self.turn.load(Ordering::Relaxed), &self.addresses.urls);
        let answer = self.ask_at(&urls[turn % urls.len()], request).await;
        if !answer
            .as_ref()
            .is_ok_and(|response| !response.status().is_server_error())
        {
            let _ =
                self.turn
                    .compare_exchange(turn, turn + 1, Ordering::Relaxed, Ordering::Relaxed);
        }
        answer
    }

    /// Waits for as long as that server shows that it is alive.
    pub async fn ask_at(
        &self,
        url: &str,
        request: &Request<Bytes>,
    ) -> Result<Response<Bytes>, Unanswered> {
        let mut headers = request.headers().clone();
        [
            header::HOST,
            header::ORIGIN,
            header::CONNECTION,
            header::CONTENT_LENGTH,
            header::TRANSFER_ENCODING,
            header::EXPECT,
        ]
        .iter()
        .for_each(|name| drop(headers.remove(name)));
        let route = request
            .uri()
            .path_and_query()
            .map_or("/", |route| route.as_str());
        let sent = self
            .http
            .request(request.method().clone(), format!("{url}{route}"))
            .headers(headers);
        let exchange = async {
            let received = sent.body(request.body().clone()).send().await?;
            let (status, headers) = (received.status(), received.headers().clone());
            let mut response = Response::new(received.bytes().await?);
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Ok(response)
        };
        let silence = async {
            loop {
                tokio::time::sleep(PING / 2).await;
                if let Err(error) = self
                    .http
                    .get(format!("{url}/ping"))
                    .timeout(PING)
                    .send()
                    .await
                {
                    return error;
                }
            }
        };
        tokio::select! {
            answer = exchange => answer.map_err(|error: reqwest::Error| Unanswered {
                may_have_arrived: !error.is_connect(),
                error: explain(url, error),
            }),
            error = silence => Err(Unanswered { may_have_arrived: true, error: explain(url, error) }),
        }
    }
}

fn explain(url: &str, error: reqwest::Error) -> Error {
    let cause = causes(&error.without_url());
    if cause.contains("certificate") {
        Error::invalid(format!("{url} is not trusted: {cause}")).with_hint(
            "`--ca FILE` trusts a certificate of your own; a follower takes `server.tls_ca`",
        )
    } else {
        Error::unavailable(format!("{url} does not answer: {cause}"))
            .with_hint("check the address, and that the server runs")
    }
}

fn causes(error: &reqwest::Error) -> String {
    std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    })
    .last()
    .map(ToString::to_string)
    .unwrap_or_default()
}
