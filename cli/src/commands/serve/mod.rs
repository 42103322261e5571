//! `relevo serve`: holds the store, works the board and answers HTTP until it is stopped.

mod listening;
mod serving;

pub use serving::{Args, run};
