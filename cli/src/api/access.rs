//! Who is calling, and whether they may.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use relevo_core::{Actor, Error, Result, Token};

use super::load::Load;
use super::operation::Access;
use crate::host::{Host, TokenRole};

/// Where a request came from.
#[derive(Clone)]
pub enum Peer {
    /// This process or the local socket, with the user that the system vouches for.
    Local(Actor),
    Network(Arc<Gate>),
}

/// What a network listener checks requests against.
pub struct Gate {
    /// The names that it answers to, besides `localhost` and addresses.
    pub names: Vec<String>,
    pub load: Load,
}

#[derive(Clone)]
pub struct Caller {
    pub actor: Actor,
    /// `None` for an attempt, and for whoever has shown no token.
    pub role: Option<TokenRole>,
    pub attempt: Option<Token>,
}

pub type Refusal = (StatusCode, Error);

pub fn text_of(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = text_of(headers, header::AUTHORIZATION)?;
    Some(
        value
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |(_, token)| token.trim()),
    )
}

impl Gate {
    /// A page elsewhere can make a browser call this server, also under a name that its author has pointed here.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = text_of(headers, header::HOST).unwrap_or_default();
        let is_ours = |name: &str| {
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self
                    .names
                    .iter()
                    .map(String::as_str)
                    .chain(["localhost"])
                    .any(|known| known.eq_ignore_ascii_case(name))
        };
        if host.contains('@')
            || !host
                .parse::<Authority>()
                .is_ok_and(|authority| is_ours(authority.host()))
        {
            let error = Error::refused("this server does not answer to that name")
                .with_hint("if it should, add it to `server.names` in relevo.toml");
            return Err((StatusCode::FORBIDDEN, error));
        }
        match text_of(headers, header::ORIGIN) {
            Some(origin)
                if origin
                    .split_once("://")
                    .is_none_or(|(_, from)| !from.eq_ignore_ascii_case(host)) =>
            {
                Err((
                    StatusCode::FORBIDDEN,
                    Error::refused("a page from another origin cannot call this server"),
                ))
            }
            _ => Ok(()),
        }
    }
}

pub fn identify(
    host: &Host,
    peer: &Peer,
    access: Access,
    bearer: Option<&str>,
) -> Result<Caller, Refusal> {
    let unknown = |message: &str| {
        let hint = "send `Authorization: Bearer TOKEN`; the owner's is in .relevo/token, and `relevo tokens create` makes others";
        (
            StatusCode::UNAUTHORIZED,
            Error::refused(message).with_hint(hint),
        )
    };
    let caller = match (peer, bearer) {
        (Peer::Local(user), None) => Caller {
            actor: user.clone(),
            role: Some(TokenRole::Owner),
            attempt: None,
        },
        _ if access == Access::Anyone => Caller {
            actor: Actor::engine(),
            role: None,
            attempt: None,
        },
        (_, None) => return Err(unknown("this needs a token")),
        (_, Some(given)) => match given
            .contains('.')
            .then(|| given.parse::<Token>().ok())
            .flatten()
        {
            Some(token) => {
                host.engine
                    .check(&token)
                    .map_err(|error| (StatusCode::UNAUTHORIZED, error))?;
                Caller {
                    actor: token.actor().clone(),
                    role: None,
                    attempt: Some(token),
                }
            }
            None => {
                let (actor, role) = host
                    .keys
                    .holder_of(given)
                    .ok_or_else(|| unknown("this token is unknown, revoked or expired"))?;
                Caller {
                    actor,
                    role: Some(role),
                    attempt: None,
                }
            }
        },
    };
    let needs = match access {
        _ if matches!(peer, Peer::Local(_)) => return Ok(caller),
        Access::Anyone => return Ok(caller),
        Access::RoleOrAgent(_)
            if caller.attempt.is_some() && caller.actor.agent_name().is_some() =>
        {
            return Ok(caller);
        }
        Access::Attempt | Access::RoleOrAttempt(_) if caller.attempt.is_some() => {
            return Ok(caller);
        }
        Access::Role(role) | Access::RoleOrAttempt(role) | Access::RoleOrAgent(role)
            if caller.role >= Some(role) =>
        {
            return Ok(caller);
        }
        Access::Role(role) | Access::RoleOrAttempt(role) | Access::RoleOrAgent(role) => {
            format!("a token with the role `{role}`")
        }
        Access::Attempt => "the token of an attempt, from its claim".to_owned(),
        Access::Local => "the `relevo` command, on the server's machine".to_owned(),
    };
    Err((
        StatusCode::FORBIDDEN,
        Error::refused(format!("this needs {needs}")),
    ))
}
