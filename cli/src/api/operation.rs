//! An operation: a plain function, with its route and who may call it. The router and the OpenAPI document are both
//! made from these, and its types give its schemas, so the two cannot disagree.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::{BoxFuture, FutureExt, ready};
use relevo_core::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::call::Call;
use super::repeats::FirstAnswers;
use crate::host::TokenRole;

/// Who may call an operation over the network. On the local socket, the system has vouched for the owner.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Anyone,
    Role(TokenRole),
    /// That role, or the token of an attempt, which the operation itself confines.
    RoleOrAttempt(TokenRole),
    /// That role, or the token of an agent's attempt on a remote worker.
    RoleOrAgent(TokenRole),
    Attempt,
    /// Only for this version's own commands, on the local socket: no part of the offered API.
    Local,
}

/// For an operation that takes no input.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

/// An answer that is not JSON.
pub struct Content {
    pub media_type: &'static str,
    pub body: Body,
}

pub type Describe = fn(&mut SchemaGenerator) -> Schema;
type Act = Box<dyn Fn(Arc<Call>) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

pub enum Gives {
    Json(Describe),
    Content(&'static [&'static str]),
}

pub struct Operation {
    pub method: Method,
    pub path: String,
    pub access: Access,
    pub summary: &'static str,
    /// Its query, or its JSON body.
    pub takes: Describe,
    /// The media type of a body that it reads itself.
    pub upload: Option<&'static str>,
    pub gives: Gives,
    pub act: Act,
    /// Whether it is part of the offered API.
    pub is_listed: bool,
    /// Whether a follower passes it on.
    pub needs_leader: bool,
    /// Whether it blocks only through [`Call::blocking`], so that a small request needs no thread.
    pub is_prompt: bool,
}

impl Operation {
    /// `route` is like `GET /v1/cards`.
    pub fn new<I, T>(
        route: &str,
        access: Access,
        summary: &'static str,
        act: fn(&Call, I) -> Result<T>,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
        T: Serialize + JsonSchema + 'static,
    {
        let act = move |call: &Arc<Call>| {
            act(call, call.input()?).map(|value| axum::Json(value).into_response())
        };
        Self::assemble::<I>(
            route,
            access,
            summary,
            Gives::Json(SchemaGenerator::subschema_for::<T>),
            act,
        )
    }

    /// It may keep the call, to go on sending after it has returned.
    pub fn content<I>(
        route: &str,
        access: Access,
        summary: &'static str,
        types: &'static [&'static str],
        act: fn(&Arc<Call>, I) -> Result<Content>,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
    {
        let act = move |call: &Arc<Call>| {
            act(call, call.input()?).map(|content| {
                ([(header::CONTENT_TYPE, content.media_type)], content.body).into_response()
            })
        };
        Self::assemble::<I>(route, access, summary, Gives::Content(types), act)
    }

    pub fn local<I: DeserializeOwned + 'static, T: Serialize + 'static>(
        route: &str,
        act: fn(&Call, I) -> Result<T>,
    ) -> Self {
        let act = move |call: &Arc<Call>| {
            act(call, call.input()?).map(|value| axum::Json(value).into_response())
        };
        Self::assemble::<Nothing>(route, Access::Local, "", Gives::Content(&[]), act)
    }

    /// For what workers call all the time.
    pub fn prompt<I, T, F>(
        route: &str,
        access: Access,
        summary: &'static str,
        act: fn(Arc<Call>, I) -> F,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize + JsonSchema + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let act = move |call: Arc<Call>| {
            async move {
                let input = call.input()?;
                act(call, input)
                    .await
                    .map(|value| axum::Json(value).into_response())
            }
            .boxed()
        };
        Self {
            act: Box::new(act),
            is_prompt: true,
            ..Self::assemble::<I>(
                route,
                access,
                summary,
                Gives::Json(SchemaGenerator::subschema_for::<T>),
                |_| unreachable!("it is replaced"),
            )
        }
    }

    /// Lets this version's own commands call a local operation over the network.
    pub fn open_to(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// For a change that the log keeps no receipt of: a repeated request gets the first answer, and changes nothing.
    pub fn only_once(self) -> Self {
        let answers = FirstAnswers::default();
        let first_act = self.act;
        let act = move |call: Arc<Call>| {
            let act = || {
                first_act(call.clone())
                    .now_or_never()
                    .expect("with a thread, nothing is awaited")
            };
            ready(answers.once(&call, act)).boxed()
        };
        Self {
            act: Box::new(act),
            ..self
        }
    }

    pub fn on_leader(self, needs_leader: bool) -> Self {
        Self {
            needs_leader,
            ..self
        }
    }

    pub fn uploading(self, media_type: &'static str) -> Self {
        Self {
            upload: Some(media_type),
            ..self
        }
    }

    pub fn takes_query(&self) -> bool {
        self.upload.is_some() || [Method::GET, Method::DELETE].contains(&self.method)
    }

    fn assemble<I: JsonSchema>(
        route: &str,
        access: Access,
        summary: &'static str,
        gives: Gives,
        act: impl Fn(&Arc<Call>) -> Result<Response> + Send + Sync + 'static,
    ) -> Self {
        let (method, path) = route.split_once(' ').expect("a method and a path");
        Self {
            method: method.parse().expect("a method"),
            path: path.to_owned(),
            access,
            summary,
            takes: I::json_schema,
            upload: None,
            gives,
            act: Box::new(move |call| ready(act(&call)).boxed()),
            is_listed: access != Access::Local,
            needs_leader: method != "GET",
            is_prompt: false,
        }
    }
}
