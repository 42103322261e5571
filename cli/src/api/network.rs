//! The listener for other programs and browsers.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{self, ConnectInfo};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use hyper_util::rt::{TokioIo, TokioTimer};
use relevo_core::{Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use super::access::{Gate, Peer};
use super::load::{Load, overloaded};
use super::router::{refuse, router};
use super::web;
use crate::host::Host;

/// For a handshake, and for a request's head; an idle connection is closed after it too.
const PATIENCE: Duration = Duration::from_secs(30);
const MOST_CONNECTIONS: u64 = 1024;
/// Those past the limit are told so, up to this many at once.
const MOST_TURNED_AWAY: usize = 32;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

#[derive(Clone)]
pub struct Network {
    pub listener: Arc<std::net::TcpListener>,
    pub tls: Option<TlsAcceptor>,
    pub names: Vec<String>,
}

pub fn tls_from(certificate: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unusable = |path: &Path, cause: &dyn std::fmt::Display| {
        Error::invalid(format!(
            "{} cannot be used for TLS: {cause}",
            path.display()
        ))
    };
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(certificate, &error))?;
    let secret = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?;
    // Deprecated for lacking post-quantum key exchange; the other provider adds a minute to the build.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let versions = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions();
    let config =
        versions.and_then(|config| config.with_no_client_auth().with_single_cert(chain, secret));
    Ok(Arc::new(config.map_err(|error| unusable(certificate, &error))?).into())
}

impl Network {
    /// Ends once `stopping` is set and its connections have finished their requests.
    pub fn serve(
        self,
        host: Arc<Host>,
        mut stopping: watch::Receiver<bool>,
    ) -> io::Result<impl Future<Output = ()>> {
        self.listener.set_nonblocking(true)?;
        let listener = tokio::net::TcpListener::from_std(self.listener.try_clone()?)?;
        let (gate, routes) = (
            Arc::new(Gate {
                names: self.names,
                load: Load::default(),
            }),
            router(host.clone()).merge(web::router()),
        );
        // Attempts need descriptors too.
        let most = rustix::process::getrlimit(rustix::process::Resource::Nofile)
            .current
            .map_or(MOST_CONNECTIONS, |files| MOST_CONNECTIONS.min(files / 2));
        let [seats, standing] =
            [most as usize, MOST_TURNED_AWAY].map(|permits| Arc::new(Semaphore::new(permits)));
        Ok(async move {
            loop {
                let accepted = tokio::select! { accepted = listener.accept() => accepted, _ = stopping.changed() => break };
                let Ok((stream, _)) = accepted else {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                };
                let seat = seats.clone().try_acquire_owned();
                let connection = Connection {
                    host: host.clone(),
                    gate: gate.clone(),
                    routes: routes.clone(),
                    is_seated: seat.is_ok(),
                };
                let Ok(place) = seat.or_else(|_| standing.clone().try_acquire_owned()) else {
                    continue;
                };
                let (tls, stopping, _) =
                    (self.tls.clone(), stopping.clone(), stream.set_nodelay(true));
                tokio::spawn(async move {
                    let _place = place;
                    match tls {
                        None => connection.serve(stream, stopping).await,
                        Some(tls) => {
                            if let Ok(Ok(stream)) =
                                tokio::time::timeout(PATIENCE, tls.accept(stream)).await
                            {
                                connection.serve(stream, stopping).await;
                            }
                        }
                    }
                });
            }
            drop(listener);
            let _ = seats.acquire_many(most as u32).await;
        })
    }
}

#[derive(Clone)]
struct Connection {
    host: Arc<Host>,
    gate: Arc<Gate>,
    routes: axum::Router,
    is_seated: bool,
}

impl Connection {
    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        mut stopping: watch::Receiver<bool>,
    ) {
        let mut http = hyper::server::conn::http1::Builder::new();
        let patience = if self.is_seated {
            PATIENCE
        } else {
            Duration::from_secs(1)
        };
        http.timer(TokioTimer::new())
            .header_read_timeout(patience)
            .max_buf_size(64 << 10)
            .keep_alive(self.is_seated);
        let service = hyper::service::service_fn(|request: extract::Request<_>| {
            self.clone().respond(request.map(axum::body::Body::new))
        });
        let mut serving = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
        tokio::select! { _ = serving.as_mut() => return, _ = stopping.changed() => serving.as_mut().graceful_shutdown() }
        let _ = serving.await;
    }

    async fn respond(
        self,
        mut request: extract::Request,
    ) -> Result<Response, std::convert::Infallible> {
        request
            .extensions_mut()
            .insert(ConnectInfo(Peer::Network(self.gate.clone())));
        let mut response = match self.gate.check(request.headers()) {
            Ok(()) if self.is_seated => self.routes.oneshot(request).await?,
            Ok(()) => refuse((StatusCode::TOO_MANY_REQUESTS, overloaded("connections"))),
            Err(refusal) => refuse(refusal),
        };
        let guards = [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        response
            .headers_mut()
            .extend(guards.map(|(name, value)| (name, HeaderValue::from_static(value))));
        self.host.vitals.count_response(response.status().as_u16());
        Ok(response)
    }
}
