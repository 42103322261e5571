//! Internal to Relevo: what people write, parsed and checked, with each mistake located.
//!
//! Start at [`workspace::Workspace`]. It holds the [`settings`], the [`secrets`], and a
//! [`library::Library`] each of [`agents`], [`flows`] and [`skills`]. Those three are Markdown with
//! front matter, which [`text`] decodes, [`document`] splits, and [`fields`] turns into the fields
//! of cards.

#![warn(missing_docs)]

pub mod agents;
mod audited;
mod conflicts;
pub mod cron;
pub mod crontab;
pub mod document;
pub mod fields;
pub mod flows;
pub mod helper;
pub mod import;
pub mod inbox;
mod layout;
mod lenient;
pub mod library;
mod markdown;
pub mod memory;
pub mod names;
mod properties;
pub mod results;
pub mod rewrite;
pub mod scripts;
pub mod search;
pub mod secrets;
pub mod sensitive;
pub mod settings;
pub mod skills;
pub mod stamp;
pub mod text;
pub mod times;
mod typed;
pub mod workspace;
mod yaml;
