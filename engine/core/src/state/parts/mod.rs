//! The data structures that the state is made of.
//!
//! Each keeps one kind of fact, and none knows of the state as a whole. A snapshot stores their
//! fields by position, so adding, removing or moving a field calls for a new layout number.

pub mod causes;
pub mod clock;
pub mod context;
pub mod delivery;
pub mod flow_mark;
pub mod harness_uses;
pub mod ids;
pub mod lanes;
pub mod leases;
pub mod locks;
pub mod record;
pub mod spend;
pub mod timers;
pub mod trail;
pub mod workers;
