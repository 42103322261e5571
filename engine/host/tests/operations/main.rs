//! The host's operations, called in this process on a real store.
//!
//! What needs neither a worker's process nor an edge is tested here, since it is many times faster
//! than starting the binary for each case.

mod flows;
mod imports;
mod past;
mod rig;
mod skills;
