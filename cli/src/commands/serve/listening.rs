//! Choosing the address to listen on, and the URL to be known by.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use relevo_core::{Error, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::{Workspace, expand_home};
use tokio_rustls::TlsAcceptor;

use crate::http::{Network, tls_from};

/// Where to listen.
#[derive(clap::Args)]
pub struct ListenArgs {
    /// The address of the HTTP API and the web board [default: `server.listen`, or a port of loopback that it keeps]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Listen beyond loopback without TLS, where anyone on the way can read a token and run commands with it
    #[arg(long)]
    insecure: bool,
}

/// An address that has been bound.
pub struct Listening {
    pub network: Network,
    pub url: String,
}

/// Binds the address of the options or the settings, or else a port of loopback.
pub fn listen(workspace: &Workspace, args: &ListenArgs) -> Result<Listening> {
    let settings = workspace.settings.current().server.clone();
    let tls = tls_of(workspace)?;
    let listener = match args.listen.or(settings.listen) {
        Some(address) if !address.ip().is_loopback() && tls.is_none() && !args.insecure => {
            let hint = "set `server.tls_cert` and `server.tls_key` in relevo.toml; \
                or, on a network that you trust, pass --insecure";
            return Err(Error::invalid(format!(
                "{address} is open beyond this machine, and this API runs commands"
            ))
            .with_hint(hint));
        }
        Some(address) => TcpListener::bind(address)
            .map_err(|error| Error::invalid(format!("cannot listen on {address}: {error}")))?,
        None => on_usual_port(workspace)?,
    };
    let address = listener.local_addr().map_err(cannot_listen)?;
    let goes_by_name = tls.is_some() || !address.ip().is_loopback();
    let place = match settings.names.first() {
        Some(name) if goes_by_name => format!("{name}:{}", address.port()),
        _ if address.ip().is_unspecified() => format!("localhost:{}", address.port()),
        _ => address.to_string(),
    };
    let scheme = if tls.is_some() { "https" } else { "http" };
    Ok(Listening {
        url: format!("{scheme}://{place}"),
        network: Network {
            listener: listener.into(),
            tls,
            names: settings.names,
        },
    })
}

fn tls_of(workspace: &Workspace) -> Result<Option<TlsAcceptor>> {
    let settings = &workspace.settings.current().server;
    let locate = |path: &String| workspace.root.join(expand_home(path));
    match (&settings.tls_cert, &settings.tls_key) {
        (Some(certificate), Some(key)) => tls_from(&locate(certificate), &locate(key)).map(Some),
        (None, None) => Ok(None),
        _ => Err(
            Error::invalid("TLS needs both `server.tls_cert` and `server.tls_key`")
                .at(SETTINGS_FILE),
        ),
    }
}

/// The same port as last time if that is free, so that links keep working and an open page finds
/// the server again.
fn on_usual_port(workspace: &Workspace) -> Result<TcpListener> {
    const ANY_PORT: u16 = 0;
    let note = workspace.store.join("port");
    // With no note that can be read, any port will do.
    let last_port = fs::read_to_string(&note)
        .unwrap_or_default()
        .trim()
        .parse()
        .unwrap_or(ANY_PORT);
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = bind(last_port)
        .or_else(|_| bind(ANY_PORT))
        .map_err(cannot_listen)?;
    let port = listener.local_addr().map_err(cannot_listen)?.port();
    if port != last_port
        && let Err(error) = fs::write(&note, port.to_string())
    {
        tracing::warn!(%error, "cannot note the port, so the next server may have another");
    }
    Ok(listener)
}

fn cannot_listen(error: std::io::Error) -> Error {
    Error::unavailable(format!("cannot listen: {error}"))
}
