//! The command line: a file for each command, or for a family that differs only in its verb.
//!
//! A command parses its input, makes one request or calls one function of `relevo-host`, and
//! renders the answer. `command_line` lists the commands. What they share is in `context` (where
//! they act, and as whom), `arguments`, `fields` and `signals`.

mod add;
mod agents;
mod alerts;
mod arguments;
mod board;
mod changes;
mod claim;
mod command_line;
mod context;
mod crontab;
mod demo;
mod digest;
mod doctor;
mod erase;
mod eval;
mod events;
mod export;
mod failures;
mod fields;
mod flows;
mod generate;
mod health;
mod help;
mod import;
mod init;
mod lineage;
mod list;
mod logs;
mod mcp;
mod memory;
mod moving;
mod replay;
mod report;
mod retry;
mod run;
mod schedules;
mod serve;
mod service;
mod show;
mod signals;
mod skills;
mod stats;
mod steer;
mod store;
mod tokens;
mod undo;
mod wait;
mod why;
mod worker;

pub use command_line::Cli;
pub use context::Context;
