//! From an HTTP request to an operation, and back.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::extract::{self, ConnectInfo, FromRequestParts};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use futures_util::FutureExt;
use relevo_core::{Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{Peer, Refusal, bearer, identify};
use super::call::Call;
use super::forward::{pass_on, vouched_for};
use super::load::LARGEST_BODY;
use super::operation::Access;
use super::operation::Operation;
use super::routes::OPERATIONS;
use crate::host::Host;

const TIME_TO_SEND: Duration = Duration::from_secs(120);
/// A waiting call also looks this often: a delay that runs out is no commit.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Parsing more than this would keep other connections waiting.
const SMALL_BODY: usize = 2 << 10;

/// The one shape of every error.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub error: Error,
}

pub fn router(host: Arc<Host>) -> axum::Router {
    let route = |router: axum::Router, operation: &'static Operation| {
        let (host, method) = (
            host.clone(),
            MethodFilter::try_from(operation.method.clone()).expect("a usual method"),
        );
        router.route(
            &operation.path,
            on(method, move |request| async move {
                answer(host, operation, request)
                    .await
                    .unwrap_or_else(refuse)
            }),
        )
    };
    let hint =
        "/v1/openapi.json lists the routes; if the engine is older than this command, restart it";
    OPERATIONS
        .iter()
        .fold(axum::Router::new(), route)
        .fallback(move || async move {
            refuse((
                StatusCode::NOT_FOUND,
                Error::new(ErrorKind::NotFound, "there is no such route").with_hint(hint),
            ))
        })
        .method_not_allowed_fallback(move || async move {
            refuse((
                StatusCode::METHOD_NOT_ALLOWED,
                Error::invalid("this route takes another method").with_hint(hint),
            ))
        })
}

pub fn refuse((status, error): Refusal) -> Response {
    let mut response = (status, axum::Json(Failure { error })).into_response();
    let advice = match status {
        StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "1")),
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        _ => None,
    };
    response
        .headers_mut()
        .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn with_status(error: Error) -> Refusal {
    let status = match error.kind() {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Refused => StatusCode::CONFLICT,
        ErrorKind::Failed => StatusCode::UNPROCESSABLE_ENTITY,
        ErrorKind::Busy => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    (status, error)
}

/// For a request that this holder cannot serve, and the next can.
fn try_again(error: Error) -> Response {
    let is_passing = error.kind() == ErrorKind::Unavailable;
    (
        is_passing.then_some([(header::RETRY_AFTER, "0")]),
        refuse(with_status(error)),
    )
        .into_response()
}

async fn answer(
    host: Arc<Host>,
    operation: &'static Operation,
    request: extract::Request,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let ConnectInfo(peer) = parts
        .extensions
        .remove::<ConnectInfo<Peer>>()
        .expect("every listener says who calls");
    let peer = vouched_for(&host, &parts.headers).map_or(peer, Peer::Local);
    if host.follows() {
        let follower = host.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || follower.catch_up()).await {
            return Ok(try_again(error));
        }
    }
    let caller = identify(&host, &peer, operation.access, bearer(&parts.headers))?;
    let params = match operation.path.contains('{') {
        true => extract::Path::from_request_parts(&mut parts, &())
            .await
            .map(|path| path.0)
            .unwrap_or_default(),
        false => Default::default(),
    };
    let (body, _room) = match &peer {
        Peer::Local(_) => (axum::body::to_bytes(body, usize::MAX).await.ok(), None),
        Peer::Network(gate) => {
            // Whoever has shown no token gets to send little.
            let limit = if operation.access == Access::Anyone {
                1 << 10
            } else {
                LARGEST_BODY
            };
            let size = axum::body::HttpBody::size_hint(&body)
                .exact()
                .map_or(limit, |size| size as usize);
            let room = (size <= limit)
                .then(|| gate.load.room_for_body(size))
                .transpose()?;
            let read = tokio::time::timeout(TIME_TO_SEND, axum::body::to_bytes(body, size));
            (
                if room.is_some() {
                    read.await.ok().and_then(Result::ok)
                } else {
                    None
                },
                room,
            )
        }
    };
    let body = body.ok_or_else(|| {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            Error::invalid("the request was cut off, or passes the limit of 64 MiB"),
        )
    })?;
    let call = Arc::new(Call::new(
        host, operation, peer, caller, parts, params, body,
    ));
    if operation.needs_leader && call.host.follows() {
        return Ok(pass_on(&call).await.unwrap_or_else(try_again));
    }
    let is_prompt = operation.is_prompt
        && call.is_remote()
        && call.token.is_none()
        && call.body.len() <= SMALL_BODY;
    let mut commits = call.host.commits.subscribe();
    loop {
        let act = |call: &Arc<Call>| {
            (operation.act)(call.clone())
                .now_or_never()
                .expect("with a thread, nothing is awaited")
        };
        let answer = if is_prompt {
            (operation.act)(call.clone()).await
        } else {
            call.blocking(act).await
        };
        // Even a heartbeat, which writes nothing, is worthless from a server that another may have replaced.
        if call.host.is_deposed() {
            return Ok(try_again(Error::unavailable(
                "this server no longer leads the board",
            )));
        }
        let closing = call.host.closing.load(Ordering::Relaxed);
        // No thread is held meanwhile, and a caller that hangs up is not served any further.
        match (answer, call.time_left_to_wait().filter(|_| !closing)) {
            (Ok(_), Some(left)) => {
                _ = tokio::time::timeout(left.min(LOOK_EVERY), commits.changed()).await
            }
            (Err(error), _) if !call.host.workspace.is_in_place() => {
                let cause = call.host.workspace.require_in_place().err();
                return Ok(try_again(cause.unwrap_or(error)));
            }
            (Err(error), _) if closing || call.host.shared.is_some() => {
                return Ok(try_again(error));
            }
            (answer, _) => return answer.map_err(with_status),
        }
        identify(
            &call.host,
            &call.peer,
            operation.access,
            bearer(&call.parts.headers),
        )?;
    }
}
