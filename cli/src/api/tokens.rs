//! Named tokens, and signing a browser in.

use relevo_core::internal::Command;
use relevo_core::{Actor, Change, Error, Result, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::bearer;
use super::call::Call;
use super::operation::Nothing;
use crate::host::{NamedToken, TokenRole};

#[derive(clap::Args, Serialize, Deserialize)]
pub struct NewToken {
    /// Its name in the audit trail
    pub name: String,
    /// read sees everything; work also claims and completes; owner also adds, steers, and so runs commands
    #[arg(long, value_parser = crate::commands::named::<TokenRole>)]
    pub role: TokenRole,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Issued {
    pub token: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ticket {
    pub ticket: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Identity {
    actor: Actor,
    role: Option<TokenRole>,
    workspace: String,
}

pub fn whoami(call: &Call, _: Nothing) -> Result<Identity> {
    Ok(Identity {
        actor: call.actor.clone(),
        role: call.role,
        workspace: call.host.workspace.name(),
    })
}

fn require_person(call: &Call) -> Result<()> {
    if call.token.is_some() {
        Err(Error::refused("an attempt cannot deal in tokens"))
    } else {
        Ok(())
    }
}

pub fn list(call: &Call, _: Nothing) -> Result<Vec<NamedToken>> {
    require_person(call).and_then(|()| call.host.keys.list())
}

pub fn create(call: &Call, NewToken { name, role }: NewToken) -> Result<Issued> {
    require_person(call)?;
    if name.is_empty()
        || name.len() > 64
        || !name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.@".contains(c))
    {
        return Err(Error::invalid(
            "a token's name has up to 64 letters, digits, and `-_.@`",
        ));
    }
    let actor = if role == TokenRole::Work {
        Actor::worker(&name)
    } else {
        Actor::user(&name)
    };
    issue(
        call,
        &call.actor,
        NamedToken {
            name,
            role,
            actor,
            created: Time::now(),
            expires: None,
        },
    )
}

/// The event comes first, so that no token works without one.
fn issue(call: &Call, by: &Actor, token: NamedToken) -> Result<Issued> {
    let issued = Change::TokenIssued {
        name: token.name.clone(),
        role: token.role.to_string(),
    };
    call.host
        .keys
        .issue(token, || {
            call.host
                .engine
                .command(by, Command::Announce(issued))
                .map(drop)
        })
        .map(|token| Issued { token })
}

pub fn revoke(call: &Call, _: Nothing) -> Result<NamedToken> {
    require_person(call)?;
    revoke_named(call, call.param("name"))
}

fn revoke_named(call: &Call, name: &str) -> Result<NamedToken> {
    let token = call.host.keys.revoke(name)?;
    call.host
        .engine
        .command(
            &call.actor,
            Command::Announce(Change::TokenRevoked {
                name: name.to_owned(),
            }),
        )
        .map(|_| token)
}

#[derive(Deserialize)]
pub struct TicketFor {
    role: TokenRole,
}

pub fn ticket(call: &Call, TicketFor { role }: TicketFor) -> Result<Ticket> {
    require_person(call).map(|()| Ticket {
        ticket: call.host.keys.ticket(call.actor.clone(), role),
    })
}

pub fn sign_in(call: &Call, Ticket { ticket }: Ticket) -> Result<Issued> {
    let used = || {
        Error::refused("this link has been used, or is too old")
            .with_hint("`relevo open` makes another")
    };
    let token = call.host.keys.redeem(&ticket).ok_or_else(used)?;
    issue(call, &token.actor.clone(), token)
}

pub fn sign_out(call: &Call, _: Nothing) -> Result<Identity> {
    let session = bearer(&call.parts.headers)
        .and_then(|token| call.host.keys.named(token))
        .filter(|token| token.expires.is_some());
    session
        .map(|token| revoke_named(call, &token.name))
        .transpose()?;
    whoami(call, Nothing {})
}
