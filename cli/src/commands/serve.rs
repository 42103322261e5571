use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use relevo_core::{Change, Error, ErrorKind, Result};
use relevo_definitions::settings::SETTINGS_FILE;
use relevo_definitions::workspace::{OWN_FOLDER, SERVER_LOG, Workspace, expand_home};
use relevo_projections::describe;
use relevo_service::canary::{Rounds, store_failing};
use relevo_service::health::{Health, Status};
use relevo_service::notify::{self, Message};
use serde_json::json;

use super::Context;
use super::signals::stop_requests;
use crate::api::{Client, Network, tls_from};
use crate::host::{Holder, Host, Resident, Role, Share, Triggers};
use crate::output::one_line;

const FOLLOW_EVERY: Duration = Duration::from_millis(250);
const OUTAGE_WORTH_TELLING: Duration = Duration::from_secs(30);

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
    /// Leave commands and agents to remote workers, but for those that need the tag `server`
    #[arg(long)]
    only_tagged: bool,
}

pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = context.waiting_client()?;
    let workspace = client.own_workspace()?;
    let mut host = take_store(&client)?;
    let stops = stop_requests()?;
    let (network, url) = listen(&workspace, args).inspect_err(|_| host.engine.close())?;
    let (notice, draft) = (
        workspace.root.join(OWN_FOLDER).join("server.json"),
        workspace.root.join(OWN_FOLDER).join("server.draft"),
    );
    loop {
        let share = Share {
            slots: args.slots.map(NonZeroUsize::get),
            within: None,
            only_tagged: args.only_tagged,
        };
        let resident = Resident::start(host, share, Some(network.clone()))?;
        let is_ready = if resident.host.follows() {
            Ok(())
        } else {
            lead(&resident, &url)
        };
        let announced = fs::write(
            &draft,
            json!({ "url": url, "pid": std::process::id() }).to_string() + "\n",
        );
        if let Err(error) = announced.and_then(|()| fs::rename(&draft, &notice)) {
            tracing::warn!(%error, "cannot write server.json");
        }
        let doing = if resident.host.follows() {
            "following the leader"
        } else {
            "serving"
        };
        tracing::info!(url, workspace = %workspace.root.display(), "{doing}; `relevo open` shows the board in a browser");
        let goes_on = match is_ready {
            Err(error) if resident.host.shared.is_none() => Err(error),
            ready => Ok(ready.is_err() || outlasts(&resident.host, &stops)),
        };
        if resident.host.shared.is_none() {
            tracing::info!("stopping; running attempts go on, and the next engine adopts them");
        }
        if let Err(error) = workspace.require_in_place() {
            resident.leave();
            report_move(&workspace, &error);
            return Err(error);
        }
        let _ = fs::remove_file(&notice);
        resident.leave();
        let Some(next) = goes_on?
            .then(|| rejoin(&client, &stops))
            .transpose()?
            .flatten()
        else {
            return Ok(());
        };
        host = next;
    }
}

/// Waits until the server is to stop (false), or on a shared board until it is to lead or follow anew (true).
fn outlasts(host: &Host, stops: &Receiver<i32>) -> bool {
    while stops.recv_timeout(FOLLOW_EVERY).is_err() && host.workspace.is_in_place() {
        if host.shared.is_none() {
            continue;
        }
        if host.is_deposed() || (!host.follows() && host.has_gone_back()) {
            tracing::warn!("this server no longer leads the board");
            return true;
        }
        let follow = || {
            host.catch_up()
                .and_then(|standing| host.copy_recorded_files().map(|()| standing))
        };
        if host.follows()
            && !follow().is_ok_and(|standing| standing.is_some_and(|standing| standing.is_led))
        {
            return true;
        }
    }
    false
}

/// Tells the channels why the server stops. They are reached from the workspace's new folder, if that is known.
fn report_move(workspace: &Workspace, cause: &Error) {
    let followed = workspace.followed();
    let workspace = followed.as_ref().unwrap_or(workspace);
    let title = format!("Relevo is down in {}", workspace.name());
    let text = format!("{cause}\n{}", cause.hint().unwrap_or_default());
    let message = Message::new(workspace, "health", &title, &text);
    for (name, channel) in &workspace.settings.current().channels {
        if channel.alerts
            && let Err(failure) = notify::send(workspace, channel, &message)
        {
            tracing::warn!("the channel `{name}` was not told: {}", failure.cause);
        }
    }
}

/// Waits for the database, and tells the channels if that takes long: the log cannot. `None` if it is to stop.
fn rejoin(client: &Client, stops: &Receiver<i32>) -> Result<Option<Arc<Host>>> {
    let (start, mut last) = (Instant::now(), None);
    loop {
        let error = match take_store(client) {
            Ok(host) => {
                Health {
                    status: Status::Ok,
                    problems: Vec::new(),
                }
                .notify(&client.workspace);
                return Ok(Some(host));
            }
            Err(error) => error,
        };
        if !client.workspace.is_in_place() {
            report_move(&client.workspace, &error);
            return Err(error);
        }
        let is_final = error.kind() != ErrorKind::Unavailable;
        if is_final || start.elapsed() > OUTAGE_WORTH_TELLING {
            Health::down(store_failing(&error)).notify(&client.workspace);
        }
        if is_final {
            return Err(error);
        }
        if last.replace(error.clone()).as_ref() != Some(&error) {
            tracing::warn!(%error, "waiting for the store");
        }
        if stops.recv_timeout(2 * FOLLOW_EVERY).is_ok() {
            return Ok(None);
        }
    }
}

/// Starts what only a server does, and only the one that leads.
fn lead(resident: &Resident, url: &str) -> Result<()> {
    let host = &resident.host;
    host.keys.make_owners()?;
    host.shared
        .iter()
        .try_for_each(|shared| shared.database.renew(Some(url)).map(drop))?;
    let mut logged = host.engine.log().head()?.seq();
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
    resident.repeat(|host| {
        // A repository may be made around a running server. A failure is reported whenever the store is opened.
        let _ = host.workspace.protect_from_git();
        Duration::from_secs(1)
    });
    let mut rounds = Rounds::default();
    resident.repeat(move |host| {
        let next = rounds.tick(
            &host.engine,
            &host.workspace,
            &host.notifier,
            host.vitals.dispatch_problem(),
        );
        host.vitals.round_ended();
        trim_log(&host.workspace.root.join(OWN_FOLDER).join(SERVER_LOG));
        // At least every second, so that a shorter `round` takes effect.
        Duration::from(next).min(Duration::from_secs(1))
    });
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
        let engine = client
            .holder()?
            .filter(|holder| holder.role != Role::Command);
        match engine.or_else(|| {
            Holder::noted(&client.workspace.store).filter(|_| Instant::now() > deadline)
        }) {
            Some(holder) => {
                return Err(
                    Error::refused(format!("{holder} is already working this board"))
                        .with_hint("stop it first, or use it as it is"),
                );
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
        let _ = std::fs::copy(path, path.with_extension("old"))
            .and_then(|_| std::fs::File::create(path));
    }
}

/// Returns its URL too.
fn listen(workspace: &Workspace, args: &Args) -> Result<(Network, String)> {
    let (settings, noted) = (
        workspace.settings.current().server.clone(),
        workspace.store.join("port"),
    );
    let file = |path: &String| workspace.root.join(expand_home(path));
    let tls = match (&settings.tls_cert, &settings.tls_key) {
        (Some(certificate), Some(key)) => Some(tls_from(&file(certificate), &file(key))?),
        (None, None) => None,
        _ => {
            return Err(
                Error::invalid("TLS needs both `server.tls_cert` and `server.tls_key`")
                    .at(SETTINGS_FILE),
            );
        }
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
            let last = fs::read_to_string(&noted)
                .ok()
                .and_then(|port| port.trim().parse().ok())
                .unwrap_or(0);
            let listener = on_loopback(last)
                .or_else(|_| on_loopback(0))
                .map_err(|error| Error::unavailable(format!("cannot listen: {error}")))?;
            let _ = listener
                .local_addr()
                .and_then(|address| fs::write(&noted, address.port().to_string()));
            listener
        }
    };
    let address = listener
        .local_addr()
        .map_err(|error| Error::unavailable(format!("cannot listen: {error}")))?;
    let place = match settings
        .names
        .first()
        .filter(|_| tls.is_some() || !address.ip().is_loopback())
    {
        Some(name) => format!("{name}:{}", address.port()),
        None if address.ip().is_unspecified() => format!("localhost:{}", address.port()),
        None => address.to_string(),
    };
    let url = format!("{}://{place}", if tls.is_some() { "https" } else { "http" });
    Ok((
        Network {
            listener: listener.into(),
            tls,
            names: settings.names,
        },
        url,
    ))
}

/// The server's log is the audit trail as it happens, without the everyday events unless `-v` asks for them.
fn log_events(host: &Host, logged: &mut relevo_core::Seq) -> Duration {
    const MOST_EVENTS_A_SECOND: u64 = 5000;
    if let Some(head) = host
        .engine
        .log()
        .head()
        .ok()
        .filter(|head| head.seq().saturating_sub(*logged) > MOST_EVENTS_A_SECOND)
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
            Change::Failed { .. }
            | Change::Rescued { .. }
            | Change::Blocked { .. }
            | Change::AlertRaised { .. } => {
                tracing::warn!(card, attempt, "{kind} {}", what());
            }
            _ => tracing::debug!(card, attempt, "{kind} {}", what()),
        }
        ControlFlow::Continue(())
    });
    Duration::from_secs(1)
}
