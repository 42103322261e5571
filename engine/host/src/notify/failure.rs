//! Why a channel did not take a message.

use std::time::Duration;

/// One failed try.
#[derive(Clone, Debug)]
pub struct Failure {
    /// In words that go on from the channel's name. They hold no secret.
    pub cause: String,
    /// Trying again will not help until someone changes something.
    pub lasting: bool,
    /// How long the service asked to be left alone.
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// A failure that may pass by itself.
    pub fn passing(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            lasting: false,
            retry_after: None,
        }
    }

    /// A failure that will repeat until someone changes something.
    pub fn lasting(cause: impl Into<String>) -> Self {
        Self {
            lasting: true,
            ..Self::passing(cause)
        }
    }

    /// A bug in Relevo, with the message of its panic.
    pub(super) fn of_panic(message: String) -> Self {
        Self::lasting(format!("sending panicked: {message}"))
    }
}
