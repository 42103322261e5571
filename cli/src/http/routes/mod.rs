//! Every route. Each parses its input, calls one operation with the handles that it needs, and
//! leaves the rendering to its kind of [`Route`].

mod board;
mod cards;
mod flows;
mod internal;
mod past;
mod work;

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::access::Access::Anyone;
use super::openapi;
use super::route::{Nothing, Route, on};

/// In the order of the OpenAPI document.
pub static ROUTES: LazyLock<Vec<Route>> = LazyLock::new(|| {
    let document = on("GET /v1/openapi.json", Anyone)
        .json("Describe this API", |_, _, Nothing {}| {
            Ok(openapi_document())
        });
    let groups = [
        cards::routes(),
        work::routes(),
        flows::routes(),
        past::routes(),
        board::routes(),
        vec![document],
        internal::routes(),
    ];
    groups.into_iter().flatten().collect()
});

/// Describes the offered routes.
pub fn openapi_document() -> Map<String, Value> {
    openapi::document(&ROUTES)
}
