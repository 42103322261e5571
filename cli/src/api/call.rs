//! One request, as an operation sees it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::http::request::Parts;
use relevo_core::internal::{Answer, Attempt, Command, Request, Source};
use relevo_core::{Actor, CardRef, Error, Result, Span, Token};
use relevo_definitions::secrets::Patience;
use serde::de::DeserializeOwned;

use super::access::{Caller, Peer};
use super::batches::Accepted;
use super::load::overloaded;
use super::operation::Operation;
use crate::host::{Asker, Host, Role, TokenRole};

pub const REQUEST_ID: &str = "idempotency-key";
const LONGEST_WAIT: Span = Span::from_secs(300);

pub struct Call {
    pub host: Arc<Host>,
    pub peer: Peer,
    pub actor: Actor,
    pub role: Option<TokenRole>,
    pub token: Option<Token>,
    pub request_id: Option<String>,
    pub parts: Parts,
    pub body: Bytes,
    /// Of a batch of completions that goes on to wait for its next cards.
    pub earlier_results: OnceLock<Vec<Accepted>>,
    operation: &'static Operation,
    params: HashMap<String, String>,
    arrived: Instant,
    /// Whether it is on a thread that may block.
    has_thread: AtomicBool,
    waits: Mutex<Option<Span>>,
}

impl Call {
    pub fn new(
        host: Arc<Host>,
        operation: &'static Operation,
        peer: Peer,
        caller: Caller,
        parts: Parts,
        params: HashMap<String, String>,
        body: Bytes,
    ) -> Self {
        // The same key on another request is another request, and so never gets an answer that is not its own.
        let request_id = parts.headers.get(REQUEST_ID).map(|key| {
            let mut hasher = blake3::Hasher::new();
            let attempt = caller
                .attempt
                .as_ref()
                .map(Token::to_string)
                .unwrap_or_default();
            hasher
                .update(key.as_bytes())
                .update(format!("\n{} {}\n{attempt}\n", parts.method, parts.uri).as_bytes())
                .update(&body);
            hasher.finalize().to_hex()[..32].to_owned()
        });
        let Caller {
            actor,
            role,
            attempt: token,
        } = caller;
        Self {
            host,
            peer,
            actor,
            role,
            token,
            request_id,
            parts,
            body,
            earlier_results: OnceLock::new(),
            operation,
            params,
            arrived: Instant::now(),
            has_thread: AtomicBool::new(false),
            waits: Mutex::default(),
        }
    }

    pub fn input<T: DeserializeOwned>(&self) -> Result<T> {
        if self.operation.takes_query() {
            let query = self.parts.uri.query().unwrap_or_default();
            return serde_urlencoded::from_str(query)
                .map_err(|error| Error::invalid(format!("the query is wrong: {error}")));
        }
        let body = if self.body.is_empty() {
            &b"{}"[..]
        } else {
            &self.body
        };
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(Error::invalid("the request must be a JSON object"));
        }
        serde_json::from_slice(body)
            .map_err(|error| Error::invalid(format!("the request is wrong: {error}")))
    }

    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// The last part of its route, for operations that differ only in that.
    pub fn verb(&self) -> &'static str {
        self.operation.path.rsplit('/').next().unwrap_or_default()
    }

    /// The name that a token has cannot be shed.
    pub fn worker_name(&self, wanted: Option<&str>) -> String {
        let own = self.actor.as_str().split_once(':').unwrap_or_default().1;
        match wanted {
            Some(name)
                if self.is_remote() && self.role != Some(TokenRole::Owner) && name != own =>
            {
                format!("{own}/{name}")
            }
            name => name.unwrap_or(own).to_owned(),
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.peer, Peer::Network(_))
    }

    /// Says that this answer is not worth sending yet: the operation is called again after each commit, for this long.
    pub fn wait_for_better(&self, wait: Option<Span>) {
        *self.waits.lock().unwrap_or_else(PoisonError::into_inner) =
            wait.filter(|_| self.host.role != Role::Command);
    }

    pub fn time_left_to_wait(&self) -> Option<Duration> {
        let wait = self
            .waits
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()?;
        Duration::from(wait.min(LONGEST_WAIT)).checked_sub(self.arrived.elapsed())
    }

    /// Hold the result while reading much of the log.
    pub fn long_read(&self) -> Result<impl Send + use<>> {
        if let Peer::Network(gate) = &self.peer {
            gate.load.long_read().map(Some)
        } else {
            Ok(None)
        }
    }

    /// Under a token, a key is first looked for among that card's children, then among its siblings.
    pub fn card(&self) -> Result<CardRef> {
        let (named, Some(own)) = (
            CardRef::from(self.param("card")),
            self.token.as_ref().map(Token::card),
        ) else {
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

    /// The same call, made with the token of one attempt.
    pub fn as_attempt(&self, token: Token) -> Self {
        let caller = Caller {
            actor: token.actor().clone(),
            role: None,
            attempt: Some(token),
        };
        Self::new(
            self.host.clone(),
            self.operation,
            self.peer.clone(),
            caller,
            self.parts.clone(),
            HashMap::new(),
            Bytes::new(),
        )
    }

    pub fn attempt(&self) -> Result<Attempt> {
        self.token.as_ref().map(Token::attempt).ok_or_else(|| {
            Error::invalid("this needs the token of an attempt")
                .with_hint("pass the `token` from `relevo claim` as --token or RELEVO_TOKEN")
        })
    }

    /// Text on its way into the log.
    pub fn redact(&self, text: &str) -> String {
        // What an attempt says is part of its work, and waits as its log does.
        let patience = if self.token.is_some() {
            Patience::Full
        } else {
            Patience::Brief
        };
        let text = self.host.redactor_with(patience).text(text);
        self.token.as_ref().map_or_else(
            || text.clone(),
            |token| text.replace(&token.to_string(), "[redacted]"),
        )
    }

    /// A stale token can change nothing: it never falls back to its user's rights.
    pub fn require_live_token(&self) -> Result<()> {
        let beat = |token: &Token| {
            self.host
                .engine
                .command(&self.actor, Command::Heartbeat(token.attempt()))
        };
        self.token.as_ref().map(beat).transpose().map(drop)
    }

    pub fn asker(&self) -> Asker<'_> {
        Asker {
            actor: &self.actor,
            attempt: self.token.as_ref().map(Token::attempt),
            request_id: self.request_id.as_deref(),
        }
    }

    /// Does this on a thread that may block.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.has_thread.load(Ordering::Relaxed) {
            return work(self);
        }
        let permit = if let Peer::Network(gate) = &self.peer {
            Some(gate.load.thread().await?)
        } else {
            None
        };
        let call = self.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            call.has_thread.store(true, Ordering::Relaxed);
            let done = work(&call);
            call.has_thread.store(false, Ordering::Relaxed);
            done
        });
        done.await.unwrap_or_else(|_| Err(stopping()))
    }

    pub async fn commit(&self, requests: Vec<Request>) -> Result<Vec<Result<Answer>>> {
        if self.has_thread.load(Ordering::Relaxed) {
            return self.host.engine.submit_all(requests);
        }
        let (reply, answers) = tokio::sync::oneshot::channel();
        if !self
            .host
            .engine
            .submit_later(requests, |answers| drop(reply.send(answers)))
        {
            return Err(overloaded("requests"));
        }
        answers.await.unwrap_or_else(|_| Err(stopping()))
    }

    pub fn submit(&self, command: Command) -> Result<Answer> {
        self.host.engine.submit(Request {
            actor: self.actor.clone(),
            id: self.request_id.clone(),
            command,
        })
    }
}

fn stopping() -> Error {
    Error::unavailable("the engine is stopping")
}
