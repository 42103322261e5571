//! The values of secrets: reading each from its source, and remembering it so it can be masked.
//!
//! [`Secrets`] reads text, variables and plain files on the spot. A command or a named pipe can be
//! slow or hang, so the `fetcher` reads it on a thread of its own, and each caller says with a
//! [`Patience`] how long it can wait. `environment` finds secrets that no setting declares.

mod environment;
mod fetcher;
mod reader;

pub use environment::in_environment;
pub(crate) use environment::looks_secret;
pub use fetcher::Patience;
pub use reader::{Known, Secrets};

pub use crate::settings::SecretSource;
