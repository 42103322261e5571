//! The private home of a confined process.
//!
//! It is mostly links to what is in the owner's home, so that tools find their settings and their
//! programs, and the walls decide what can be done through each link. The [`Section`]s say which
//! paths are treated otherwise: package caches, and a client's login and state.

mod furnishing;
mod login;
mod sections;

pub use furnishing::{Home, HomeFile, Sources};
pub use sections::{Section, Treatment, logins_in};
