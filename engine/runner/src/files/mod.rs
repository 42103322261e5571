//! Finding, hashing and judging the freshness of a card's files.

mod baseline;
mod find;
mod parcel;
mod record;

pub use baseline::Baseline;
pub use find::{Place, exists, expand, missing_input, read_body};
pub use parcel::Parcel;
pub use record::{Recorder, describe_file};
