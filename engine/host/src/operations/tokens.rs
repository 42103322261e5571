//! Named tokens, and signing a browser in and out.

use relevo_core::internal::Command;
use relevo_core::{Actor, Change, Error, Result, Time};
use relevo_definitions::flows::machine_zone;
use relevo_definitions::times::{Toward, parse_time};
use relevo_protocol::tokens::{
    Identity, Issued, NamedToken, NewTicket, NewToken, Ticket, TokenRole,
};

use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::keys::{BROWSER, Keys, Tickets};

const LONGEST_NAME: usize = 64;

/// Who the caller is.
pub fn whoami(board: &OpenBoard, caller: &Caller) -> Identity {
    Identity {
        actor: caller.actor.clone(),
        role: caller.role,
        workspace: board.workspace.name(),
        zone: machine_zone().to_string(),
    }
}

/// The valid named tokens.
pub fn list(keys: &Keys, caller: &Caller) -> Result<Vec<NamedToken>> {
    require_person(caller)?;
    keys.list()
}

/// Makes a named token.
pub fn create(board: &OpenBoard, keys: &Keys, caller: &Caller, wanted: NewToken) -> Result<Issued> {
    require_person(caller)?;
    let NewToken {
        name,
        role,
        expires,
        scope,
    } = wanted;
    let expires = expires
        .map(|text| parse_time(&text, Toward::Future).map_err(|error| error.at("--expires")))
        .transpose()?;
    if expires.is_some_and(|expires| expires <= Time::now()) {
        return Err(Error::invalid("that time has passed").at("--expires"));
    }
    for flow in &scope.flows {
        board.workspace.flows.get(flow)?;
    }
    let is_plain = name
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.@".contains(c));
    if name.is_empty() || name.len() > LONGEST_NAME || !is_plain {
        return Err(Error::invalid(
            "a token's name has up to 64 letters, digits, and `-_.@`",
        ));
    }
    let actor = if role == TokenRole::Work {
        Actor::worker(&name)
    } else {
        Actor::user(&name)
    };
    let token = NamedToken {
        name,
        role,
        actor,
        created: Time::now(),
        expires,
        scope,
    };
    issue(board, keys, &caller.actor, token)
}

/// Ends a named token at once.
pub fn revoke(board: &OpenBoard, keys: &Keys, caller: &Caller, name: &str) -> Result<NamedToken> {
    require_person(caller)?;
    let token = keys.revoke(name)?;
    let revoked = Change::TokenRevoked {
        name: name.to_owned(),
    };
    board
        .engine
        .command(&caller.actor, Command::Announce(revoked))?;
    Ok(token)
}

/// A ticket with which a browser can sign in as the caller.
pub fn ticket(tickets: &Tickets, caller: &Caller, wanted: NewTicket) -> Result<Ticket> {
    require_person(caller)?;
    Ok(Ticket {
        ticket: tickets.issue(caller.actor.clone(), wanted.role),
    })
}

/// Trades a ticket for a browser's token.
pub fn sign_in(
    board: &OpenBoard,
    keys: &Keys,
    tickets: &Tickets,
    ticket: Ticket,
) -> Result<Issued> {
    let Some(token) = tickets.redeem(&ticket.ticket) else {
        return Err(Error::refused("this link has been used, or is too old")
            .with_hint("`relevo open` makes another"));
    };
    let actor = token.actor.clone();
    issue(board, keys, &actor, token)
}

/// Revokes the token that the caller showed, if it is a browser's.
pub fn sign_out(
    board: &OpenBoard,
    keys: &Keys,
    caller: &Caller,
    secret: Option<&str>,
) -> Result<Identity> {
    if let Some(token) = secret.and_then(|secret| keys.named(secret))
        && token.expires.is_some()
        && token.name.starts_with(BROWSER)
    {
        revoke(board, keys, caller, &token.name)?;
    }
    Ok(whoami(board, caller))
}

fn require_person(caller: &Caller) -> Result<()> {
    if caller.token.is_some() {
        return Err(Error::refused("an attempt cannot deal in tokens"));
    }
    Ok(())
}

/// The event comes first, so that no token works without one.
fn issue(board: &OpenBoard, keys: &Keys, by: &Actor, token: NamedToken) -> Result<Issued> {
    let issued = Change::TokenIssued {
        name: token.name.clone(),
        role: token.role.to_string(),
    };
    let record = || {
        board.engine.command(by, Command::Announce(issued))?;
        Ok(())
    };
    Ok(Issued {
        token: keys.issue(token, record)?,
    })
}
