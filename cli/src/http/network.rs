//! The listener for other programs and browsers.
//!
//! Unlike the local socket it trusts nobody, so it bounds its connections, times out slow ones, and
//! checks each request's `Host` and `Origin` before the router sees it.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use relevo_core::{Error, Result};
use rustix::process::{Resource, getrlimit};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use super::access::{Gate, Peer};
use super::committer::Committer;
use super::edge::Edge;
use super::load::{Load, overloaded};
use super::refusal::Refusal;
use super::router::router;
use super::web;

/// For a handshake, and for a request's head. An idle connection is closed after it too.
const PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE_WHEN_FULL: Duration = Duration::from_secs(1);
const MOST_CONNECTIONS: u64 = 1024;
/// Those past the limit are told so, up to this many at once. The rest are only closed.
const MOST_TURNED_AWAY: usize = 32;
const LARGEST_HEAD: usize = 64 << 10;
/// Keep a browser from running, framing or storing anything but the board itself.
static GUARDS: [(HeaderName, HeaderValue); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        HeaderValue::from_static(CONTENT_POLICY),
    ),
    (
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    ),
    (
        header::REFERRER_POLICY,
        HeaderValue::from_static("no-referrer"),
    ),
    (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
];
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; \
     connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
     require-trusted-types-for 'script'";

/// An address that is being listened on. It outlasts a change of host on a shared board.
#[derive(Clone)]
pub struct Network {
    pub listener: Arc<std::net::TcpListener>,
    pub tls: Option<TlsAcceptor>,
    /// The names that the server answers to.
    pub names: Vec<String>,
}

/// Reads a certificate chain and its key, both in PEM.
pub fn tls_from(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unusable = |path: &Path, cause: &dyn fmt::Display| {
        Error::invalid(format!(
            "{} cannot be used for TLS: {cause}",
            path.display()
        ))
    };
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(certificate, &error))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?;
    // Deprecated for lacking post-quantum key exchange. The other provider adds a minute to the build.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret))
        .map_err(|error| unusable(certificate, &error))?;
    Ok(Arc::new(config).into())
}

impl Network {
    /// The future ends once `stopping` is closed, and the connections have finished their requests.
    pub(super) fn serve(
        self,
        edge: &Arc<Edge>,
        stopping: watch::Receiver<()>,
    ) -> io::Result<impl Future<Output = ()> + use<>> {
        self.listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(self.listener.try_clone()?)?;
        let connection = Connection {
            edge: edge.clone(),
            gate: Arc::new(Gate {
                names: self.names,
                load: Load::default(),
                committer: Committer::start(edge.host.clone()),
            }),
            routes: router(edge).merge(web::router()),
            is_admitted: true,
        };
        Ok(accept(listener, self.tls, connection, stopping))
    }
}

async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    template: Connection,
    mut stopping: watch::Receiver<()>,
) {
    // Attempts need descriptors too.
    let open_files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let most = MOST_CONNECTIONS.min(open_files / 2);
    let admitted = Arc::new(Semaphore::new(most as usize));
    let turned_away = Arc::new(Semaphore::new(MOST_TURNED_AWAY));
    loop {
        let accepted = tokio::select! {
            accepted = listener.accept() => accepted,
            _ = stopping.changed() => break,
        };
        // The client has gone already, or descriptors have run out for the moment.
        let Ok((stream, _address)) = accepted else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let place = admitted.clone().try_acquire_owned();
        let connection = Connection {
            is_admitted: place.is_ok(),
            ..template.clone()
        };
        let Ok(place) = place.or_else(|_| turned_away.clone().try_acquire_owned()) else {
            continue;
        };
        let serving = connection.open(stream, tls.clone(), stopping.clone());
        tokio::spawn(async move {
            serving.await;
            drop(place);
        });
    }
    drop(listener);
    // Every place is free once the last connection has ended. The semaphore is never closed.
    let _ = admitted.acquire_many(most as u32).await;
}

#[derive(Clone)]
struct Connection {
    edge: Arc<Edge>,
    gate: Arc<Gate>,
    routes: axum::Router,
    /// Otherwise it came past the limit, and its one request is refused.
    is_admitted: bool,
}

impl Connection {
    /// Nothing that goes wrong with a connection is an error of the server's, so none is reported.
    async fn open(
        self,
        stream: TcpStream,
        tls: Option<TlsAcceptor>,
        stopping: watch::Receiver<()>,
    ) {
        if stream.set_nodelay(true).is_err() {
            return;
        }
        let Some(tls) = tls else {
            return self.serve(stream, stopping).await;
        };
        if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, tls.accept(stream)).await {
            self.serve(stream, stopping).await;
        }
    }

    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        mut stopping: watch::Receiver<()>,
    ) {
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new());
        http.header_read_timeout(if self.is_admitted {
            PATIENCE
        } else {
            PATIENCE_WHEN_FULL
        });
        http.max_buf_size(LARGEST_HEAD);
        http.keep_alive(self.is_admitted);
        let service =
            hyper::service::service_fn(|request: Request<_>| self.respond(request.map(Body::new)));
        let mut serving = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = serving.as_mut() => return,
            _ = stopping.changed() => serving.as_mut().graceful_shutdown(),
        }
        // How the last request ends is the client's business.
        let _ = serving.await;
    }

    async fn respond(&self, mut request: Request) -> Result<Response, Infallible> {
        request
            .extensions_mut()
            .insert(ConnectInfo(Peer::Network(self.gate.clone())));
        let mut response = match self.gate.check(request.headers()) {
            Ok(()) if self.is_admitted => self.routes.clone().oneshot(request).await?,
            Ok(()) => Refusal::from(overloaded("connections")).into_response(),
            Err(refusal) => refusal.into_response(),
        };
        response.headers_mut().extend(GUARDS.iter().cloned());
        self.edge.count_response(response.status());
        Ok(response)
    }
}
