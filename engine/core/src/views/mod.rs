//! Reading cards.
//!
//! Where a card stands comes from the state, which is in memory, and the rest comes from its own
//! events in the log. A [`Source`] gives both. It makes a [`Dossier`] of a card, and every other
//! view is made from dossiers.

mod card;
mod commits;
mod dossier;
mod file_names;
mod filter;
mod past;
mod past_index;
mod source;
mod why;

pub use card::{Card, Counts, Output};
pub use commits::{Merge, Work};
pub use dossier::Dossier;
pub use filter::Filter;
pub use past::Past;
pub use past_index::PastIndex;
pub use source::Source;
pub use why::Why;
