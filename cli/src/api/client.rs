//! Sends a request to whoever holds the store, or becomes its holder for that one request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::extract::ConnectInfo;
use axum::http::{HeaderValue, Method, Request, Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use relevo_core::{CardId, Error, ErrorKind, Event, Result, Token};
use relevo_definitions::secrets::in_environment;
use relevo_definitions::workspace::Workspace;
use relevo_projections::AuditPage;
use relevo_runner::Redactor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tower::ServiceExt;

use super::access::Peer;
use super::call::REQUEST_ID;
use super::past::{EventFilter, EventQuery};
use super::router::{Failure, router};
use super::server::{Server, runtime};
use super::servers::Servers;
use super::skills::SkillText;
use super::socket;
use crate::host::{Holder, Host, Role, user};
use crate::worker::protocol::WORKSPACE_PLACEHOLDER;

/// How long a store may be held by a process that does not answer.
const PATIENCE: Duration = Duration::from_secs(30);
/// A command that holds the store for longer than this serves the others meanwhile.
const BRIEF: Duration = Duration::from_millis(100);

/// A request that changes nothing is not worth the whole patience when its one server drops it.
const TRIES_OF_A_READ: u64 = 3;

/// How one try of a request went.
enum Outcome {
    Answered(Response<Bytes>),
    /// Nobody got it. With the cause, if there is more to say than that.
    NotSent(Option<Error>),
    /// It may have been carried out.
    Lost(Option<Error>),
}

#[derive(Clone)]
pub struct Client {
    pub workspace: Arc<Workspace>,
    pub patience: Duration,
    pub token: Option<Token>,
    /// Then the workspace is only the folder that the command was typed in.
    pub servers: Option<Servers>,
    /// For those, when it is no attempt.
    pub api_token: Option<String>,
    runtime: Arc<tokio::runtime::Runtime>,
}

/// A route under one card. Its key may hold any character.
pub fn card_route(card: &str, rest: &str) -> String {
    route("cards", card, rest)
}

pub fn route(collection: &str, name: &str, rest: &str) -> String {
    let escape = |byte: u8| {
        if byte.is_ascii_alphanumeric() {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    format!(
        "/v1/{collection}/{}{rest}",
        if name.is_empty() { " " } else { name }
            .bytes()
            .map(escape)
            .collect::<String>()
    )
}

impl Client {
    pub fn new(workspace: Arc<Workspace>, token: Option<Token>) -> Result<Self> {
        Ok(Self {
            workspace,
            patience: PATIENCE,
            token,
            servers: None,
            api_token: None,
            runtime: runtime()?.into(),
        })
    }

    /// For a command that works on the store's own machine.
    pub fn own_workspace(&self) -> Result<Arc<Workspace>> {
        let remote = || {
            Error::invalid("this command works on the board's own machine")
                .with_hint("leave out --server and RELEVO_SERVER")
        };
        self.servers
            .is_none()
            .then(|| self.workspace.clone())
            .ok_or_else(remote)
    }

    pub fn get<T: DeserializeOwned>(&self, route: &str, query: impl Serialize) -> Result<T> {
        self.send(Method::GET, route, query, Bytes::new())
    }

    pub fn post<T: DeserializeOwned>(&self, route: &str, mut body: serde_json::Value) -> Result<T> {
        // Only the worker is sure to know the secrets that it was given: they may have been replaced since.
        let own = in_environment(&self.workspace.settings.current())
            .filter(|_| route.starts_with("/v1/attempt/") || route.starts_with("/v1/memory/"))
            .collect::<Vec<_>>();
        let redactor = Redactor::new(&own);
        for value in body
            .as_object_mut()
            .into_iter()
            .flat_map(|fields| fields.values_mut())
        {
            if let Some(text) = value.as_str() {
                *value = redactor.text(text).into();
            }
        }
        self.send(Method::POST, route, (), body.to_string().into())
    }

    pub fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        query: impl Serialize,
        body: Bytes,
    ) -> Result<T> {
        parse(&self.fetch(method, route, query, body)?)
    }

    /// Every event of one card.
    pub fn history(&self, card: CardId) -> Result<Vec<Event>> {
        let (filter, mut events) = (
            EventFilter {
                card: Some(card.to_string()),
                ..EventFilter::default()
            },
            Vec::new(),
        );
        let mut query = EventQuery {
            filter,
            ..EventQuery::default()
        };
        loop {
            let page: AuditPage = self.get("/v1/events", &query)?;
            events.extend(page.events);
            query.after = page.next;
            if !page.more {
                return Ok(events);
            }
        }
    }

    /// On a remote worker, its files are fetched too.
    pub fn load_skill(&self, request: serde_json::Value) -> Result<SkillText> {
        let (skill, root): (SkillText, _) = (
            self.post("/v1/attempt/skills", request)?,
            &self.workspace.root,
        );
        for file in &skill.files {
            file.unpack(root, &self.content(&file.hash)?)
                .map_err(|error| Error::io("write in", root, error))?;
        }
        Ok(SkillText {
            text: skill
                .text
                .replace(WORKSPACE_PLACEHOLDER, &root.to_string_lossy()),
            files: Vec::new(),
            ..skill
        })
    }

    /// A recorded version of a file, by its hash.
    pub fn content(&self, hash: &str) -> Result<Vec<u8>> {
        let response = self.fetch(Method::GET, &route("contents", hash, ""), (), Bytes::new())?;
        if response.status().is_success() {
            Ok(response.into_body().into())
        } else {
            parse(&response)
        }
    }

    fn fetch(
        &self,
        method: Method,
        route: &str,
        query: impl Serialize,
        body: Bytes,
    ) -> Result<Response<Bytes>> {
        // An attempt outlives a rename of its workspace, and must still be able to report.
        if self.token.is_some()
            && !self.workspace.is_in_place()
            && let Some(workspace) = self.workspace.followed()
        {
            let client = Self {
                workspace: workspace.into(),
                ..self.clone()
            };
            return client.fetch(method, route, query, body);
        }
        let unfit =
            |error: &dyn std::fmt::Display| Error::invalid(format!("this cannot be sent: {error}"));
        let uri = format!(
            "{route}?{}",
            serde_urlencoded::to_string(query).map_err(|error| unfit(&error))?
        );
        // With one id for every try, a request whose answer was lost is not carried out twice.
        let request = Request::builder()
            .method(method)
            .uri(uri)
            .header(REQUEST_ID, uuid::Uuid::new_v4().simple().to_string());
        let mut request = request
            .header(header::HOST, "relevo")
            .body(body)
            .map_err(|error| unfit(&error))?;
        if let Some(token) = self
            .token
            .as_ref()
            .map(Token::to_string)
            .or_else(|| self.api_token.clone())
        {
            let bearer =
                HeaderValue::try_from(format!("Bearer {token}")).map_err(|error| unfit(&error))?;
            request.headers_mut().insert(header::AUTHORIZATION, bearer);
        }
        let mut was_lost = false;
        let answer = self.deliver(&request, &mut was_lost);
        if !was_lost || request.method() == Method::GET {
            return answer;
        }
        // Even a refusal may be the work of the first try, as when a name is now taken.
        let error = match answer {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(refusal) => parse::<()>(&refusal).expect_err("it is no success"),
            Err(error) => error,
        };
        let doubt =
            "an answer was lost, so the change may have been made: look before you repeat it";
        let hint = error
            .hint()
            .map_or_else(|| doubt.to_owned(), |hint| format!("{hint}; {doubt}"));
        Err(error.with_hint(hint))
    }

    /// Sends the request until it is answered, or patience runs out. Sets `was_lost` once a try may have been carried
    /// out without an answer.
    fn deliver(&self, request: &Request<Bytes>, was_lost: &mut bool) -> Result<Response<Bytes>> {
        let mut deadline = Instant::now() + self.patience;
        let mut last = None;
        // An attempt waits for its server to come back, and of several servers another may answer.
        let has_one_chance = self.token.is_none()
            && self
                .servers
                .as_ref()
                .is_some_and(|servers| servers.addresses.urls.len() == 1);
        for tries in 1.. {
            let sent = Instant::now();
            let outcome = match &self.servers {
                Some(servers) => self.try_servers(servers, request)?,
                None => self.try_holder(request)?,
            };
            *was_lost |= matches!(outcome, Outcome::Lost(_));
            match outcome {
                Outcome::Answered(response)
                    if !response.headers().contains_key(header::RETRY_AFTER) =>
                {
                    return Ok(response);
                }
                Outcome::Answered(refusal) => {
                    // A holder that is leaving, or a follower that lost its leader, does not know either.
                    *was_lost |= refusal.status().is_server_error();
                    last = parse::<()>(&refusal).err();
                }
                Outcome::NotSent(cause) | Outcome::Lost(cause) => {
                    last = cause.or(last);
                    let is_spent_read = request.method() == Method::GET && tries >= TRIES_OF_A_READ;
                    if has_one_chance && (!*was_lost || is_spent_read) {
                        break;
                    }
                    // Time during which a holder was at work on the request does not count.
                    if self.servers.is_none() && sent.elapsed() > BRIEF {
                        deadline += sent.elapsed();
                    }
                }
            }
            if Instant::now() > deadline {
                break;
            }
            let longest_pause = (4 * tries).min(if last.is_some() { 400 } else { 60 });
            std::thread::sleep(Duration::from_millis(fastrand::u64(1..=longest_pause)));
        }
        Err(last.unwrap_or_else(|| self.unanswered()))
    }

    fn try_servers(&self, servers: &Servers, request: &Request<Bytes>) -> Result<Outcome> {
        match self.runtime.block_on(servers.ask(request)) {
            // Only a proxy in between answers so, when it is the one that lost the answer.
            Ok(response)
                if [StatusCode::BAD_GATEWAY, StatusCode::GATEWAY_TIMEOUT]
                    .contains(&response.status()) =>
            {
                let cause = format!("a proxy before the server says {}", response.status());
                Ok(Outcome::Lost(Some(Error::unavailable(cause))))
            }
            Ok(response) => Ok(Outcome::Answered(response)),
            Err(failure) if failure.error.kind() != ErrorKind::Unavailable => Err(failure.error),
            Err(failure) if failure.may_have_arrived => Ok(Outcome::Lost(Some(failure.error))),
            Err(failure) => Ok(Outcome::NotSent(Some(failure.error))),
        }
    }

    fn try_holder(&self, request: &Request<Bytes>) -> Result<Outcome> {
        match self.runtime.block_on(self.ask_holder(request))? {
            Outcome::NotSent(_) => Ok(self
                .hold_and_answer(request)?
                .map_or(Outcome::NotSent(None), Outcome::Answered)),
            outcome => Ok(outcome),
        }
    }

    /// Who answers on the socket. It never opens the store.
    pub fn holder(&self) -> Result<Option<Holder>> {
        self.runtime.block_on(self.ping())
    }

    async fn ping(&self) -> Result<Option<Holder>> {
        let request = Request::get("/v1/holder")
            .header(header::HOST, "relevo")
            .body(Bytes::new())
            .expect("a fixed request");
        let response = timeout(self.patience / 2, self.exchange(&request))
            .await
            .map_err(|_| self.unanswered())?;
        Ok(match response {
            Outcome::Answered(response) => parse(&response).ok(),
            Outcome::NotSent(_) | Outcome::Lost(_) => None,
        })
    }

    /// Waits for as long as the holder shows that it is alive: a check or an import may take minutes.
    async fn ask_holder(&self, request: &Request<Bytes>) -> Result<Outcome> {
        let mut answer = std::pin::pin!(self.exchange(request));
        loop {
            match timeout(self.patience / 2, &mut answer).await {
                Ok(response) => return Ok(response),
                Err(_) => _ = self.ping().await?,
            }
        }
    }

    async fn exchange(&self, request: &Request<Bytes>) -> Outcome {
        // That nobody listens is the usual case, and no error.
        let Ok(stream) = socket::connect(&self.workspace.store).await else {
            return Outcome::NotSent(None);
        };
        let answer = async {
            let (mut sender, connection) =
                hyper::client::conn::http1::handshake(TokioIo::new(stream))
                    .await
                    .ok()?;
            tokio::spawn(connection);
            let response = sender
                .send_request(request.clone().map(Body::from))
                .await
                .ok()?;
            collect(response.map(Body::new)).await
        };
        // However it broke, the holder has gone away.
        answer.await.map_or(Outcome::Lost(None), Outcome::Answered)
    }

    /// `None` if another process holds the store.
    fn hold_and_answer(&self, request: &Request<Bytes>) -> Result<Option<Response<Bytes>>> {
        let host = match Host::open(&self.workspace, Role::Command) {
            Err(error) if error.kind() == ErrorKind::Busy => return Ok(None),
            opened => opened?,
        };
        let (changes, mut request) = (
            request.method() != Method::GET,
            request.clone().map(Body::from),
        );
        request
            .extensions_mut()
            .insert(ConnectInfo(Peer::Local(user(uzers::get_current_uid()))));
        let response = self.runtime.block_on(async {
            let mut answer = std::pin::pin!(router(host.clone()).oneshot(request));
            if let Ok(response) = timeout(BRIEF, &mut answer).await {
                return collect(response.ok()?).await;
            }
            let shared = host.clone();
            let server = tokio::task::spawn_blocking(move || Server::start(&shared, None)).await;
            let response = answer.await;
            server.into_iter().flatten().for_each(Server::stop);
            collect(response.ok()?).await
        });
        if changes
            && !host.follows()
            && let Err(error) = host.mirror(false)
        {
            tracing::warn!(%error, "cannot bring the board's folders up to date");
        }
        host.engine.close();
        Ok(response)
    }

    fn unanswered(&self) -> Error {
        let holder = Holder::noted(&self.workspace.store)
            .map_or_else(|| "another process".to_owned(), |holder| holder.to_string());
        Error::new(ErrorKind::Busy, format!("{holder} holds the store, and has not answered for {} seconds", self.patience.as_secs()))
            .with_hint("it may be stopped or frozen: resume it or end it. A change that was sent may still be made when it resumes")
    }
}

async fn collect(response: Response<Body>) -> Option<Response<Bytes>> {
    let (parts, body) = response.into_parts();
    Some(Response::from_parts(
        parts,
        axum::body::to_bytes(body, usize::MAX).await.ok()?,
    ))
}

fn parse<T: DeserializeOwned>(response: &Response<Bytes>) -> Result<T> {
    let parsed = match response.status().is_success() {
        true => serde_json::from_slice(response.body()).map(Ok),
        false => serde_json::from_slice(response.body()).map(|Failure { error }| Err(error)),
    };
    parsed.unwrap_or_else(|error| {
        Err(Error::unavailable(format!(
            "the engine's answer ({}) cannot be read: {error}",
            response.status()
        ))
        .with_hint("if it is of another version than this command, restart it"))
    })
}
