//! From `store.url` to a way of connecting.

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

#[derive(Clone)]
pub struct Address {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
}

fn wrong(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("`store.url` cannot be used: {cause}"))
        .with_hint("write it like postgres://USER:PASSWORD@HOST:5432/DATABASE?sslrootcert=FILE")
}

impl Address {
    /// Beyond this machine it takes TLS unless `sslmode=disable` says otherwise, and a certificate is always checked.
    pub fn parse(url: &str, folder: &Path) -> Result<Self> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut authority, mut mode, mut others) = (None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslrootcert", file)) => {
                    authority = Some(file).filter(|file| *file != "system")
                }
                Some(("sslmode", name)) => mode = Some(name),
                _ => others.push(pair),
            }
        }
        let mut config: Config = format!("{base}?{}", others.join("&"))
            .parse()
            .map_err(|error| wrong(describe(&error)))?;
        let is_near = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost"
                    || name
                        .parse()
                        .is_ok_and(|address: IpAddr| address.is_loopback())
            }
            Host::Unix(_) => true,
        };
        let is_plain = match mode {
            None | Some("allow" | "prefer") => {
                authority.is_none() && config.get_hosts().iter().all(is_near)
            }
            Some("disable") => true,
            Some("require" | "verify-ca" | "verify-full") => false,
            Some(other) => return Err(wrong(format_args!("there is no sslmode `{other}`"))),
        };
        config.ssl_mode(if is_plain {
            SslMode::Disable
        } else {
            SslMode::Require
        });
        config
            .target_session_attrs(TargetSessionAttrs::ReadWrite)
            .connect_timeout(TIME_TO_CONNECT);
        config.application_name("relevo");
        Ok(Self {
            config,
            tls: MakeRustlsConnect::new(tls(
                authority.map(|file| folder.join(file)).as_deref(),
                is_plain,
            )?),
        })
    }
}

fn tls(authority: Option<&Path>, is_plain: bool) -> Result<ClientConfig> {
    #[allow(deprecated)]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(wrong)?;
    let mut roots = RootCertStore::empty();
    if let Some(file) = authority {
        let unreadable = |error| wrong(format_args!("{}: {error}", file.display()));
        for certificate in CertificateDer::pem_file_iter(file).map_err(unreadable)? {
            roots.add(certificate.map_err(unreadable)?).map_err(wrong)?;
        }
    } else if !is_plain {
        return Ok(builder
            .with_platform_verifier()
            .map_err(wrong)?
            .with_no_client_auth());
    }
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// With its causes, which say more than it does.
pub fn describe(error: &tokio_postgres::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
        error.source()
    });
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
