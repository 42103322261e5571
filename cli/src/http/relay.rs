//! The one way from inside an attempt's walls to the engine.
//!
//! A keeper starts `relevo relay` outside the walls, with the attempt's socket as its stdin and the
//! attempt's token in its environment. It offers only the routes that an attempt may use, and passes
//! on only what bears that token. So a process that drops its token is nobody.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::Response;
use axum::routing::{MethodFilter, on};
use relevo_core::{Error, Result, Token};
use relevo_protocol::client::{Client, REQUEST_ID, runtime};

use super::access::{Access, bearer};
use super::load::LARGEST_BODY;
use super::refusal::Refusal;
use super::route::Endpoint;
use super::routes::ROUTES;

/// Serves the socket on stdin until the keeper ends this process. `client` speaks for the attempt.
pub fn relay(client: Client) -> Result<()> {
    let cannot = |error: io::Error| Error::unavailable(format!("cannot relay: {error}"));
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned().map_err(cannot)?);
    listener.set_nonblocking(true).map_err(cannot)?;
    let client = Arc::new(client);
    let router = router(&client);
    let serve = async { axum::serve(tokio::net::UnixListener::from_std(listener)?, router).await };
    runtime()?.block_on(serve).map_err(cannot)
}

fn router(client: &Arc<Client>) -> axum::Router {
    let is_agent = client
        .token
        .as_ref()
        .is_some_and(|token| token.actor().agent_name().is_some());
    let mut router = axum::Router::new();
    for endpoint in ROUTES.iter().map(|route| &route.endpoint) {
        if is_offered(endpoint, is_agent) {
            let client = client.clone();
            let method = MethodFilter::try_from(endpoint.method.clone()).expect("a usual method");
            router = router.route(
                &endpoint.path,
                on(method, move |request| pass_on(client, request)),
            );
        }
    }
    let refuse = async || {
        let message =
            "a confined attempt can only report on its own card, add children and see its run";
        Refusal::new(StatusCode::FORBIDDEN, Error::refused(message))
    };
    router.fallback(refuse).method_not_allowed_fallback(refuse)
}

fn is_offered(endpoint: &Endpoint, is_agent: bool) -> bool {
    let path = endpoint.path.as_str();
    match endpoint.access {
        Access::Attempt | Access::RoleOrAttempt(_) => true,
        // A command may use the memory too, but only an agent is held to steering its own children.
        Access::RoleOrAgent(_) => is_agent || path.starts_with("/v1/memory"),
        // These do no more than adding one card and showing one do.
        Access::Role(_) => ["/v1/imports", "/v1/cards/{card}/why"].contains(&path),
        Access::Anyone | Access::Local => false,
    }
}

async fn pass_on(client: Arc<Client>, request: Request) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let own_token = client.token.as_ref().map(Token::to_string);
    let Some(token) = own_token.filter(|own| bearer(&parts.headers) == Some(own)) else {
        let message = "a confined process is nobody without its attempt's token";
        return Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            Error::refused(message),
        ));
    };
    let body = to_bytes(body, LARGEST_BODY)
        .await
        .map_err(|_| Error::invalid("the request was cut off, or passes the limit of 64 MiB"))?;
    // It is built anew, so that no header of the caller's choosing reaches the engine.
    let mut request = Request::builder()
        .method(parts.method)
        .uri(
            parts
                .uri
                .path_and_query()
                .map_or("/", |target| target.as_str()),
        )
        .header(header::AUTHORIZATION, format!("Bearer {token}"));
    if let Some(id) = parts.headers.get(REQUEST_ID) {
        request = request.header(REQUEST_ID, id);
    }
    let request = request
        .body(body)
        .expect("its parts are those of a valid request");
    let answer = tokio::task::spawn_blocking(move || client.deliver(&request)).await;
    let mut response = answer.map_err(|_| Error::unavailable("the relay is stopping"))??;
    response.headers_mut().remove(header::CONNECTION);
    response.headers_mut().remove(header::TRANSFER_ENCODING);
    Ok(response.map(Body::from))
}
