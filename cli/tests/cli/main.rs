//! The real binary, on real workspaces.

mod bad_input;
mod closing;
mod crashes;
mod graphs;
mod outside;
mod processes;
mod sharing;
mod support;
mod views;
