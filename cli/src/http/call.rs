//! One request, as a route sees it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::http::request::Parts;
use relevo_core::internal::{Answer, Request};
use relevo_core::{Error, Result, Token};
use relevo_host::caller::Caller;
use relevo_host::operations::runtime::Runtime;
use relevo_protocol::client::REQUEST_ID;
use relevo_protocol::work::Accepted;
use serde::de::DeserializeOwned;

use super::access::Peer;
use super::committer::stopping;
use super::edge::Edge;
use super::load::{Load, Permit};

/// A request whose caller is known, and whose body has been read.
pub struct Call {
    pub edge: Arc<Edge>,
    pub peer: Peer,
    pub caller: Caller,
    pub parts: Parts,
    pub body: Bytes,
    /// Of a batch of completions that goes on to wait for its next cards.
    pub earlier_results: OnceLock<Vec<Accepted>>,
    params: HashMap<String, String>,
    /// Whether it is on a thread that may block.
    has_thread: AtomicBool,
}

impl Call {
    /// `params` are the named parts of its path.
    pub fn new(
        edge: Arc<Edge>,
        peer: Peer,
        mut caller: Caller,
        parts: Parts,
        params: HashMap<String, String>,
        body: Bytes,
    ) -> Self {
        caller.request_id = request_id(&caller, &parts, &body);
        Self {
            edge,
            peer,
            caller,
            parts,
            body,
            earlier_results: OnceLock::new(),
            params,
            has_thread: AtomicBool::new(false),
        }
    }

    /// A named part of its path.
    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// The id or key of the card that its path names.
    pub fn card(&self) -> &str {
        self.param("card")
    }

    /// Its input, from the query.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        let query = self.parts.uri.query().unwrap_or_default();
        serde_urlencoded::from_str(query)
            .map_err(|error| Error::invalid(format!("the query is wrong: {error}")))
    }

    /// Its input, from the body. No body is an empty object.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let body = if self.body.is_empty() {
            &b"{}"[..]
        } else {
            &self.body
        };
        // serde would take an array for a struct's fields in order.
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(Error::invalid("the request must be a JSON object"));
        }
        serde_json::from_slice(body)
            .map_err(|error| Error::invalid(format!("the request is wrong: {error}")))
    }

    /// Hold the result while reading much of the log.
    pub fn long_read(&self) -> Result<Option<Permit>> {
        self.peer.load().map(Load::long_read).transpose()
    }

    /// The same for a view that reads the log only if it is asked for a moment in the past.
    pub fn long_read_for(&self, moment: Option<&String>) -> Result<Option<Permit>> {
        if moment.is_some() {
            self.long_read()
        } else {
            Ok(None)
        }
    }

    /// Moves the whole call to a thread that may block, where nothing that it awaits is ever pending.
    pub async fn on_own_thread<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let call = self.clone();
        let marked = move || {
            call.has_thread.store(true, Ordering::Relaxed);
            let outcome = work(&call);
            call.has_thread.store(false, Ordering::Relaxed);
            outcome
        };
        self.blocking(marked).await
    }
}

impl Runtime for Call {
    async fn commit(&self, requests: Vec<Request>) -> Result<Vec<Result<Answer>>> {
        match &self.peer {
            Peer::Network(gate) if !self.has_thread.load(Ordering::Relaxed) => {
                gate.committer.commit(requests).await
            }
            _ => self.edge.host.board.engine.submit_all(requests),
        }
    }

    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.has_thread.load(Ordering::Relaxed) {
            return work();
        }
        let permit = match self.peer.load() {
            Some(load) => Some(load.thread().await?),
            None => None,
        };
        let outcome = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        outcome.await.unwrap_or_else(|_| Err(stopping()))
    }
}

/// The same key on another request is another request, and so never gets an answer that is not its own.
fn request_id(caller: &Caller, parts: &Parts, body: &[u8]) -> Option<String> {
    let key = parts.headers.get(REQUEST_ID)?;
    let attempt = caller
        .token
        .as_ref()
        .map(Token::to_string)
        .unwrap_or_default();
    let mut hasher = blake3::Hasher::new();
    hasher.update(key.as_bytes());
    hasher.update(format!("\n{} {}\n{attempt}\n", parts.method, parts.uri).as_bytes());
    hasher.update(body);
    Some(hasher.finalize().to_hex()[..32].to_owned())
}
