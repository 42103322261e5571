//! How one root looked last, and what has changed there under each attempt that is at work.
//!
//! Every attempt looks at its start and at its end. Whatever a look finds changed goes to all the
//! attempts that were open since the look before. So a change that was made between attempts goes to
//! none, and one that was made while an attempt ran alone goes only to that.

mod contents;
mod file;
mod look;
mod open_record;
mod untouched;

pub use contents::Progress;
pub use file::Ledger;
pub use look::Look;
pub use open_record::{Noted, OpenRecord, Window};
