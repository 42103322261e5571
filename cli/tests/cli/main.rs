//! The real binary, on real workspaces.
//!
//! Most modules hold the tests of one subject. These are what the tests are made with:
//!
//! - `support`: a workspace in a temporary folder, and ways to run `relevo` in it and to wait.
//! - `needs`: outside programs and real data, for the tests that `cargo test` ignores.
//! - `http`: a client of the API.
//! - `inbox`: a server that stands in for a notification service or a model.
//! - `model`: a scripted model, and the real agent clients that talk to it.
//! - `walled`: a scripted agent that tries what its walls should allow or forbid.
//! - `machines`: remote workers, and a network that can be cut.
//! - `repository`: a workspace that is a git repository.
//!
//! What needs no process belongs in the tests of `engine/host` or `engine/definitions`, which are
//! faster.

mod access;
mod agents;
mod alerts;
mod api;
mod bad_input;
mod bare_model;
mod care;
mod causes;
mod channels;
mod clients;
mod clock;
mod closing;
mod cluster;
mod contracts;
mod costs;
mod counting;
mod crashes;
mod crontab;
mod decisions;
mod directors;
mod durability;
mod evals;
mod examples;
mod exports;
mod flows;
mod folders;
mod graphs;
mod health;
mod http;
mod inbox;
mod interrupted;
mod launchd;
#[cfg(target_os = "linux")]
mod limits;
mod listings;
mod long_lists;
mod long_past;
mod lost_answers;
mod machines;
mod manual;
mod memory;
mod merging;
mod mirror;
mod model;
mod needs;
mod other_disks;
mod outside;
mod overnight;
mod parallel;
mod past;
mod phone;
mod processes;
mod record_keeping;
mod replay;
mod repository;
mod restarts;
mod results;
mod reuse;
mod secrets;
mod service;
mod shared_files;
mod sharing;
mod skills;
mod slow_secrets;
#[cfg(target_os = "linux")]
mod soak;
mod stalls;
mod support;
mod teams;
mod undo;
mod views;
mod waiting;
mod walled;
mod walls;
mod walls_told;
mod watches;
mod web;
mod webhooks;
mod when;
mod workers;
mod worktrees;
