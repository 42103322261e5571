//! The real binary, on real workspaces.

mod agents;
mod alerts;
mod bad_input;
mod channels;
mod clients;
mod closing;
mod crashes;
mod directors;
mod examples;
mod flows;
mod graphs;
mod health;
mod inbox;
mod model;
mod outside;
mod processes;
mod restarts;
mod secrets;
mod service;
mod sharing;
#[cfg(target_os = "linux")]
mod soak;
mod support;
mod views;
