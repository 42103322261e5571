//! Internal to Relevo: what people write, parsed and checked, with each mistake located.

pub mod agents;
pub mod document;
pub mod fields;
pub mod flows;
pub mod helper;
pub mod import;
pub mod inbox;
pub mod library;
pub mod memory;
pub mod names;
mod ownership;
mod repository;
pub mod rewrite;
pub mod search;
pub mod secrets;
pub mod settings;
pub mod skills;
pub mod stamp;
pub mod text;
pub mod times;
pub mod workspace;
mod yaml;
