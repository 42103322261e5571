//! From an HTTP request to a plain function, and back.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::body::Bytes;
use axum::extract::{ConnectInfo, FromRequestParts, Path, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, extract};
use relevo_core::internal::{Answer, Attempt, Command, Request, Source};
use relevo_core::{Actor, CardRef, Error, ErrorKind, Result, Token};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::host::{Asker, Host, user};

pub const REQUEST_ID: &str = "idempotency-key";
const NETWORK_REQUEST_LIMIT: usize = 64 << 20;

/// Where a request came from.
#[derive(Clone)]
pub enum Peer {
    /// This process or the local socket, with the user id that the system vouches for.
    Local(u32),
    /// It must show a token: an attempt's, or the owner's, whose hash this is.
    Network(blake3::Hash),
}

pub struct Call {
    pub host: Arc<Host>,
    pub actor: Actor,
    pub token: Option<Token>,
    pub request_id: Option<String>,
    pub body: Bytes,
    params: HashMap<String, String>,
    query: String,
}

type Reply = Pin<Box<dyn Future<Output = Response> + Send>>;

/// A handler that runs `act` on a thread where it may block.
pub fn operation<T: Serialize + 'static>(
    act: fn(&Call) -> Result<T>,
) -> impl Fn(State<Arc<Host>>, extract::Request) -> Reply + Clone {
    respond(move |call| act(call).map(|value| Json(value).into_response()))
}

/// The same for an answer that is a file's content.
pub fn download(act: fn(&Call) -> Result<Vec<u8>>) -> impl Fn(State<Arc<Host>>, extract::Request) -> Reply + Clone {
    respond(move |call| act(call).map(IntoResponse::into_response))
}

fn respond(
    act: impl Fn(&Call) -> Result<Response> + Copy + Send + Sync + 'static,
) -> impl Fn(State<Arc<Host>>, extract::Request) -> Reply + Clone {
    move |State(host), request| {
        Box::pin(async move {
            let call = match Call::read(host.clone(), request).await {
                Ok(call) => call,
                Err((status, error)) => return failure(status, &error),
            };
            let answer = tokio::task::spawn_blocking(move || act(&call)).await;
            answer.unwrap_or_else(|_| Err(Error::unavailable("the engine is stopping"))).unwrap_or_else(|error| {
                let mut response = failure(status_of(&error), &error);
                if error.kind() == ErrorKind::Unavailable && host.closing.load(Ordering::Relaxed) {
                    response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("0"));
                }
                response
            })
        })
    }
}

pub async fn no_route() -> Response {
    failure(
        StatusCode::NOT_FOUND,
        &Error::invalid("the engine has no such route").with_hint("if it is older than this command, restart it"),
    )
}

fn failure(status: StatusCode, error: &Error) -> Response {
    (status, Json(serde_json::json!({ "error": error }))).into_response()
}

fn status_of(error: &Error) -> StatusCode {
    match error.kind() {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Refused => StatusCode::CONFLICT,
        ErrorKind::Failed => StatusCode::UNPROCESSABLE_ENTITY,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

impl Call {
    async fn read(host: Arc<Host>, request: extract::Request) -> Result<Self, (StatusCode, Error)> {
        let (mut parts, body) = request.into_parts();
        let params = Path::from_request_parts(&mut parts, &()).await.map(|Path(params)| params).unwrap_or_default();
        let text = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
        let bearer = text("authorization").map(|value| value.strip_prefix("Bearer ").unwrap_or(value));
        let unauthorised = |error| (StatusCode::UNAUTHORIZED, error);
        let peer = parts.extensions.get::<ConnectInfo<Peer>>().map(|peer| &peer.0);
        let (actor, token) = match (peer, bearer) {
            (Some(Peer::Local(uid)), None) => (user(*uid), None),
            // Comparing hashes takes the same time wherever they differ.
            (Some(Peer::Network(owner)), Some(given)) if *owner == blake3::hash(given.as_bytes()) => {
                (user(uzers::get_current_uid()), None)
            }
            (_, Some(given)) => {
                let token: Token = given.parse().map_err(unauthorised)?;
                host.engine.check(&token).map_err(unauthorised)?;
                (token.actor().clone(), Some(token))
            }
            (_, None) => {
                return Err(unauthorised(
                    Error::refused("this needs a token").with_hint("the owner's is in .relevo/token"),
                ));
            }
        };
        let limit = if matches!(peer, Some(Peer::Local(_))) { usize::MAX } else { NETWORK_REQUEST_LIMIT };
        let too_large = |_| {
            (StatusCode::PAYLOAD_TOO_LARGE, Error::invalid("the request was cut off, or passes the limit of 64 MiB"))
        };
        let body = axum::body::to_bytes(body, limit).await.map_err(too_large)?;
        let (request_id, query) =
            (text(REQUEST_ID).map(str::to_owned), parts.uri.query().unwrap_or_default().to_owned());
        Ok(Self { host, actor, token, request_id, body, params, query })
    }

    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// Under a token, a key is first looked for among that card's children, then among its siblings.
    pub fn card(&self) -> Result<CardRef> {
        let (named, Some(own)) = (CardRef::from(self.param("card")), self.token.as_ref().map(Token::card)) else {
            return Ok(self.param("card").into());
        };
        self.host.engine.look(move |state| {
            [own]
                .into_iter()
                .chain(state.ancestors(own))
                .find_map(|above| state.find(Some(above), &named))
                .map_or(named.clone(), CardRef::Id)
        })
    }

    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        serde_urlencoded::from_str(&self.query).map_err(|error| Error::invalid(format!("the query is wrong: {error}")))
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let body = if self.body.is_empty() { &b"{}"[..] } else { &self.body };
        serde_json::from_slice(body).map_err(|error| Error::invalid(format!("the request is wrong: {error}")))
    }

    pub fn attempt(&self) -> Result<Attempt> {
        self.token.as_ref().map(Token::attempt).ok_or_else(|| {
            Error::invalid("this needs the token of an attempt")
                .with_hint("pass the `token` from `relevo claim` as --token or RELEVO_TOKEN")
        })
    }

    /// Text on its way into the log.
    pub fn redact(&self, text: &str) -> String {
        let text = self.host.redactor().text(text);
        self.token.as_ref().map_or_else(|| text.clone(), |token| text.replace(&token.to_string(), "[redacted]"))
    }

    /// A stale token can change nothing: it never falls back to its user's rights.
    pub fn require_live_token(&self) -> Result<()> {
        let beat = |token: &Token| self.host.engine.command(&self.actor, Command::Heartbeat(token.attempt()));
        self.token.as_ref().map(beat).transpose().map(drop)
    }

    pub fn asker(&self) -> Asker<'_> {
        Asker {
            actor: &self.actor,
            attempt: self.token.as_ref().map(Token::attempt),
            request_id: self.request_id.as_deref(),
        }
    }

    pub fn submit(&self, command: Command) -> Result<Answer> {
        self.host.engine.submit(Request { actor: self.actor.clone(), id: self.request_id.clone(), command })
    }
}
