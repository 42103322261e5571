//! With no engine running, a command holds the store itself for its one request.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::ConnectInfo;
use axum::http::{Method, Request, Response};
use relevo_core::{Error, ErrorKind, Result, Token};
use relevo_definitions::workspace::Workspace;
use relevo_host::Host;
use relevo_host::caller::system_user;
use relevo_host::services::mirror::Depth;
use relevo_protocol::client::Client;
use relevo_protocol::holder::Role;
use tokio::runtime::Runtime;
use tower::ServiceExt;

use super::access::Peer;
use super::edge::Edge;
use super::router::router;
use super::server::Server;

/// A command that holds the store for longer than this serves the others meanwhile.
const BRIEF: Duration = Duration::from_millis(100);

/// A client of this workspace's board, which works whether or not an engine is running.
pub fn local_client(workspace: Arc<Workspace>, token: Option<Token>) -> Result<Client> {
    Client::new(workspace, token, hold_and_answer)
}

/// `None` if another process holds the store.
fn hold_and_answer(
    workspace: &Arc<Workspace>,
    runtime: &Runtime,
    request: &Request<Bytes>,
) -> Result<Option<Response<Bytes>>> {
    let host = match Host::open(workspace, Role::Command) {
        Err(error) if error.kind() == ErrorKind::Busy => return Ok(None),
        opened => Arc::new(opened?),
    };
    let response = runtime.block_on(answer(Edge::new(host.clone()), request.clone()));
    // The change has been made, so this is no reason to report a failure.
    if request.method() != Method::GET
        && !host.board.follows
        && let Err(error) = host.mirror.update(Depth::Events)
    {
        tracing::warn!(%error, "cannot bring the board's folders up to date");
    }
    host.close();
    response.map(Some)
}

async fn answer(edge: Arc<Edge>, request: Request<Bytes>) -> Result<Response<Bytes>> {
    let mut request = request.map(Body::from);
    let user = system_user(uzers::get_current_uid());
    request
        .extensions_mut()
        .insert(ConnectInfo(Peer::Local(user)));
    let mut answer = std::pin::pin!(router(&edge).oneshot(request));
    let Ok(response) = match tokio::time::timeout(BRIEF, &mut answer).await {
        Ok(response) => response,
        Err(_) => {
            let server = tokio::task::spawn_blocking(move || Server::start(&edge, None)).await;
            let response = answer.await;
            // If it could not be started, the others have simply had to wait.
            if let Ok(Ok(server)) = server {
                server.stop();
            }
            response
        }
    };
    let (parts, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX)
        .await
        .map_err(|error| Error::unavailable(format!("the answer broke off: {error}")))?;
    Ok(Response::from_parts(parts, body))
}
