//! The HTTP edge: the API on the local socket and on the network, and the web board's files.
//!
//! A listener (`server`, `network`) hands each request to the `router`, which finds out who is
//! calling (`access`) and runs the matching entry of the table in `routes`. That entry parses the
//! input, calls one of the host's operations, and renders its answer. Commands go the same way: with
//! no engine running, `stand_in` answers their one request in their own process.

mod access;
mod bell;
mod call;
mod committer;
mod edge;
mod forward;
mod load;
mod markdown;
mod network;
mod openapi;
mod refusal;
mod relay;
mod repeats;
mod route;
mod router;
mod routes;
mod server;
mod stand_in;
mod streams;
mod web;

pub use edge::Edge;
pub use network::{Network, tls_from};
pub use relay::relay;
pub use routes::openapi_document;
pub use server::Server;
pub use stand_in::local_client;
