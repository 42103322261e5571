//! The server's life, in terms: stretches of time in which it holds the store in one role.
//!
//! On a board of its own a server has one term, from start to stop. On a shared board it begins
//! another whenever it must change between leading and following.

use std::fs;
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use relevo_core::internal::replace_file;
use relevo_core::{Error, ErrorKind, Result};
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};
use relevo_host::Host;
use relevo_host::health::Health;
use relevo_host::notify::{self, Message};
use relevo_host::services::dispatcher::Share;
use relevo_host::supervisor::store_failing;
use relevo_protocol::client::Client;
use relevo_protocol::holder::{Holder, Role};
use serde_json::json;

use super::listening::{ListenArgs, Listening, listen};
use crate::commands::context::Context;
use crate::commands::signals::stop_requests;
use crate::station::Station;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const REJOIN_EVERY: Duration = Duration::from_millis(500);
const OUTAGE_WORTH_TELLING: Duration = Duration::from_secs(30);

/// The arguments of `relevo serve`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    listening: ListenArgs,
    /// Processes at once [default: `concurrency` in the settings, or 8]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    slots: Option<NonZeroUsize>,
    /// Leave commands and agents to remote workers, but for those that need the tag `server`
    #[arg(long)]
    only_tagged: bool,
}

/// What follows a term.
#[derive(PartialEq)]
enum Next {
    Stop,
    Rejoin,
}

/// Serves until a signal comes, or the workspace is moved away.
pub fn run(context: &Context, args: &Args) -> Result<()> {
    let client = context.waiting_client()?;
    let workspace = client.own_workspace()?;
    let mut host = take_store(&client)?;
    let stops = stop_requests()?;
    let listening = listen(&workspace, &args.listening).inspect_err(|_| host.close())?;
    let share = Share {
        slots: args.slots.map(NonZeroUsize::get),
        within: None,
        only_tagged: args.only_tagged,
    };
    loop {
        let next = serve_term(host, share, &listening, &stops);
        require_in_place(&workspace)?;
        if next? == Next::Stop {
            return Ok(());
        }
        match rejoin(&client, &stops)? {
            Some(next_host) => host = next_host,
            None => return Ok(()),
        }
    }
}

fn serve_term(
    host: Host,
    share: Share,
    listening: &Listening,
    stops: &Receiver<i32>,
) -> Result<Next> {
    let workspace = host.board.workspace.clone();
    let url = &listening.url;
    if let Err(error) = take_up_lead(&host, url) {
        host.close();
        if host.shared.is_none() {
            return Err(error);
        }
        tracing::warn!(%error, "cannot take up the lead");
        return Ok(Next::Rejoin);
    }
    let station = Station::start(host, share, Some(listening.network.clone()))?;
    let notice = workspace.root.join(OWN_FOLDER).join("server.json");
    let about = json!({ "url": url, "pid": std::process::id() });
    if let Err(error) = replace_file(&notice, format!("{about}\n").as_bytes()) {
        tracing::warn!(%error, "cannot write server.json");
    }
    let doing = if station.host.board.follows {
        "following the leader"
    } else {
        "serving"
    };
    tracing::info!(url, workspace = %workspace.root.display(), "{doing}; `relevo open` shows the board in a browser");

    let next = wait_for_end_of_term(&station.host, stops);
    if station.host.shared.is_none() {
        tracing::info!("stopping; running attempts go on, and the next engine adopts them");
    }
    // After a move, whatever is at the old path is someone else's.
    if workspace.is_in_place()
        && let Err(error) = fs::remove_file(&notice)
    {
        tracing::warn!(%error, "cannot remove server.json");
    }
    station.stop();
    Ok(next)
}

/// Does what only the leading server does before it answers anyone.
fn take_up_lead(host: &Host, url: &str) -> Result<()> {
    if host.board.follows {
        return Ok(());
    }
    host.keys.make_owners()?;
    if let Some(shared) = &host.shared {
        shared.announce_url(url)?;
    }
    Ok(())
}

fn wait_for_end_of_term(host: &Host, stops: &Receiver<i32>) -> Next {
    while stops.recv_timeout(LOOK_EVERY).is_err() && host.board.workspace.is_in_place() {
        if host
            .shared
            .as_ref()
            .is_some_and(|shared| !shared.can_go_on())
        {
            return Next::Rejoin;
        }
    }
    Next::Stop
}

/// If the workspace has been moved, tells the channels why the server stops. They are reached from
/// its new folder, if that is known.
fn require_in_place(workspace: &Workspace) -> Result<()> {
    let Err(cause) = workspace.require_in_place() else {
        return Ok(());
    };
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
    Err(cause)
}

/// Waits for the database, and tells the channels if that takes long: the log cannot. `None` if the
/// server is to stop.
fn rejoin(client: &Client, stops: &Receiver<i32>) -> Result<Option<Host>> {
    let began = Instant::now();
    let mut last_error = None;
    loop {
        let error = match take_store(client) {
            Ok(host) => {
                tell(&Health::ok(), &client.workspace);
                return Ok(Some(host));
            }
            Err(error) => error,
        };
        require_in_place(&client.workspace)?;
        let is_final = error.kind() != ErrorKind::Unavailable;
        if is_final || began.elapsed() > OUTAGE_WORTH_TELLING {
            tell(&Health::down(store_failing(&error)), &client.workspace);
        }
        if is_final {
            return Err(error);
        }
        if last_error.as_ref() != Some(&error) {
            tracing::warn!(%error, "waiting for the store");
            last_error = Some(error);
        }
        if stops.recv_timeout(REJOIN_EVERY).is_ok() {
            return Ok(None);
        }
    }
}

fn tell(health: &Health, workspace: &Workspace) {
    for failure in health.notify(workspace) {
        // It is tried again twice a second for as long as the outage lasts, which has been logged.
        tracing::debug!("{failure}");
    }
}

/// Waits for commands that hold the store for a moment, but not for another engine.
fn take_store(client: &Client) -> Result<Host> {
    let deadline = Instant::now() + client.patience;
    loop {
        let busy = match Host::open(&client.workspace, Role::Serve) {
            Err(error) if error.kind() == ErrorKind::Busy => error,
            opened => return opened,
        };
        if let Some(engine) = client
            .holder()?
            .filter(|holder| holder.role != Role::Command)
        {
            return Err(already_working(&engine));
        }
        if Instant::now() > deadline {
            return Err(Holder::noted(&client.workspace.store)
                .map_or(busy, |silent| already_working(&silent)));
        }
        std::thread::sleep(Duration::from_millis(fastrand::u64(1..10)));
    }
}

fn already_working(holder: &Holder) -> Error {
    Error::refused(format!("{holder} is already working this board"))
        .with_hint("stop it first, or use it as it is")
}
