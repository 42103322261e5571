//! `relevo tokens` and `relevo open`: ways in to the HTTP API.
//!
//! A program gets a named token. A browser gets a link with a ticket, which it trades for a session.

use std::process::{Child, Command, Stdio};
use std::{fs, io};

use relevo_core::{Error, Result};
use relevo_definitions::workspace::{OWN_FOLDER, Workspace};
use relevo_protocol::client::{Bytes, Client, Method, route};
use relevo_protocol::flags::named;
use relevo_protocol::holder::Role;
use relevo_protocol::tokens::{Issued, NamedToken, NewToken, Ticket, TokenRole};
use serde_json::{Value, json};

use super::context::Context;
use crate::output::{Table, local_time, print, say};

const SYSTEM_OPENER: &str = if cfg!(target_os = "macos") {
    "open"
} else {
    "xdg-open"
};

/// The arguments of `relevo tokens`.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Make a token and print it; it cannot be shown again
    Create(NewToken),
    /// Make a token stop working at once
    Revoke { name: String },
}

/// The arguments of `relevo open`.
#[derive(clap::Args)]
pub struct Open {
    /// Only print the link, which works once and for two minutes
    #[arg(long)]
    print: bool,
    /// What that browser may do: read or owner
    #[arg(long, default_value = "owner", value_parser = named::<TokenRole>)]
    role: TokenRole,
}

/// With no verb, it lists the tokens.
pub fn run(context: &Context, args: Args) -> Result<()> {
    let client = context.client()?;
    match args.verb {
        Some(Verb::Create(token)) => {
            let issued: Issued = client.post("/v1/tokens", json!(token))?;
            context.show(issued, |issued| print(issued.token));
        }
        Some(Verb::Revoke { name }) => {
            let route = route("tokens", &name, "");
            let revoked: NamedToken = client.send(Method::DELETE, &route, (), Bytes::new())?;
            context.show(revoked, |_| say(format!("`{name}` is revoked")));
        }
        None => list(context, &client)?,
    }
    Ok(())
}

fn list(context: &Context, client: &Client) -> Result<()> {
    let tokens: Vec<NamedToken> = client.get("/v1/tokens", ())?;
    if tokens.is_empty() {
        say("no named tokens; `relevo tokens create NAME --role work` makes one");
    }
    let mut table = Table::new(
        &["NAME", "ROLE", "ACTOR", "CREATED", "EXPIRES", "ONLY FOR"],
        5,
    );
    for token in tokens {
        context.show(token, |token| table.row(row(token)));
    }
    table.print();
    Ok(())
}

fn row(token: NamedToken) -> [String; 6] {
    let queues = token
        .scope
        .queues
        .iter()
        .map(|name| format!("queue {name}"));
    let limits: Vec<_> = queues
        .chain(token.scope.flows.iter().map(|name| format!("flow {name}")))
        .collect();
    [
        token.name,
        token.role.to_string(),
        token.actor.to_string(),
        local_time(token.created),
        token.expires.map(local_time).unwrap_or_default(),
        limits.join(", "),
    ]
}

/// Opens the web board in a browser. If none can be started, it prints the link instead.
pub fn open(context: &Context, args: &Open) -> Result<()> {
    let client = context.client()?;
    let url = url_of_running_server(&client)?;
    let Ticket { ticket } = client.post("/v1/tickets", json!({ "role": args.role }))?;
    // After the `#`, so that the ticket is never sent to a server as part of an address.
    let link = format!("{url}/#ticket={ticket}");
    let wants_browser = !args.print && !context.wants_json();
    if wants_browser && start_browser(&link).is_ok() {
        say(format!(
            "opening {url}; if no browser appears, `relevo open --print` gives a link"
        ));
    } else {
        context.show(json!({ "url": link }), |_| print(&link));
    }
    Ok(())
}

fn url_of_running_server(client: &Client) -> Result<String> {
    // A server that was killed has left its URL behind, so one must answer too.
    if let Some(holder) = client.holder()?
        && holder.role == Role::Serve
        && let Some(url) = noted_url(&client.workspace)
    {
        return Ok(url);
    }
    Err(Error::refused("no server is running")
        .with_hint("`relevo serve`, or `relevo service install`"))
}

/// `None` if no server has left a note that can be read.
fn noted_url(workspace: &Workspace) -> Option<String> {
    let json = fs::read(workspace.root.join(OWN_FOLDER).join("server.json")).ok()?;
    let note: Value = serde_json::from_slice(&json).ok()?;
    note["url"].as_str().map(str::to_owned)
}

fn start_browser(link: &str) -> io::Result<Child> {
    let opener = std::env::var_os("BROWSER").unwrap_or_else(|| SYSTEM_OPENER.into());
    Command::new(opener)
        .arg(link)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
