//! From `store.url` to a way of connecting.
//!
//! The driver parses the URL, but it knows neither `sslrootcert` nor all of libpq's values for
//! `sslmode`. So those two are taken out of the URL first, and decide how TLS is set up.

use std::error::Error as _;
use std::fmt::Display;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use relevo_core::{Error, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

const TIME_TO_CONNECT: Duration = Duration::from_secs(2);

/// Where a database is, and how to connect to it.
#[derive(Clone)]
pub struct Address {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
}

/// A URL with its settings for TLS taken out.
struct SplitUrl<'a> {
    /// What the driver can parse.
    rest: String,
    /// The value of `sslmode`.
    mode: Option<&'a str>,
    /// The file that `sslrootcert` names. Without one, the system's authorities are trusted.
    authority: Option<&'a str>,
}

impl Address {
    /// Parses `store.url`. A file that it names is relative to `folder`.
    ///
    /// A connection that leaves this machine uses TLS unless `sslmode=disable` says otherwise, and
    /// with TLS the certificate is always checked.
    pub fn parse(url: &str, folder: &Path) -> Result<Self> {
        let url = SplitUrl::of(url);
        let mut config: Config = url
            .rest
            .parse()
            .map_err(|error| unusable(describe(&error)))?;
        let ssl_mode = url.ssl_mode(config.get_hosts())?;
        config
            .ssl_mode(ssl_mode)
            .target_session_attrs(TargetSessionAttrs::ReadWrite)
            .connect_timeout(TIME_TO_CONNECT)
            .application_name("relevo");
        let authority = url.authority.map(|file| folder.join(file));
        let tls = MakeRustlsConnect::new(tls_config(authority.as_deref(), ssl_mode)?);
        Ok(Self { config, tls })
    }
}

impl<'a> SplitUrl<'a> {
    fn of(url: &'a str) -> Self {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let mut mode = None;
        let mut authority = None;
        let mut others = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslrootcert", "system")) => authority = None,
                Some(("sslrootcert", file)) => authority = Some(file),
                Some(("sslmode", name)) => mode = Some(name),
                _ => others.push(pair),
            }
        }
        Self {
            rest: format!("{base}?{}", others.join("&")),
            mode,
            authority,
        }
    }

    /// TLS is either required or off. It is never merely tried, because anyone on the way could
    /// then turn it off.
    fn ssl_mode(&self, hosts: &[Host]) -> Result<SslMode> {
        match self.mode {
            Some("disable") => Ok(SslMode::Disable),
            Some("require" | "verify-ca" | "verify-full") => Ok(SslMode::Require),
            None | Some("allow" | "prefer") => {
                if self.authority.is_none() && hosts.iter().all(is_on_this_machine) {
                    Ok(SslMode::Disable)
                } else {
                    Ok(SslMode::Require)
                }
            }
            Some(other) => Err(unusable(format!("there is no sslmode `{other}`"))),
        }
    }
}

fn is_on_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        Host::Unix(_) => true,
    }
}

fn tls_config(authority: Option<&Path>, ssl_mode: SslMode) -> Result<ClientConfig> {
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(unusable)?;
    let builder = match authority {
        Some(file) => builder.with_root_certificates(read_authorities(file)?),
        // The driver wants a configuration even if it will not use it. An empty one also works on
        // a machine that has no certificates.
        None if ssl_mode == SslMode::Disable => {
            builder.with_root_certificates(RootCertStore::empty())
        }
        None => builder.with_platform_verifier().map_err(unusable)?,
    };
    Ok(builder.with_no_client_auth())
}

fn read_authorities(file: &Path) -> Result<RootCertStore> {
    let unreadable = |error| unusable(format!("{}: {error}", file.display()));
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file).map_err(unreadable)? {
        let certificate = certificate.map_err(unreadable)?;
        roots.add(certificate).map_err(unusable)?;
    }
    Ok(roots)
}

fn unusable(cause: impl Display) -> Error {
    Error::invalid(format!("`store.url` cannot be used: {cause}"))
        .with_hint("write it like postgres://USER:PASSWORD@HOST:5432/DATABASE?sslrootcert=FILE")
}

/// The driver's error with all its causes, which say more than it does itself.
pub fn describe(error: &tokio_postgres::Error) -> String {
    let mut messages = vec![error.to_string()];
    let mut next = error.source();
    while let Some(cause) = next {
        messages.push(cause.to_string());
        next = cause.source();
    }
    messages.join(": ")
}
