//! Internal to Relevo: its requests and answers as data, and the one client that sends them.
//!
//! A request is declared once. Its JSON, its schema in the OpenAPI document and, where a command
//! takes the same options, its flags all follow from that struct. The comments on its fields are
//! therefore read by users.

pub mod board;
pub mod cards;
pub mod changes;
pub mod client;
pub mod evals;
pub mod failure;
pub mod flags;
pub mod flows;
pub mod holder;
pub mod memory;
pub mod past;
pub mod skills;
pub mod socket;
pub mod tokens;
pub mod work;
pub mod worker;
