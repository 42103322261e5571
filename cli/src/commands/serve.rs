use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::{Change, Error, ErrorKind, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::{OWN_FOLDER, SERVER_LOG, Workspace, expand_home};
use relevo_projections::describe;
use relevo_service::canary::Rounds;
use serde_json::json;

use super::Context;
use super::signals::stop_requests;
use crate::api::{Client, Network, tls_from};
use crate::host::{Holder, Host, Resident, Role, Triggers};
use crate::output::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// The address of the HTTP API and the web board [default: `server.listen`, or a port of loopback that it keeps]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Listen beyond loopback without TLS, where anyone on the way can read a token and run commands with it
    #[arg(long)]
    insecure: bool,
    /// Processes at once [default: `concurrency` in the settings, or 8]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    slots: Option<NonZeroUsize>,
}

pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = context.waiting_client()?;
    let host = take_store(&client)?;
    let stops = stop_requests()?;
    let (network, url) = listen(&client.workspace, args).inspect_err(|_| host.engine.close())?;
    host.keys.make_owners()?;
    let (own, mut logged) = (client.workspace.root.join(OWN_FOLDER), host.engine.log().head()?.seq());
    let resident = Resident::start(host, args.slots.map(NonZeroUsize::get), None, Some(network))?;
    resident.repeat(move |host| log_events(host, &mut logged));
    let mut triggers = Triggers::default();
    resident.repeat(move |host| {
        let start = Instant::now();
        if let Err(error) = triggers.pass(host) {
            host.vitals.note_trouble(&error);
        }
        // However large the watched folders are, looking at them takes a twentieth of the time at most.
        (start.elapsed() * 20).clamp(Duration::from_secs(1), Duration::from_secs(30))
    });
    resident.repeat(Host::collect_daily);
    let mut rounds = Rounds::default();
    resident.repeat(move |host| {
        let next = rounds.tick(&host.engine, &host.workspace, &host.notifier, host.vitals.dispatch_problem());
        host.vitals.round_ended();
        trim_log(&host.workspace.root.join(OWN_FOLDER).join(SERVER_LOG));
        // At least every second, so that a shorter `round` takes effect.
        Duration::from(next).min(Duration::from_secs(1))
    });
    let (notice, draft) = (own.join("server.json"), own.join("server.draft"));
    let announced = std::fs::write(&draft, json!({ "url": url, "pid": std::process::id() }).to_string() + "\n");
    if let Err(error) = announced.and_then(|()| std::fs::rename(&draft, &notice)) {
        tracing::warn!(%error, "cannot write server.json");
    }
    tracing::info!(url, workspace = %client.workspace.root.display(), "serving; `relevo open` shows the board in a browser");
    let _ = stops.recv();
    tracing::info!("stopping; running attempts go on, and the next engine adopts them");
    let _ = std::fs::remove_file(notice);
    resident.leave();
    Ok(())
}

/// Waits for commands that hold the store for a moment, but not for another engine.
fn take_store(client: &Client) -> Result<Arc<Host>> {
    let deadline = Instant::now() + client.patience;
    loop {
        let busy = match Host::open(&client.workspace, Role::Serve) {
            Err(error) if error.kind() == ErrorKind::Busy => error,
            opened => return opened,
        };
        let engine = client.holder()?.filter(|holder| holder.role != Role::Command);
        match engine.or_else(|| Holder::noted(&client.workspace.store).filter(|_| Instant::now() > deadline)) {
            Some(holder) => {
                return Err(Error::refused(format!("{holder} is already working this board"))
                    .with_hint("stop it first, or use it as it is"));
            }
            None if Instant::now() > deadline => return Err(busy),
            None => std::thread::sleep(Duration::from_millis(fastrand::u64(1..10))),
        }
    }
}

/// launchd appends to this file for ever, and never reopens it.
fn trim_log(path: &Path) {
    const LARGEST: u64 = 8 << 20;
    if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
        let _ = std::fs::copy(path, path.with_extension("old")).and_then(|_| std::fs::File::create(path));
    }
}

/// Returns its URL too.
fn listen(workspace: &Workspace, args: &Args) -> Result<(Network, String)> {
    let (settings, noted) = (workspace.settings.current().server.clone(), workspace.store.join("port"));
    let file = |path: &String| workspace.root.join(expand_home(path));
    let tls = match (&settings.tls_cert, &settings.tls_key) {
        (Some(certificate), Some(key)) => Some(tls_from(&file(certificate), &file(key))?),
        (None, None) => None,
        _ => return Err(Error::invalid("TLS needs both `server.tls_cert` and `server.tls_key`").at(SETTINGS_FILE)),
    };
    let on_loopback = |port: u16| TcpListener::bind((std::net::Ipv4Addr::LOCALHOST, port));
    let listener = match args.listen.or(settings.listen) {
        Some(address) if !address.ip().is_loopback() && tls.is_none() && !args.insecure => {
            return Err(Error::invalid(format!("{address} is open beyond this machine, and this API runs commands"))
                .with_hint("set `server.tls_cert` and `server.tls_key` in relevo.toml; or, on a network that you trust, pass --insecure"));
        }
        Some(address) => TcpListener::bind(address)
            .map_err(|error| Error::invalid(format!("cannot listen on {address}: {error}")))?,
        // The same port as last time, so that links keep working and an open page finds it again.
        None => {
            let last = fs::read_to_string(&noted).ok().and_then(|port| port.trim().parse().ok()).unwrap_or(0);
            let listener = on_loopback(last)
                .or_else(|_| on_loopback(0))
                .map_err(|error| Error::unavailable(format!("cannot listen: {error}")))?;
            let _ = listener.local_addr().and_then(|address| fs::write(&noted, address.port().to_string()));
            listener
        }
    };
    let address = listener.local_addr().map_err(|error| Error::unavailable(format!("cannot listen: {error}")))?;
    let place = match settings.names.first().filter(|_| tls.is_some() || !address.ip().is_loopback()) {
        Some(name) => format!("{name}:{}", address.port()),
        None if address.ip().is_unspecified() => format!("localhost:{}", address.port()),
        None => address.to_string(),
    };
    let url = format!("{}://{place}", if tls.is_some() { "https" } else { "http" });
    Ok((Network { listener, tls, names: settings.names }, url))
}

/// The server's log is the audit trail as it happens, without the everyday events unless `-v` asks for them.
fn log_events(host: &Host, logged: &mut relevo_core::Seq) -> Duration {
    const MOST_EVENTS_A_SECOND: u64 = 5000;
    if let Some(head) =
        host.engine.log().head().ok().filter(|head| head.seq().saturating_sub(*logged) > MOST_EVENTS_A_SECOND)
    {
        tracing::info!(
            "events {} to {} came too fast to be shown here; `relevo events` has them",
            *logged + 1,
            head.seq()
        );
        *logged = head.seq();
    }
    let _ = host.engine.log().scan(*logged, |event| {
        *logged = event.seq;
        let (card, attempt, kind) = (event.card, event.attempt, event.change.kind());
        let what = || one_line(&describe(&event.change));
        match event.change {
            Change::Completed { .. } | Change::Cancelled { .. } | Change::AlertCleared { .. } => {
                tracing::info!(card, attempt, "{kind} {}", what())
            }
            Change::Failed { .. } | Change::Rescued { .. } | Change::Blocked { .. } | Change::AlertRaised { .. } => {
                tracing::warn!(card, attempt, "{kind} {}", what());
            }
            _ => tracing::debug!(card, attempt, "{kind} {}", what()),
        }
        ControlFlow::Continue(())
    });
    Duration::from_secs(1)
}
