//! From an HTTP request to its route's handler, and back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody, to_bytes};
use axum::extract::{ConnectInfo, FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use relevo_core::{Error, ErrorKind, Span};
use relevo_host::Host;
use relevo_protocol::holder::Role;

use super::access::{Access, Peer, identify};
use super::call::Call;
use super::edge::Edge;
use super::forward::{pass_on, vouched_for};
use super::load::{LARGEST_BODY, Permit};
use super::refusal::Refusal;
use super::route::{Endpoint, Route, at_once};
use super::routes::ROUTES;

const TIME_TO_SEND: Duration = Duration::from_secs(120);
const LONGEST_WAIT: Span = Span::from_secs(300);
/// A waiting call also looks this often: a delay that runs out is no commit.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Parsing more than this without a thread would keep other connections waiting.
const SMALL_BODY: usize = 2 << 10;
/// Whoever has shown no token gets to send little.
const LARGEST_ANONYMOUS_BODY: usize = 1 << 10;

/// A signature can be checked only once the whole body is here, so anyone can send this much.
const LARGEST_SIGNED_BODY: usize = 2 << 20;

/// The whole API. Each listener says who calls, by a [`Peer`] among a request's extensions.
pub fn router(edge: &Arc<Edge>) -> axum::Router {
    let mut router = axum::Router::new();
    for route in ROUTES.iter() {
        let edge = edge.clone();
        let method = MethodFilter::try_from(route.endpoint.method.clone()).expect("a usual method");
        router = router.route(
            &route.endpoint.path,
            on(method, move |request| answer(edge, route, request)),
        );
    }
    let hint =
        "/v1/openapi.json lists the routes; if the engine is older than this command, restart it";
    let no_route = async move || {
        Refusal::from(Error::new(ErrorKind::NotFound, "there is no such route").with_hint(hint))
    };
    let wrong_method = async move || {
        Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            Error::invalid("this route takes another method").with_hint(hint),
        )
    };
    router
        .fallback(no_route)
        .method_not_allowed_fallback(wrong_method)
}

async fn answer(
    edge: Arc<Edge>,
    route: &'static Route,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let ConnectInfo(peer) = parts
        .extensions
        .remove()
        .expect("every listener says who calls");
    let peer = vouched_for(&edge.host, &parts.headers).map_or(peer, Peer::Local);
    let follows = edge.host.board.follows;
    if follows {
        catch_up(edge.host.clone()).await?;
    }
    let caller = identify(&edge.host, &peer, route.endpoint.access, &parts.headers)?;
    if caller.scope.is_limited() && !route.endpoint.knows_scopes {
        let error = Error::refused(
            "this token is limited to some queues or flows, and cannot use this route",
        );
        return Err(Refusal::new(StatusCode::FORBIDDEN, error));
    }
    let params = params_of(route, &mut parts).await;
    let (body, _room) = read_body(&peer, &route.endpoint, body).await?;
    let call = Arc::new(Call::new(edge, peer, caller, parts, params, body));
    if follows && route.endpoint.needs_leader {
        return pass_on(&call).await.map_err(Refusal::for_now);
    }
    handle(route, &call).await
}

/// So that a follower's answer is as fresh as its leader's.
async fn catch_up(host: Arc<Host>) -> Result<(), Refusal> {
    let standing = tokio::task::spawn_blocking(move || {
        host.shared
            .as_ref()
            .map(|shared| shared.catch_up())
            .transpose()
    });
    let standing = standing
        .await
        .unwrap_or_else(|_| Err(Error::unavailable("the engine is stopping")));
    standing.map_err(Refusal::for_now)?;
    Ok(())
}

async fn params_of(route: &Route, parts: &mut Parts) -> HashMap<String, String> {
    if !route.endpoint.path.contains('{') {
        return HashMap::new();
    }
    // A part that is not text names nothing, which the operation then says.
    Path::from_request_parts(parts, &())
        .await
        .map(|Path(params)| params)
        .unwrap_or_default()
}

/// Returns the body, with the room that it takes among the server's.
async fn read_body(
    peer: &Peer,
    endpoint: &Endpoint,
    body: Body,
) -> Result<(Bytes, Option<Permit>), Refusal> {
    let limit = match endpoint.access {
        Access::Anyone if endpoint.is_signed => LARGEST_SIGNED_BODY,
        Access::Anyone => LARGEST_ANONYMOUS_BODY,
        _ => LARGEST_BODY,
    };
    let too_large = || {
        let limit = if limit >= 1 << 20 {
            format!("{} MiB", limit >> 20)
        } else {
            format!("{} KiB", limit >> 10)
        };
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            Error::invalid(format!(
                "the request was cut off, or passes the limit of {limit}"
            )),
        )
    };
    let Some(load) = peer.load() else {
        return Ok((
            to_bytes(body, usize::MAX).await.map_err(|_| too_large())?,
            None,
        ));
    };

    let size = body.size_hint().exact().map_or(limit, |size| size as usize);
    if size > limit {
        return Err(too_large());
    }
    let room = load.body(size)?;
    match tokio::time::timeout(TIME_TO_SEND, to_bytes(body, size)).await {
        Ok(Ok(bytes)) => Ok((bytes, Some(room))),
        _ => Err(too_large()),
    }
}

/// Runs the handler, and again after each commit that concerns it, for as long as it asks to wait.
/// No thread is held meanwhile, and a caller that hangs up is not served any further.
async fn handle(route: &'static Route, call: &Arc<Call>) -> Result<Response, Refusal> {
    let host = &call.edge.host;
    let arrived = Instant::now();
    let needs_no_thread = route.is_prompt
        && call.caller.is_remote()
        && call.caller.token.is_none()
        && call.body.len() <= SMALL_BODY;
    let mut listener = call.edge.bell.listen();
    loop {
        let outcome = if needs_no_thread {
            (route.handler)(call.clone()).await
        } else {
            call.on_own_thread(|call| at_once((route.handler)(call.clone())))
                .await
        };
        // Even a heartbeat, which writes nothing, is worthless from a server that has been replaced.
        if host.is_deposed() {
            return Err(Refusal::for_now(Error::unavailable(
                "this server no longer leads the board",
            )));
        }
        let provisional = outcome.map_err(|error| match error.kind() {
            ErrorKind::Refused if route.endpoint.is_signed => {
                Refusal::new(StatusCode::UNAUTHORIZED, error)
            }
            _ => refusal_of(host, error),
        })?;
        // A command must let go of the store, and nothing can change while it holds that.
        let may_wait = host.board.role != Role::Command && !host.board.is_closing();
        let time_left = provisional
            .wait
            .and_then(|wait| Duration::from(wait.min(LONGEST_WAIT)).checked_sub(arrived.elapsed()));
        let (true, Some(time_left)) = (may_wait, time_left) else {
            return Ok(provisional.answer);
        };
        let news = async {
            match &provisional.awaited_queue {
                Some(queue) => listener.ring_for(queue).await,
                None => listener.any_ring().await,
            }
        };
        // Whether news came or the time ran out, it looks again.
        let _ = tokio::time::timeout(time_left.min(LOOK_EVERY), news).await;
        // Its token may have been revoked meanwhile.
        identify(host, &call.peer, route.endpoint.access, &call.parts.headers)?;
    }
}

fn refusal_of(host: &Host, error: Error) -> Refusal {
    // Whatever went wrong at the old path, that the workspace has moved is the true cause.
    if let Err(moved) = host.board.workspace.require_in_place() {
        return Refusal::for_now(moved);
    }
    let has_a_successor = host.board.is_closing() || host.shared.is_some();
    if has_a_successor {
        Refusal::for_now(error)
    } else {
        error.into()
    }
}
