//! The settings in `relevo.toml`. Every one has a default.
//!
//! [`Settings`] is the whole file, and `parse` reads and checks it. The engine asks
//! [`LiveSettings`] on each use, which notices edits and outlasts a broken file. A setting that
//! holds a secret has only its [`SecretSource`]; [`crate::secrets`] reads the value.
//!
//! The doc comments of the settings are published in the file's JSON Schema.

mod channels;
mod copies;
mod file;
mod harnesses;
mod live;
mod one_or_many;
mod parse;
mod secret_source;
mod tables;
mod toml_errors;
mod variables;

pub use channels::{Channel, ChannelKind};
pub use copies::without_secrets;
pub use file::Settings;
pub use harnesses::Harness;
pub use live::LiveSettings;
pub use secret_source::SecretSource;
pub(crate) use secret_source::{is_stand_in, stand_in_for};
pub use tables::{
    Alerts, Budget, Hooks, Limits, MemoryLimits, Retention, ServerSettings, SkillLimits, Store,
};
pub use variables::own_variables;

pub use crate::layout::SETTINGS_FILE;
