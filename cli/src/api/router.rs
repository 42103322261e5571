//! From an HTTP request to an operation, and back.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::extract::{self, ConnectInfo, FromRequestParts};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use relevo_core::{Error, ErrorKind, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::{Peer, Refusal, bearer, identify};
use super::call::Call;
use super::load::LARGEST_BODY;
use super::operation::Access;
use super::operation::Operation;
use super::routes::OPERATIONS;
use crate::host::Host;

const TIME_TO_SEND: Duration = Duration::from_secs(120);
/// A waiting call also looks this often: a delay that runs out is no commit.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The one shape of every error.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub error: Error,
}

pub fn router(host: Arc<Host>) -> axum::Router {
    let route = |router: axum::Router, operation: &'static Operation| {
        let (host, method) = (host.clone(), MethodFilter::try_from(operation.method.clone()).expect("a usual method"));
        router.route(
            &operation.path,
            on(method, move |request| async move { answer(host, operation, request).await.unwrap_or_else(refuse) }),
        )
    };
    let hint = "/v1/openapi.json lists the routes; if the engine is older than this command, restart it";
    OPERATIONS
        .iter()
        .fold(axum::Router::new(), route)
        .fallback(move || async move {
            refuse((StatusCode::NOT_FOUND, Error::new(ErrorKind::NotFound, "there is no such route").with_hint(hint)))
        })
        .method_not_allowed_fallback(move || async move {
            refuse((StatusCode::METHOD_NOT_ALLOWED, Error::invalid("this route takes another method").with_hint(hint)))
        })
}

pub fn refuse((status, error): Refusal) -> Response {
    let mut response = (status, axum::Json(Failure { error })).into_response();
    let advice = match status {
        StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "1")),
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        _ => None,
    };
    response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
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

async fn answer(
    host: Arc<Host>,
    operation: &'static Operation,
    request: extract::Request,
) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    let ConnectInfo(peer) = parts.extensions.remove::<ConnectInfo<Peer>>().expect("every listener says who calls");
    let caller = identify(&host, &peer, operation.access, bearer(&parts.headers))?;
    let params = extract::Path::from_request_parts(&mut parts, &())
        .await
        .map(|extract::Path(params)| params)
        .unwrap_or_default();
    let (body, _room) = match &peer {
        Peer::Local(_) => (axum::body::to_bytes(body, usize::MAX).await.ok(), None),
        Peer::Network(gate) => {
            // Whoever has shown no token gets to send little.
            let limit = if operation.access == Access::Anyone { 1 << 10 } else { LARGEST_BODY };
            let size = axum::body::HttpBody::size_hint(&body).exact().map_or(limit, |size| size as usize);
            let room = (size <= limit).then(|| gate.load.room_for_body(size)).transpose()?;
            let read = tokio::time::timeout(TIME_TO_SEND, axum::body::to_bytes(body, size));
            (if room.is_some() { read.await.ok().and_then(Result::ok) } else { None }, room)
        }
    };
    let body = body.ok_or_else(|| {
        (StatusCode::PAYLOAD_TOO_LARGE, Error::invalid("the request was cut off, or passes the limit of 64 MiB"))
    })?;
    let call = Arc::new(Call::new(host, operation, peer, caller, parts, params, body));
    let mut commits = call.host.commits.subscribe();
    loop {
        let thread = if let Peer::Network(gate) = &call.peer {
            Some(gate.load.thread().await.map_err(with_status)?)
        } else {
            None
        };
        let shared = call.clone();
        let act = move || (thread, (operation.act)(&shared)).1;
        let answer = tokio::task::spawn_blocking(act)
            .await
            .unwrap_or_else(|_| Err(Error::unavailable("the engine is stopping")));
        let closing = call.host.closing.load(Ordering::Relaxed);
        // No thread is held meanwhile, and a caller that hangs up is not served any further.
        match (answer, call.time_left_to_wait().filter(|_| !closing)) {
            (Ok(_), Some(left)) => _ = tokio::time::timeout(left.min(LOOK_EVERY), commits.changed()).await,
            (Err(error), _) if closing && error.kind() == ErrorKind::Unavailable => {
                return Ok(([(header::RETRY_AFTER, "0")], refuse(with_status(error))).into_response());
            }
            (answer, _) => return answer.map_err(with_status),
        }
        identify(&call.host, &call.peer, operation.access, bearer(&call.parts.headers))?;
    }
}
