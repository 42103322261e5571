//! Starts a run for each new or changed file that a flow watches.
//!
//! A [`survey`] keeps the stamps of one flow's files, and says which have settled. For each of those,
//! [`judgement`] compares the file with the log and with the flow's runs. A [`watch`] records what it
//! decides, and the [`service`] takes the flows in turn and raises an alert for what a watch cannot do.

mod judgement;
mod namesakes;
mod runs;
mod service;
mod survey;
mod watch;

pub use service::Watcher;
