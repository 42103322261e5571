//! Internal to Relevo: the log and the recorded files in PostgreSQL, and the lease that says which
//! server may write.
//!
//! Replication and consensus are PostgreSQL's. Every write is one statement outside a transaction,
//! because a frozen server's open transaction would keep the next from taking over.
//!
//! A [`Database`] is opened at an [`Address`]. `lead` lets it take and keep the right to write,
//! `log` makes it the core's `EventLog`, and `blobs` makes it a `BlobStore`. All their statements
//! go through a `session`. The tables are in `schema.sql`.

#![warn(missing_docs)]

mod address;
mod blobs;
mod database;
mod durable;
mod identity;
mod lead;
mod log;
mod parameter;
mod session;

pub use address::Address;
pub use database::{Database, Holding};
pub use identity::Identity;
pub use lead::{LEASE, Standing};
