//! The tokens of the HTTP API.
//!
//! The owner's token lies in a file, for scripts to read. Of the named ones only hashes are kept,
//! outside the log. On a shared board the database has both files, and each server a copy.

mod ring;
mod secret;
mod tickets;

pub use ring::{Identified, Keys};
pub use tickets::{BROWSER, Tickets};
