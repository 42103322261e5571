//! One entry of the API: its method and path, who may call it, and what it does.
//!
//! The router and the OpenAPI document are both made from these. The types of a route's input and
//! answer give its schemas, so the two cannot disagree.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::{BoxFuture, FutureExt, ready};
use relevo_core::{Result, Span};
use relevo_host::Host;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::access::Access;
use super::call::Call;
use super::repeats::FirstAnswers;

// For a route that takes no input.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// An answer that is not JSON.
pub struct Content {
    pub media_type: &'static str,
    pub body: Body,
}

/// An answer that may not be worth sending yet, such as an empty claim.
pub struct Provisional<T> {
    pub answer: T,
    /// If set, the route is run again after each commit until the request is this old.
    pub wait: Option<Span>,
    /// If set, it is run again only after commits that leave this queue with ready cards.
    pub awaited_queue: Option<String>,
}

impl<T> Provisional<T> {
    /// An answer to send at once.
    pub fn settled(answer: T) -> Self {
        Self::unless(true, answer, None)
    }

    /// Sent at once if it `is_news`, and otherwise after waiting for a better one.
    pub fn unless(is_news: bool, answer: T, wait: Option<Span>) -> Self {
        Self {
            answer,
            wait: if is_news { None } else { wait },
            awaited_queue: None,
        }
    }

    /// For an answer that only a card of this queue would make better.
    pub fn on_queue(self, awaited_queue: Option<String>) -> Self {
        Self {
            awaited_queue,
            ..self
        }
    }
}

/// Gives the JSON Schema of a type.
pub type Describe = fn(&mut SchemaGenerator) -> Schema;
type Handler =
    Box<dyn Fn(Arc<Call>) -> BoxFuture<'static, Result<Provisional<Response>>> + Send + Sync>;

/// What a route answers with.
pub enum Gives {
    Json(Describe),
    /// One of these media types.
    Content(&'static [&'static str]),
}

/// What the OpenAPI document says of a route.
pub struct Description {
    pub summary: &'static str,
    /// Its query, or its JSON body.
    pub takes: Describe,
    pub gives: Gives,
}

/// A route that is yet to get its handler.
pub struct Endpoint {
    pub method: Method,
    pub path: String,
    pub access: Access,
    /// The media type of a body that it reads itself. Its input is then in the query.
    pub upload: Option<&'static str>,
    /// Whether a follower passes it on.
    pub needs_leader: bool,
    /// Whether its operation holds a token to its queues and flows. Such a token can call no other.
    pub knows_scopes: bool,
    /// Whether a signature on its body stands in for a token.
    pub is_signed: bool,
}

/// An entry of the API.
pub struct Route {
    pub endpoint: Endpoint,
    /// `None` for a route that only this version's own commands use, and that is not offered.
    pub description: Option<Description>,
    pub handler: Handler,
    /// Whether it blocks only through its [`Call`], so that a small request needs no thread.
    pub is_prompt: bool,
}

/// Begins a route like `GET /v1/cards`.
pub fn on(method_and_path: &str, access: Access) -> Endpoint {
    let (method, path) = method_and_path
        .split_once(' ')
        .expect("a method and a path");
    Endpoint {
        method: method.parse().expect("a method"),
        path: path.to_owned(),
        access,
        upload: None,
        needs_leader: method != "GET",
        knows_scopes: false,
        is_signed: false,
    }
}

impl Endpoint {
    /// For a read of something that only the leader has.
    pub fn on_leader(self) -> Self {
        Self {
            needs_leader: true,
            ..self
        }
    }

    /// For a POST that concerns the server which gets it.
    pub fn on_any_server(self) -> Self {
        Self {
            needs_leader: false,
            ..self
        }
    }

    /// For one that a token which is limited to some queues or flows may call.
    pub fn within_scope(self) -> Self {
        Self {
            knows_scopes: true,
            ..self
        }
    }

    /// For a body that its sender has signed.
    pub fn signed(self) -> Self {
        Self {
            is_signed: true,
            ..self.uploading("application/octet-stream")
        }
    }

    /// For a body that is not JSON.
    pub fn uploading(self, media_type: &'static str) -> Self {
        Self {
            upload: Some(media_type),
            ..self
        }
    }

    /// Whether its input is in the query rather than the body.
    pub fn takes_query(&self) -> bool {
        self.upload.is_some() || [Method::GET, Method::DELETE].contains(&self.method)
    }

    /// An offered route that answers with JSON.
    pub fn json<I, T>(
        self,
        summary: &'static str,
        handle: impl Fn(&Host, &Call, I) -> Result<T> + Send + Sync + 'static,
    ) -> Route
    where
        I: DeserializeOwned + JsonSchema + 'static,
        T: Serialize + JsonSchema + 'static,
    {
        self.internal(handle).offered_as::<I, T>(summary)
    }

    /// A route for this version's own commands and workers.
    pub fn internal<I, T>(
        self,
        handle: impl Fn(&Host, &Call, I) -> Result<T> + Send + Sync + 'static,
    ) -> Route
    where
        I: DeserializeOwned + 'static,
        T: Serialize + 'static,
    {
        self.waiting(move |host, call, input| handle(host, call, input).map(Provisional::settled))
    }

    /// The same for one that answers with bytes.
    pub fn internal_bytes<I: DeserializeOwned + 'static>(
        self,
        handle: fn(&Host, I) -> Result<Vec<u8>>,
    ) -> Route {
        let parse = self.parser::<I>();
        self.blocking(move |call| {
            let bytes = handle(&call.edge.host, parse(call)?)?;
            Ok(Provisional::settled(bytes.into_response()))
        })
    }

    /// The same for one that may wait for a better answer.
    pub fn waiting<I, T>(
        self,
        handle: impl Fn(&Host, &Call, I) -> Result<Provisional<T>> + Send + Sync + 'static,
    ) -> Route
    where
        I: DeserializeOwned + 'static,
        T: Serialize + 'static,
    {
        let parse = self.parser::<I>();
        self.blocking(move |call| handle(&call.edge.host, call, parse(call)?).map(as_json))
    }

    /// An offered route that workers call all the time, and that may wait.
    pub fn prompt<I, T, F>(self, summary: &'static str, handle: fn(Arc<Call>, I) -> F) -> Route
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<Provisional<T>>> + Send + 'static,
    {
        let parse = self.parser::<I>();
        let handler = move |call: Arc<Call>| {
            let answer = async move {
                let input = parse(&call)?;
                handle(call, input).await.map(as_json)
            };
            answer.boxed()
        };
        let route = Route {
            endpoint: self,
            description: None,
            handler: Box::new(handler),
            is_prompt: true,
        };
        route.offered_as::<I, T>(summary)
    }

    /// An offered route that answers with something else than JSON. It may keep the call, to go on
    /// sending after it has returned.
    pub fn content<I>(
        self,
        summary: &'static str,
        media_types: &'static [&'static str],
        handle: fn(&Arc<Call>, I) -> Result<Content>,
    ) -> Route
    where
        I: DeserializeOwned + JsonSchema + 'static,
    {
        let parse = self.parser::<I>();
        let route = self.blocking(move |call| {
            let content = handle(call, parse(call)?)?;
            Ok(Provisional::settled(
                ([(header::CONTENT_TYPE, content.media_type)], content.body).into_response(),
            ))
        });
        Route {
            description: Some(Description {
                summary,
                takes: I::json_schema,
                gives: Gives::Content(media_types),
            }),
            ..route
        }
    }

    fn parser<I: DeserializeOwned>(&self) -> fn(&Call) -> Result<I> {
        if self.takes_query() {
            Call::query
        } else {
            Call::json
        }
    }

    fn blocking(
        self,
        handle: impl Fn(&Arc<Call>) -> Result<Provisional<Response>> + Send + Sync + 'static,
    ) -> Route {
        Route {
            endpoint: self,
            description: None,
            handler: Box::new(move |call| ready(handle(&call)).boxed()),
            is_prompt: false,
        }
    }
}

impl Route {
    /// Lists it in the OpenAPI document, as taking `I` and giving `T`.
    pub fn offered_as<I: JsonSchema, T: JsonSchema>(self, summary: &'static str) -> Self {
        let description = Description {
            summary,
            takes: I::json_schema,
            gives: Gives::Json(SchemaGenerator::subschema_for::<T>),
        };
        Self {
            description: Some(description),
            ..self
        }
    }

    /// For a change that the log keeps no receipt of: a repeated request gets the first answer, and
    /// changes nothing.
    pub fn only_once(self) -> Self {
        let answers = FirstAnswers::default();
        let first_try = self.handler;
        let handler = move |call: Arc<Call>| {
            let answer = answers.once(
                &call.caller,
                || Ok(at_once(first_try(call.clone()))?.answer),
            );
            ready(answer.map(Provisional::settled)).boxed()
        };
        Self {
            handler: Box::new(handler),
            ..self
        }
    }
}

/// The result of a handler that was called on a thread which may block.
pub fn at_once<T>(answer: BoxFuture<'static, T>) -> T {
    answer
        .now_or_never()
        .expect("with a thread, nothing is awaited")
}

fn as_json<T: Serialize>(provisional: Provisional<T>) -> Provisional<Response> {
    Provisional {
        answer: axum::Json(provisional.answer).into_response(),
        wait: provisional.wait,
        awaited_queue: provisional.awaited_queue,
    }
}
