//! Internal to Relevo: what should happen next. Each part is one pass, which its caller repeats.

pub mod activity;
pub mod admission;
pub mod agents;
pub mod alerts;
pub mod canary;
pub mod credentials;
pub mod doctor;
pub mod health;
pub mod lineage;
pub mod notify;
pub mod planner;
pub mod retention;
pub mod runs;
pub mod scheduler;
pub mod skills;
mod steady_clock;
pub mod units;
