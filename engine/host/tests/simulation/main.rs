//! The real engine on a simulated machine.
//!
//! The rules, the writer, the dispatcher, the life of an attempt and the services are the ones that
//! ship. The clock, the log's disk, the threads and the processes are simulated, and every choice
//! comes from one seed, so a run that fails can be replayed.
//!
//! | Module | Its part |
//! |---|---|
//! | [`run`] | One run: random steps, and then a calm in which every card must end. Start here. |
//! | [`people`], [`outside`], [`remote`], [`work`], [`faults`] | What can happen in a step. |
//! | [`world`] | Holds the parts together, and checks each event as it reaches the disk. |
//! | [`model`], [`promises`] | What must be true. They share no code with the engine. |
//! | [`server`], [`workspace`] | The real host, and its files. |
//! | [`disk`], [`threads`], [`processes`] | The simulated machine. |
//! | [`cases`] | Faults that a seed once found, each written out as a test. |
//!
//! `RELEVO_SEEDS=4711` replays one run, and `RELEVO_SEEDS=0..10000` runs many. With `RELEVO_TRACE=1`
//! it prints each event.

mod cases;
mod disk;
mod faults;
mod model;
mod outside;
mod people;
mod processes;
mod promises;
mod remote;
mod run;
mod server;
mod threads;
mod work;
mod workspace;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;

const DEFAULT_SEEDS: Range<u64> = 0..60;

/// Unless the default seeds lead to each of these, the runs are too tame to prove anything.
const EXPECTED_EVENTS: [&str; 23] = [
    "alert_cleared",
    "alert_raised",
    "approved",
    "blocked",
    "briefed",
    "clock_corrected",
    "completed",
    "failed",
    "file_seen",
    "files_changed",
    "harness_down",
    "harness_up",
    "measured",
    "reported",
    "rescued",
    "retried",
    "schedule_fired",
    "schedule_skipped",
    "started",
    "stopped",
    "unblocked",
    "woken",
    "worker_left",
];

#[test]
fn the_promises_hold_through_faults_and_every_card_ends_once_they_stop() {
    let folder = tempfile::tempdir().unwrap();
    let seeds = wanted_seeds();
    let mut counts = BTreeMap::<&str, u64>::new();
    for seed in seeds.clone() {
        let Ok(events) = catch_unwind(|| run::simulate(folder.path(), seed)) else {
            panic!("replay it with RELEVO_SEEDS={seed}");
        };
        for event in events {
            *counts.entry(event.change.kind()).or_default() += 1;
        }
    }
    println!("{} events: {counts:?}", counts.values().sum::<u64>());
    if seeds.count() >= DEFAULT_SEEDS.count() {
        for kind in EXPECTED_EVENTS {
            assert!(counts.contains_key(kind), "no run had the event `{kind}`");
        }
    }
}

#[test]
fn a_seed_gives_the_same_history_every_time() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..5 {
        let first = run::simulate(folder.path(), seed);
        let second = run::simulate(folder.path(), seed);
        for (first, second) in first.iter().zip(&second) {
            assert_eq!(first, second, "seed {seed} took two courses");
        }
        assert_eq!(first.len(), second.len(), "seed {seed} took two courses");
    }
}

fn wanted_seeds() -> Range<u64> {
    let Ok(wanted) = std::env::var("RELEVO_SEEDS") else {
        return DEFAULT_SEEDS;
    };
    let number = |text: &str| -> u64 { text.parse().expect("RELEVO_SEEDS is N or N..M") };
    match wanted.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&wanted)..number(&wanted) + 1,
    }
}
