//! A workspace: the folder with the settings, the definitions and, by default, the store.
//!
//! `handle` finds one and holds its parts. `store` makes and guards the store's folder, and
//! `ownership` notices when the workspace has been moved or copied. `cleaning` and `worktrees` keep
//! it safe inside somebody's git repository.

mod cleaning;
mod git_folders;
mod handle;
mod ownership;
mod store;
mod worktrees;

pub use handle::Workspace;

pub use crate::layout::{BOARD_FOLDER, OWN_FOLDER, SERVER_LOG, expand_home};
