use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::{Change, Error, ErrorKind, Result};
use relevo_definitions::workspace::{OWN_FOLDER, SERVER_LOG};
use relevo_projections::describe;
use relevo_service::canary::Rounds;
use serde_json::json;

use super::Context;
use super::signals::stop_requests;
use crate::api::Client;
use crate::host::{Holder, Host, Resident, Role, Triggers};
use crate::output::one_line;

#[derive(clap::Args)]
pub struct Args {
    /// The address of the HTTP API; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
    /// Processes at once [default: `concurrency` in the settings, or 8]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    slots: Option<NonZeroUsize>,
}

pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = context.waiting_client()?;
    let host = take_store(&client)?;
    let stops = stop_requests()?;
    let cannot_listen = |error| Error::invalid(format!("cannot listen on {}: {error}", args.listen)).at("--listen");
    let listener = TcpListener::bind(args.listen).map_err(cannot_listen)?;
    let url = format!("http://{}", listener.local_addr().map_err(cannot_listen)?);
    if !args.listen.ip().is_loopback() {
        tracing::warn!("the API is open beyond this machine, and it is not encrypted");
    }
    let own = client.workspace.root.join(OWN_FOLDER);
    let (token, mut logged) = (owner_token(&own.join("token"))?, host.engine.log().head()?.seq());
    let resident = Resident::start(host, args.slots.map(NonZeroUsize::get), None, Some((listener, token)))?;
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
    tracing::info!(url, workspace = %client.workspace.root.display(), "serving");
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

fn owner_token(path: &Path) -> Result<String> {
    if let Some(token) = std::fs::read_to_string(path).ok().filter(|token| token.trim().len() >= 32) {
        return Ok(token.trim().to_owned());
    }
    let token = [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat();
    let file = std::fs::File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
    file.and_then(|mut file| std::io::Write::write_all(&mut file, token.as_bytes()))
        .map_err(|error| Error::io("write", path, error))?;
    Ok(token)
}

/// The server's log is the audit trail as it happens, without the everyday events unless `-v` asks for them.
fn log_events(host: &Host, logged: &mut relevo_core::Seq) -> Duration {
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
