//! `relevo mcp`: tools on stdio, for an agent's attempt or for a person's own assistant.
//!
//! `server` speaks the protocol. `attempt` and `assistant` each list their tools, and turn a call
//! into one request to the API, so a tool can do nothing that its caller could not do with a
//! command.

mod arguments;
mod assistant;
mod attempt;
mod server;

pub use server::{Audience, serve};
