//! Relevo's benchmarks. `docs/performance.md` has the method and the figures.

pub mod chart;
pub mod commands;
pub mod figures;
pub mod peers;
pub mod processes;
pub mod queues;
pub mod reclaim;
pub mod scale;
pub mod shapes;
pub mod workload;
