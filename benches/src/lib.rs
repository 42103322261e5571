//! The queues and workloads that the benchmarks share. `docs/performance.md` has the method and the figures.

pub mod reclaim;
pub mod relevo;
pub mod sqlite;
pub mod workload;
