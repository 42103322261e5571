//! A follower passes a request on to the leader.

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Request, header};
use axum::response::Response;
use relevo_core::internal::Attempt;
use relevo_core::{Actor, Error, ErrorKind, Result, Token};
use relevo_host::Host;
use relevo_host::shared::SharedBoard;

use super::access::{Peer, text_of};
use super::call::Call;

/// Says which user the follower's own system has vouched for. It is signed with the board's secret,
/// as the token of an attempt that cannot exist.
const LOCAL_USER: &str = "relevo-local-user";
/// Keeps two servers that each take the other for the leader from passing a request round.
const PASSED_ON: &str = "relevo-passed-on";

/// The user for whom a follower has vouched, if one has.
pub fn vouched_for(host: &Host, headers: &HeaderMap) -> Option<Actor> {
    host.shared.as_ref()?;
    let token: Token = text_of(headers, LOCAL_USER)?.parse().ok()?;
    if host.board.engine.check(&token) == Ok(Attempt::default()) {
        Some(token.actor().clone())
    } else {
        None
    }
}

/// Returns the leader's answer.
pub async fn pass_on(call: &Call) -> Result<Response> {
    let board = &call.edge.host.board;
    let leader = call.edge.host.shared.as_ref().and_then(SharedBoard::leader);
    let (Some(leader), false) = (leader, call.parts.headers.contains_key(PASSED_ON)) else {
        return Err(
            Error::unavailable("no server leads the board at the moment")
                .with_hint("try again; one takes over within 15 seconds"),
        );
    };
    let mut request = Request::from_parts(call.parts.clone(), call.body.clone());
    request
        .headers_mut()
        .insert(PASSED_ON, HeaderValue::from_static("1"));
    if let Peer::Local(user) = &call.peer {
        let voucher = board.engine.issue(Attempt::default(), user).to_string();
        let voucher = HeaderValue::try_from(voucher)
            .map_err(|error| Error::invalid(format!("this cannot be passed on: {error}")))?;
        request.headers_mut().insert(LOCAL_USER, voucher);
    }
    let servers = call.edge.other_servers()?;
    let mut listener = call.edge.bell.listen();
    let closing = async {
        while !board.is_closing() {
            listener.any_ring().await;
        }
    };
    let answer = tokio::select! {
        answer = servers.ask_at(&leader, &request) => answer,
        // This server may be about to take over from the one that it waits for.
        () = closing => {
            return Err(Error::unavailable("the lead is changing"));
        }
    };
    let mut response = answer.map_err(|unanswered| match unanswered.error {
        Some(error) => error.of_kind(ErrorKind::Unavailable),
        None => Error::unavailable("the leader does not answer"),
    })?;
    response.headers_mut().remove(header::CONNECTION);
    response.headers_mut().remove(header::TRANSFER_ENCODING);
    Ok(response.map(Body::from))
}
