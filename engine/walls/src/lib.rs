//! The walls around an attempt: what its processes may write, read and reach.
//!
//! [`Walls`] is the decision, as a table of paths. Through a [`Guard`], the engine asks it before it
//! touches a file for an attempt. An [`Enclosure`] has the operating system hold a process to the same table, with
//! bubblewrap on Linux and Seatbelt on macOS, and gives that process a private home.
//! [`prove`] tries all of this on the machine at hand. `docs/security.md` is the user's view.

#![warn(missing_docs)]

mod enclosure;
mod guard;
mod home;
mod links;
mod policy;
mod proof;
mod refusals;
mod room;
mod system;
mod table;

pub use enclosure::{Enclosure, Occupant};
pub use guard::Guard;
pub use home::{HomeFile, Section, Treatment, logins_in};
pub use policy::Site;
pub use proof::{Unconfinable, prove};
pub use refusals::Refusal;
pub use system::{Streams, repair_main, sweep_stand_ins};
pub use table::{Access, Walls};
