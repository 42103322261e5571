//! Finding a card's files, hashing them, and judging whether its work wrote them.
//!
//! A [`Place`] turns what a card declares into files. A [`Baseline`] notes the outputs before the
//! work, and afterwards the [`Recorder`] hashes and keeps those that differ from it.

mod baseline;
mod content;
mod lookup;
mod parcel;
mod place;
mod recorder;

pub use baseline::Baseline;
pub use lookup::{describe_file, exists, is_gone, missing_input, read_body_file};
pub use parcel::Parcel;
pub use place::Place;
pub use recorder::Recorder;
