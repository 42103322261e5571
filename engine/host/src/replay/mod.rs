//! Running one past attempt again, on a board and in a folder of its own.
//!
//! A replay finds the attempt in the log (`past`), copies the workspace (`scratch`), and puts the
//! recorded inputs back in the copy (`stage`). The attempt then runs there as a
//! [`rehearsal`](crate::rehearsal), and `comparison` lists what differs. `procedure` takes those
//! steps in order. The real board is only read, through a client, so it may be on a server.

mod comparison;
mod past;
mod procedure;
mod request;
mod scratch;
mod stage;

pub use comparison::{has_passed, is_about_an_output, may_need_whole_copy};
pub use procedure::{Listener, Replay};
pub use request::ReplayRequest;
