//! The walls around an attempt: what its processes may write, read and reach.
//!
//! A [`Site`] is all that a plan and its workspace say on the matter. From it come the [`Walls`], a
//! table of paths. Through a [`Guard`], the engine asks that table before it touches a file for an
//! attempt. An [`Enclosure`] has the operating system hold a process to it, with bubblewrap on Linux
//! and Seatbelt on macOS. [`prove`] tries all of this on the machine at hand.
//!
//! An enclosure has a *room*, a temporary folder with the private home and `TMPDIR`. On Linux a
//! *stand-in* takes the place of each protected path that is missing. `docs/security.md` is the
//! user's view.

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

pub use enclosure::{Enclosure, Occupant, SESSIONS};
pub use guard::Guard;
pub use home::{HomeFile, Section, Treatment, logins_in};
pub use links::real;
pub use policy::{Site, credentials_in_home};
pub use proof::{Unconfinable, prove};
pub use refusals::Refusal;
pub use system::{Streams, repair_main, sweep_stand_ins};
pub use table::{Access, Walls};
