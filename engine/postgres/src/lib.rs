//! Internal to Relevo: the log and the recorded files in PostgreSQL, and the lease that says which server may write.
//!
//! Replication and consensus are PostgreSQL's. Every write is one statement outside a transaction, since a frozen
//! server's open transaction would keep the next from taking over.

mod address;
mod blobs;
mod lead;
mod log;
mod session;

pub use address::Address;
pub use lead::{LEASE, Standing};
pub use log::{Database, Holding, Identity};
