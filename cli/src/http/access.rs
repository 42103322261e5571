//! Who is calling, and whether they may.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use relevo_core::{Actor, Error, Token};
use relevo_host::Host;
use relevo_host::caller::{Caller, Origin};
use relevo_protocol::tokens::{Scope, TokenRole};

use super::committer::Committer;
use super::load::Load;
use super::refusal::Refusal;

/// Who may call a route over the network. On the local socket the system has vouched for the owner.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Anyone,
    Role(TokenRole),
    /// That role, or the token of an attempt, which the operation itself confines.
    RoleOrAttempt(TokenRole),
    /// That role, or the token of an agent's attempt on a remote worker.
    RoleOrAgent(TokenRole),
    Attempt,
    /// Nobody: it is only for the local socket.
    Local,
}

/// Where a request came from.
#[derive(Clone)]
pub enum Peer {
    /// This process or the local socket, with the user that the system vouches for.
    Local(Actor),
    Network(Arc<Gate>),
}

/// What a network listener checks requests against, and commits them through.
pub struct Gate {
    /// The names that it answers to, besides `localhost` and addresses.
    pub names: Vec<String>,
    pub load: Load,
    pub committer: Committer,
}

impl Peer {
    /// The bounds that apply to it. The owner's own commands have none.
    pub fn load(&self) -> Option<&Load> {
        match self {
            Self::Local(_) => None,
            Self::Network(gate) => Some(&gate.load),
        }
    }

    fn origin(&self) -> Origin {
        match self {
            Self::Local(_) => Origin::Local,
            Self::Network(_) => Origin::Network,
        }
    }
}

impl Gate {
    /// A page elsewhere can make a browser call this server, also under a name that its author has
    /// pointed here.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let host = text_of(headers, header::HOST).unwrap_or_default();
        let is_ours = host
            .parse::<Authority>()
            .is_ok_and(|authority| self.answers_to(authority.host()));
        if host.contains('@') || !is_ours {
            let error = Error::refused("this server does not answer to that name")
                .with_hint("if it should, add it to `server.names` in relevo.toml");
            return Err(Refusal::new(StatusCode::FORBIDDEN, error));
        }
        if let Some(origin) = text_of(headers, header::ORIGIN)
            && origin
                .split_once("://")
                .is_none_or(|(_scheme, from)| !from.eq_ignore_ascii_case(host))
        {
            let error = Error::refused("a page from another origin cannot call this server");
            return Err(Refusal::new(StatusCode::FORBIDDEN, error));
        }
        Ok(())
    }

    fn answers_to(&self, name: &str) -> bool {
        let is_address = name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        is_address
            || name.eq_ignore_ascii_case("localhost")
            || self
                .names
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
    }
}

/// A header's value. One that is not text is there, and matches nothing.
pub fn text_of(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

/// The token that a request shows. Any other kind of authorization counts as a wrong token.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    match text_of(headers, header::AUTHORIZATION)?.split_once(' ') {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => Some(token.trim()),
        _ => Some(""),
    }
}

/// The caller, if they may use a route with this access.
pub fn identify(
    host: &Host,
    peer: &Peer,
    access: Access,
    headers: &HeaderMap,
) -> Result<Caller, Refusal> {
    let origin = peer.origin();
    let caller = match (peer, bearer(headers)) {
        (Peer::Local(user), None) => Caller::owner(user.clone()),
        _ if access == Access::Anyone => Caller {
            actor: Actor::engine(),
            role: None,
            scope: Scope::default(),
            token: None,
            origin,
            request_id: None,
        },
        (_, None) => return Err(unknown("this needs a token")),
        (_, Some(secret)) => holder_of(host, secret, origin)?,
    };
    if origin == Origin::Network
        && let Some(needed) = lacks(&caller, access)
    {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            Error::refused(format!("this needs {needed}")),
        ));
    }
    Ok(caller)
}

fn holder_of(host: &Host, secret: &str, origin: Origin) -> Result<Caller, Refusal> {
    // Only an attempt's token has a dot, and looking for that is cheaper than failing to parse.
    if secret.contains('.')
        && let Ok(token) = secret.parse::<Token>()
    {
        host.board
            .engine
            .check(&token)
            .map_err(|error| Refusal::new(StatusCode::UNAUTHORIZED, error))?;
        return Ok(Caller::of_attempt(token, origin));
    }
    let Some(holder) = host.keys.identify(secret) else {
        return Err(unknown("this token is unknown, revoked or expired"));
    };
    Ok(Caller {
        actor: holder.actor,
        role: Some(holder.role),
        scope: holder.scope,
        token: None,
        origin,
        request_id: None,
    })
}

/// What the caller would need, and does not have.
fn lacks(caller: &Caller, access: Access) -> Option<String> {
    let is_attempt = caller.token.is_some();
    match access {
        Access::Anyone => None,
        Access::RoleOrAgent(_) if is_attempt && caller.is_agent() => None,
        Access::Attempt | Access::RoleOrAttempt(_) if is_attempt => None,
        Access::Role(role) | Access::RoleOrAttempt(role) | Access::RoleOrAgent(role) => {
            if caller.role >= Some(role) {
                None
            } else {
                Some(format!("a token with the role `{role}`"))
            }
        }
        Access::Attempt => Some("the token of an attempt, from its claim".to_owned()),
        Access::Local => Some("the `relevo` command, on the server's machine".to_owned()),
    }
}

fn unknown(message: &str) -> Refusal {
    let hint = "send `Authorization: Bearer TOKEN`; the owner's is in .relevo/token, \
        and `relevo tokens create` makes others";
    Refusal::new(
        StatusCode::UNAUTHORIZED,
        Error::refused(message).with_hint(hint),
    )
}
