//! What the log adds up to, arranged so that dispatch and reclaim never scan the board.
//!
//! A card is a small [`Record`] in a page that is loaded on demand, and its title and body stay in
//! the log. Everything else is in the root, mostly as compressed sets of ids. `rules::apply` is the
//! only code that feeds events to the state.
//!
//! The modules form three layers:
//!
//! 1. `parts`, `pages` and `index` are data structures that know nothing of the whole.
//! 2. `root` puts them together as the [`State`].
//! 3. Each of the others adds the methods of one topic to the state.

mod activity;
mod cards;
mod clock;
mod damage;
mod deadlines;
mod delays;
mod explain;
mod flows;
mod index;
mod leaves;
mod line;
mod locking;
mod obstacle;
mod pages;
mod parts;
mod ready;
mod receipts;
mod root;
mod snapshot;
mod standing;
mod status;
mod throttles;
mod trail;
mod trouble;
mod waits;
mod workers;

pub use damage::{CacheDamaged, cache_damaged, catch_cache_damage};
pub use obstacle::Place;
pub use parts::clock::CLOCK_TOLERANCE;
pub use parts::delivery::Delivery;
pub use parts::lanes::LaneKey;
pub use parts::leases::Expired;
pub use parts::locks::lock_names;
pub use parts::record::{Ending, Flag, Record, Standing, Submission};
pub use parts::spend::Spent;
pub use parts::timers::Delay;
pub use parts::workers::Holder;
pub use root::State;
pub use status::Status;
pub use waits::Waits;
