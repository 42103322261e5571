//! The real binary, on real workspaces.

mod access;
mod agents;
mod alerts;
mod api;
mod bad_input;
mod care;
mod channels;
mod clients;
mod closing;
mod cluster;
mod crashes;
mod directors;
mod durability;
mod examples;
mod exports;
mod flows;
mod graphs;
mod health;
mod http;
mod inbox;
mod interrupted;
mod launchd;
#[cfg(target_os = "linux")]
mod limits;
mod machines;
mod manual;
mod memory;
mod mirror;
mod model;
mod other_disks;
mod outside;
mod past;
mod processes;
mod replay;
mod restarts;
mod secrets;
mod service;
mod sharing;
mod skills;
#[cfg(target_os = "linux")]
mod soak;
mod support;
mod views;
mod web;
mod workers;
