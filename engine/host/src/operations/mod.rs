//! What a caller can ask of the engine.
//!
//! An operation is a function. It takes the handles that it needs, the [`Caller`] and the request,
//! and returns the answer as data. It knows nothing of HTTP, MCP or a terminal: an edge parses the
//! input, calls one operation, and renders what comes back.
//!
//! [`Caller`]: crate::caller::Caller

pub mod alerts;
pub mod backfills;
pub mod cards;
pub mod changes;
pub mod claims;
pub mod completions;
pub mod corrections;
pub mod erasing;
pub mod evals;
pub mod events;
pub mod flows;
pub mod glance;
pub mod logs;
pub mod memory;
pub mod metrics;
pub mod past;
pub mod reports;
pub mod retries;
pub mod runtime;
pub mod signals;
pub mod skills;
pub mod store;
pub mod tokens;
pub mod views;
pub mod webhooks;
pub mod workers;
