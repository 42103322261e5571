//! What reaches the terminal.
//!
//! Data goes to stdout, through the `print` functions. Everything else goes to stderr, through
//! [`say`] and [`report`]. Both make control characters visible, since titles, logs and reasons are
//! written by cards, and no card may move the cursor.

mod cards;
mod events;
mod plans;
mod streams;
mod table;
mod times;

pub use cards::{card_table, explanation, standing, state_word};
pub use events::event_table;
pub use plans::{Flowchart, plan_table};
pub use relevo_host::wording::{cards_in_words, count, one_line};
pub use streams::{Form, print, print_json, report, say, with_spinner, write_content};
pub use table::Table;
pub use times::{brief_span, local_time};
