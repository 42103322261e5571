//! Plain data. Enums that derive `Encode` are stored by position: add variants only at the end.

mod actor;
mod agent;
mod card;
mod cause;
mod command;
mod condition;
mod event;
mod evidence;
mod paths;
mod plan;
mod reason;
mod time;
mod token;
mod unsaid;
mod worker;

pub use actor::Actor;
pub use agent::*;
pub use card::*;
pub use cause::{Cause, Likeness, gist};
pub use command::*;
pub use condition::*;
pub use event::*;
pub use evidence::*;
pub use paths::*;
pub use plan::*;
pub use reason::{Code, Reason};
pub use time::{Span, Time};
pub use token::{Attempt, Secret, Token};
pub(crate) use unsaid::Unsaid;
pub use worker::*;
