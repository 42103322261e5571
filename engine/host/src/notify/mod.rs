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
mod offers;
mod order;
mod pace;
mod transport;

pub use failure::Failure;
pub(crate) use http::{client, response_to};
pub use http::{parse_url, ping};
pub(crate) use message::Limit;
pub use message::{Message, Offer};
pub use notifier::{Notifier, Outcome, Transport, alert_channels};
pub(crate) use offers::{Action, Ask, Words};
pub use order::Suspicion;
pub use transport::send;
pub(crate) use transport::{Access, REPLY_MARK};
