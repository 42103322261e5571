//! A message in the outbox. It stays there until an event says that it was delivered.

use bincode::{Decode, Encode};

use crate::model::{Reason, Time};

/// A message about a condition, to be sent to one channel.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub struct Delivery {
    /// The kind of the event that called for it.
    pub kind: String,
    /// The key of the condition.
    pub key: String,
    /// What it says.
    pub reason: Reason,
    /// When it was called for.
    pub time: Time,
}
