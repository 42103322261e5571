//! Building a request, and sending it until it is answered.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Method, Request, Response, header};
use relevo_core::{CardId, Error, ErrorKind, Event, Result, Token};
use relevo_definitions::secrets::in_environment;
use relevo_definitions::workspace::Workspace;
use relevo_projections::AuditPage;
use relevo_runner::Redactor;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;
use uuid::Uuid;

use super::exchange::{REQUEST_ID, Unanswered, error_in, parse};
use super::local::{LocalSocket, ask_relay};
use super::servers::Servers;
use crate::holder::Holder;
use crate::past::{EventFilter, EventQuery};
use crate::skills::SkillText;
use crate::worker::WORKSPACE_PLACEHOLDER;

const USUAL_PATIENCE: Duration = Duration::from_secs(30);
/// A try that takes longer than this was being worked on.
const BRIEF: Duration = Duration::from_millis(100);
/// A request that changes nothing is not worth the whole patience when its one server drops it.
const TRIES_OF_A_READ: u64 = 3;

/// Holds the store in this process and answers one request. It returns `None` if another process
/// has just taken the store. The binary supplies it, since it takes the whole engine.
pub type StandIn =
    fn(&Arc<Workspace>, &Runtime, &Request<Bytes>) -> Result<Option<Response<Bytes>>>;

/// A way to one board.
#[derive(Clone)]
pub struct Client {
    /// With `servers`, this is only the folder that the command was typed in.
    pub workspace: Arc<Workspace>,
    /// How long it goes on trying while nobody answers.
    pub patience: Duration,
    /// Set when it speaks for an attempt.
    pub token: Option<Token>,
    /// Set when the board is reached over the network.
    pub servers: Option<Servers>,
    /// Set inside an attempt's walls, where this socket is the only way to the board.
    pub relay: Option<PathBuf>,
    /// What it shows those servers when it is no attempt.
    pub api_token: Option<String>,
    stand_in: StandIn,
    runtime: Arc<Runtime>,
}

/// A runtime for one thread's network calls.
pub fn runtime() -> Result<Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    runtime.map_err(|error| Error::unavailable(format!("cannot start: {error}")))
}

/// A route under one card, named by its id or its key.
pub fn card_route(card: &str, rest: &str) -> String {
    route("cards", card, rest)
}

/// A route under one member of a collection, whose name may hold any character.
pub fn route(collection: &str, name: &str, rest: &str) -> String {
    // An empty part would match no route, and so not get the answer that there is no such name.
    let name = if name.is_empty() { " " } else { name };
    let escaped = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    format!("/v1/{collection}/{escaped}{rest}")
}

impl Client {
    /// A client of the workspace's own store.
    pub fn new(workspace: Arc<Workspace>, token: Option<Token>, stand_in: StandIn) -> Result<Self> {
        Ok(Self {
            workspace,
            patience: USUAL_PATIENCE,
            token,
            servers: None,
            relay: None,
            api_token: None,
            stand_in,
            runtime: runtime()?.into(),
        })
    }

    /// The workspace, for a command that works only on the store's own machine.
    pub fn own_workspace(&self) -> Result<Arc<Workspace>> {
        if self.relay.is_some() {
            return Err(Error::refused("a confined attempt cannot use this command"));
        }
        if self.servers.is_some() {
            return Err(
                Error::invalid("this command works on the board's own machine")
                    .with_hint("leave out --server and RELEVO_SERVER"),
            );
        }
        Ok(self.workspace.clone())
    }

    /// Who answers on the local socket. It never opens the store.
    pub fn holder(&self) -> Result<Option<Holder>> {
        self.runtime.block_on(self.socket().holder())
    }

    /// Reads something.
    pub fn get<T: DeserializeOwned>(&self, route: &str, query: impl Serialize) -> Result<T> {
        self.send(Method::GET, route, query, Bytes::new())
    }

    /// Asks for a change.
    pub fn post<T: DeserializeOwned>(&self, route: &str, mut body: Value) -> Result<T> {
        if route.starts_with("/v1/attempt/") || route.starts_with("/v1/memory/") {
            self.mask_own_secrets(&mut body);
        }
        self.send(Method::POST, route, (), body.to_string().into())
    }

    /// Sends any request whose answer is JSON.
    pub fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        query: impl Serialize,
        body: Bytes,
    ) -> Result<T> {
        parse(&self.fetch(method, route, query, body)?)
    }

    /// A recorded version of a file, by its hash.
    pub fn content(&self, hash: &str) -> Result<Vec<u8>> {
        self.get_bytes(&route("contents", hash, ""), ())
    }

    /// Reads something that is not JSON.
    pub fn get_bytes(&self, route: &str, query: impl Serialize) -> Result<Vec<u8>> {
        let response = self.fetch(Method::GET, route, query, Bytes::new())?;
        if !response.status().is_success() {
            return Err(error_in(&response));
        }
        Ok(response.into_body().into())
    }

    /// Every event of one card.
    pub fn history(&self, card: CardId) -> Result<Vec<Event>> {
        let filter = EventFilter {
            card: Some(card.to_string()),
            ..EventFilter::default()
        };
        let mut query = EventQuery {
            filter,
            ..EventQuery::default()
        };
        let mut events = Vec::new();
        loop {
            let page: AuditPage = self.get("/v1/events", &query)?;
            events.extend(page.events);
            if !page.more {
                return Ok(events);
            }
            query.after = page.next;
        }
    }

    /// Loads a skill for the attempt. On a remote worker, its files are fetched too.
    pub fn load_skill(&self, request: Value) -> Result<SkillText> {
        let root = &self.workspace.root;
        let mut skill: SkillText = self.post("/v1/attempt/skills", request)?;
        for file in std::mem::take(&mut skill.files) {
            file.unpack(root, &self.content(&file.hash)?)
                .map_err(|error| Error::io("write in", root, error))?;
        }
        skill.text = skill
            .text
            .replace(WORKSPACE_PLACEHOLDER, &root.to_string_lossy());
        Ok(skill)
    }

    /// Only the work itself is sure to know the secrets that it was given: they may have been
    /// replaced since.
    fn mask_own_secrets(&self, body: &mut Value) {
        let secrets: Vec<_> = in_environment(&self.workspace.settings.current()).collect();
        let redactor = Redactor::new(&secrets);
        for value in body
            .as_object_mut()
            .into_iter()
            .flat_map(|fields| fields.values_mut())
        {
            if let Value::String(text) = value {
                *text = redactor.text(text);
            }
        }
    }

    fn socket(&self) -> LocalSocket<'_> {
        LocalSocket {
            store: &self.workspace.store,
            patience: self.patience,
        }
    }

    fn fetch(
        &self,
        method: Method,
        route: &str,
        query: impl Serialize,
        body: Bytes,
    ) -> Result<Response<Bytes>> {
        self.deliver(&self.build(method, route, query, body)?)
    }

    /// Sends a request that is ready, until it is answered.
    pub fn deliver(&self, request: &Request<Bytes>) -> Result<Response<Bytes>> {
        if let Some(socket) = &self.relay {
            return self.runtime.block_on(ask_relay(socket, request));
        }
        // An attempt outlives a rename of its workspace, and must still be able to report.
        if self.token.is_some()
            && !self.workspace.is_in_place()
            && let Some(workspace) = self.workspace.followed()
        {
            let client = Self {
                workspace: workspace.into(),
                ..self.clone()
            };
            return client.deliver(request);
        }
        let mut delivery = Delivery {
            client: self,
            request,
            may_have_arrived: false,
        };
        let answer = delivery.try_until_answered();
        if !delivery.may_have_arrived || request.method() == Method::GET {
            return answer;
        }
        // Even a refusal may be the work of the first try, as when a name is now taken.
        let error = match answer {
            Ok(response) if response.status().is_success() => return Ok(response),
            Ok(refusal) => error_in(&refusal),
            Err(error) => error,
        };
        let doubt =
            "an answer was lost, so the change may have been made: look before you repeat it";
        let hint = error
            .hint()
            .map_or_else(|| doubt.to_owned(), |hint| format!("{hint}; {doubt}"));
        Err(error.with_hint(hint))
    }

    fn build(
        &self,
        method: Method,
        route: &str,
        query: impl Serialize,
        body: Bytes,
    ) -> Result<Request<Bytes>> {
        let unfit =
            |error: &dyn fmt::Display| Error::invalid(format!("this cannot be sent: {error}"));
        let query = serde_urlencoded::to_string(query).map_err(|error| unfit(&error))?;
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{route}?{query}"))
            .header(REQUEST_ID, Uuid::new_v4().simple().to_string());
        if let Some(token) = self
            .token
            .as_ref()
            .map(Token::to_string)
            .or_else(|| self.api_token.clone())
        {
            request = request.header(header::AUTHORIZATION, format!("Bearer {token}"));
        }
        request.body(body).map_err(|error| unfit(&error))
    }
}

/// The tries of one request.
struct Delivery<'a> {
    client: &'a Client,
    request: &'a Request<Bytes>,
    /// Set once a try may have been carried out without an answer.
    may_have_arrived: bool,
}

impl Delivery<'_> {
    fn try_until_answered(&mut self) -> Result<Response<Bytes>> {
        let client = self.client;
        let mut deadline = Instant::now() + client.patience;
        let mut last_error = None;
        for tries in 1.. {
            let sent = Instant::now();
            match self.try_once()? {
                Ok(response) if !response.headers().contains_key(header::RETRY_AFTER) => {
                    return Ok(response);
                }
                Ok(refusal) => {
                    // A holder that is leaving, or a follower that lost its leader, does not know either.
                    self.may_have_arrived |= refusal.status().is_server_error();
                    last_error = Some(error_in(&refusal));
                }
                Err(unanswered) => {
                    self.may_have_arrived |= unanswered.may_have_arrived;
                    last_error = unanswered.error.or(last_error);
                    if self.is_hopeless(tries) {
                        break;
                    }
                    // Time during which a holder was at work on the request does not count.
                    if client.servers.is_none() && sent.elapsed() > BRIEF {
                        deadline += sent.elapsed();
                    }
                }
            }
            if Instant::now() > deadline {
                break;
            }
            // At random, so that commands which race for the store do not collide again.
            let longest_pause_ms = if last_error.is_some() { 400 } else { 60 };
            let pause_ms = fastrand::u64(1..=(4 * tries).min(longest_pause_ms));
            std::thread::sleep(Duration::from_millis(pause_ms));
        }
        Err(last_error.unwrap_or_else(|| client.socket().silence()))
    }

    /// An attempt waits for its server to come back, and of several servers another may answer. A
    /// person who has named one that is not there is told at once.
    fn is_hopeless(&self, tries: u64) -> bool {
        let has_one_server = self
            .client
            .servers
            .as_ref()
            .is_some_and(|servers| servers.addresses.urls.len() == 1);
        let is_spent_read = self.request.method() == Method::GET && tries >= TRIES_OF_A_READ;
        has_one_server && self.client.token.is_none() && (!self.may_have_arrived || is_spent_read)
    }

    /// The outer error is one that no other try would mend.
    fn try_once(&self) -> Result<Result<Response<Bytes>, Unanswered>> {
        let client = self.client;
        if let Some(servers) = &client.servers {
            return match client.runtime.block_on(servers.ask(self.request)) {
                Err(Unanswered {
                    error: Some(error), ..
                }) if error.kind() != ErrorKind::Unavailable => Err(error),
                answer => Ok(answer),
            };
        }
        match client.runtime.block_on(client.socket().ask(self.request))? {
            Err(nobody) if !nobody.may_have_arrived => {
                let answer = (client.stand_in)(&client.workspace, &client.runtime, self.request)?;
                Ok(answer.ok_or(nobody))
            }
            answer => Ok(answer),
        }
    }
}
