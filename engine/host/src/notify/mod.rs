//! Notifications.
//!
//! An alert's event names the channels to be told. That puts a message in the state's outbox until
//! a `delivered` event takes it out, so delivery is retried across restarts.
//!
//! The [`Notifier`] empties the outbox, and sends for `notify` cards, at the pace that each service
//! allows. A channel that is down gets an alert of its own, whose message serves as the probe: once
//! the channel has taken all that waits for it, that alert clears.
//!
//! [`send`] is a single try with no outbox, for when the log cannot be used.

mod failure;
mod http;
mod message;
mod notifier;
mod order;
mod pace;
mod transport;

pub use failure::Failure;
pub use http::{parse_url, ping};
pub use message::Message;
pub use notifier::{Notifier, Outcome, Transport, alert_channels};
pub use order::Suspicion;
pub use transport::send;
