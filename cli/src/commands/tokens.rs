//! `tokens` and `open`: ways in to the HTTP API.

use std::fs;
use std::process::{Command, Stdio};

use axum::http::Method;
use relevo_core::{Error, Result};
use relevo_definitions::workspace::OWN_FOLDER;
use serde_json::{Value, json};

use super::context::Context;
use crate::output::{Table, local_time, print, say};
use relevo_protocol::client::route;
use relevo_protocol::flags::named;
use relevo_protocol::holder::Role;
use relevo_protocol::tokens::{Issued, NewToken, Ticket};
use relevo_protocol::tokens::{NamedToken, TokenRole};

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

#[derive(clap::Args)]
pub struct Open {
    /// Only print the link, which works once and for two minutes
    #[arg(long)]
    print: bool,
    /// What that browser may do: read or owner
    #[arg(long, default_value = "owner", value_parser = named::<TokenRole>)]
    role: TokenRole,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let client = context.client()?;
    match args.verb {
        Some(Verb::Create(token)) => context.show(
            client.post("/v1/tokens", json!(token))?,
            |Issued { token }| print(token),
        ),
        Some(Verb::Revoke { name }) => {
            context.show(
                client.send(
                    Method::DELETE,
                    &route("tokens", &name, ""),
                    (),
                    Default::default(),
                )?,
                |_: NamedToken| say(format!("`{name}` is revoked")),
            );
        }
        None => {
            let (tokens, mut table) = (
                client.get::<Vec<NamedToken>>("/v1/tokens", ())?,
                Table::new(&["NAME", "ROLE", "ACTOR", "CREATED", "EXPIRES"], 5),
            );
            tokens
                .is_empty()
                .then(|| say("no named tokens; `relevo tokens create NAME --role work` makes one"));
            for token in tokens {
                let row = [
                    token.name.clone(),
                    token.role.to_string(),
                    token.actor.to_string(),
                    local_time(token.created),
                    token.expires.map(local_time).unwrap_or_default(),
                ];
                context.show(token, |_| table.row(row));
            }
            table.print();
        }
    }
    Ok(())
}

pub fn open(context: &Context, args: &Open) -> Result<()> {
    let client = context.client()?;
    let notice = fs::read(client.workspace.root.join(OWN_FOLDER).join("server.json"))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
    let server = client.holder()?.filter(|holder| holder.role == Role::Serve);
    let Some(url) = server
        .and(notice.as_ref())
        .and_then(|notice| notice["url"].as_str())
    else {
        return Err(Error::refused("no server is running")
            .with_hint("`relevo serve`, or `relevo service install`"));
    };
    let Ticket { ticket } = client.post("/v1/tickets", json!({ "role": args.role }))?;
    // After the `#`, so that it is never sent to a server as part of an address.
    let link = format!("{url}/#ticket={ticket}");
    let opener = std::env::var("BROWSER").unwrap_or_else(|_| {
        if cfg!(target_os = "macos") {
            "open"
        } else {
            "xdg-open"
        }
        .to_owned()
    });
    let open_browser = || {
        Command::new(opener)
            .arg(&link)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    };
    if !args.print && !context.json && open_browser().is_ok() {
        say(format!(
            "opening {url}; if no browser appears, `relevo open --print` gives a link"
        ));
    } else {
        context.show(json!({ "url": link }), |_| print(&link));
    }
    Ok(())
}
