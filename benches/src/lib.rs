//! Relevo's benchmarks. `docs/performance.md` has the method and the figures.
//!
//! The binary runs one benchmark by the name of its module, and `reclaim`
//! serves `cargo bench`. `workload` says what every queue is made to do, and `queues` has a client
//! for each. A benchmark panics if anything goes wrong, because its figures would mean nothing.

pub mod chart;
pub mod commands;
pub mod confinement;
pub mod figures;
pub mod history;
pub mod imported;
pub mod peers;
pub mod processes;
pub mod queues;
pub mod reclaim;
pub mod record;
pub mod scale;
pub mod shapes;
pub mod workload;
