//! A follower passing a request on to the leader.

use std::sync::atomic::Ordering;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Request, header};
use axum::response::Response;
use relevo_core::internal::Attempt;
use relevo_core::{Actor, Error, ErrorKind, Result, Token};
use relevo_definitions::workspace::expand_home;

use super::access::{Peer, text_of};
use super::call::Call;
use super::servers::{Addresses, Servers};
use crate::host::{Host, lock};

/// Says, under the board's secret, which user the follower's own system has vouched for.
const LOCAL_USER: &str = "relevo-local-user";
const PASSED_ON: &str = "relevo-passed-on";

pub fn vouched_for(host: &Host, headers: &HeaderMap) -> Option<Actor> {
    let token: Token = text_of(headers, LOCAL_USER)
        .filter(|_| host.shared.is_some())?
        .parse()
        .ok()?;
    (host.engine.check(&token) == Ok(Attempt::default())).then(|| token.actor().clone())
}

pub async fn pass_on(call: &Call) -> Result<Response> {
    let host = &call.host;
    let leader = host
        .shared
        .as_ref()
        .and_then(|shared| lock(&shared.leader).clone());
    let leader = leader
        .filter(|_| !call.parts.headers.contains_key(PASSED_ON))
        .ok_or_else(|| {
            Error::unavailable("no server leads the board at the moment")
                .with_hint("try again; one takes over within 15 seconds")
        })?;
    let mut request = Request::from_parts(call.parts.clone(), call.body.clone());
    request
        .headers_mut()
        .insert(PASSED_ON, HeaderValue::from_static("1"));
    if let Peer::Local(user) = &call.peer {
        let word = HeaderValue::try_from(host.engine.issue(Attempt::default(), user).to_string());
        request.headers_mut().extend(
            word.ok()
                .map(|word| (header::HeaderName::from_static(LOCAL_USER), word)),
        );
    }
    let servers = host.other_servers.get_or_init(|| {
        let ca = host
            .workspace
            .settings
            .current()
            .server
            .tls_ca
            .as_deref()
            .map(expand_home);
        Servers::at(Addresses {
            urls: Vec::new(),
            ca: ca.map(|file| host.workspace.root.join(file)),
        })
    });
    let mut bell = host.commits.subscribe();
    // It may be about to take over from the one that it waits for.
    let mut response = tokio::select! {
     response = servers.as_ref().map_err(Error::clone)?.ask_at(&leader, &request) => response.map_err(|failure| failure.error.of_kind(ErrorKind::Unavailable))?,
     _ = bell.wait_for(|()| host.closing.load(Ordering::Relaxed)) => return Err(Error::unavailable("the lead is changing")),
    };
    [header::CONNECTION, header::TRANSFER_ENCODING]
        .iter()
        .for_each(|name| drop(response.headers_mut().remove(name)));
    Ok(response.map(Body::from))
}
