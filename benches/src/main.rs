//! Runs one benchmark and prints its figures. It exits 1 if a target is missed.

use std::process::ExitCode;

use clap::Parser;
use relevo_benches::{
    commands, confinement, figures, history, imported, peers, record, scale, shapes,
};

#[derive(Parser)]
enum Benchmark {
    /// Lifecycles beside Redis, PostgreSQL, beanstalkd and SQLite
    Peers(peers::Args),
    /// Command cards beside xargs and GNU parallel
    Commands(commands::Args),
    /// The start of an agent's attempt, confined and bare
    Confinement(confinement::Args),
    /// The record of a large vault, beside git status
    Record(record::Args),
    /// A board of ten million cards beside a small one
    Scale(scale::Args),
    /// Time travel, lineage and stats on a long log, and exports beside DuckDB
    History(history::Args),
    /// The first command after a large import
    Imported,
    /// Chains, fans and families, at two sizes
    Shapes,
}

fn main() -> ExitCode {
    match Benchmark::parse() {
        Benchmark::Peers(args) => peers::run(&args),
        Benchmark::Commands(args) => commands::run(&args),
        Benchmark::Confinement(args) => confinement::run(&args),
        Benchmark::Record(args) => record::run(&args),
        Benchmark::Scale(args) => scale::run(&args),
        Benchmark::History(args) => history::run(&args),
        Benchmark::Imported => imported::run(),
        Benchmark::Shapes => shapes::run(),
    }
    if figures::all_met() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
