//! Internal to Relevo: what should happen next. Each part is one pass, which its caller repeats.

pub mod activity;
pub mod admission;
pub mod credentials;
pub mod planner;
