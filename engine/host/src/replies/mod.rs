//! Answering from a phone, with no open port.
//!
//! The [`Asker`] sends each question and each review to the channels that take replies. A failure
//! gets its actions with its alert. [`Listeners`] keeps a thread for each such channel, which asks
//! `telegram` or `ntfy` for what people have said. `acting` carries that out.

mod acting;
mod asker;
mod listeners;
mod ntfy;
mod telegram;

pub use asker::Asker;
pub use listeners::Listeners;
