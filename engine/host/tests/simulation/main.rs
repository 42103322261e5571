//! The real rules, writer, scheduler and alerts, with a simulated clock, disk and workers.
//!
//! `RELEVO_SEEDS=4711` replays one run, and `RELEVO_SEEDS=0..100000` runs many.

mod disk;
mod model;
mod people;
mod promises;
mod workers;
mod world;

use std::collections::BTreeMap;

use self::world::World;

const STEPS: usize = 120;

#[test]
fn the_promises_hold_through_faults_and_every_card_ends_once_they_stop() {
    let wanted = std::env::var("RELEVO_SEEDS").unwrap_or_else(|_| "0..300".to_owned());
    let bounds: Vec<u64> = wanted
        .split("..")
        .map(|bound| bound.parse().unwrap())
        .collect();
    let (folder, mut kinds) = (tempfile::tempdir().unwrap(), BTreeMap::<&str, u64>::new());
    let workspace = world::workspace(folder.path());
    for seed in bounds[0]..bounds.get(1).copied().unwrap_or(bounds[0] + 1) {
        let run =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| simulate(&workspace, seed)));
        let events = run.unwrap_or_else(|_| panic!("replay it with RELEVO_SEEDS={seed}"));
        events
            .iter()
            .for_each(|event| *kinds.entry(event.change.kind()).or_default() += 1);
    }
    println!("{} events: {kinds:?}", kinds.values().sum::<u64>());
    let expected = "completed rescued failed blocked woken stopped retried approved harness_down harness_up schedule_fired schedule_skipped clock_corrected";
    assert!(
        bounds.len() == 1 || expected.split(' ').all(|kind| kinds.contains_key(kind)),
        "the runs are too tame"
    );
}

#[test]
fn a_seed_gives_the_same_history_every_time() {
    let folder = tempfile::tempdir().unwrap();
    let workspace = world::workspace(folder.path());
    (0..10).for_each(|seed| assert_eq!(simulate(&workspace, seed), simulate(&workspace, seed)));
}

fn simulate(
    workspace: &std::sync::Arc<relevo_definitions::workspace::Workspace>,
    seed: u64,
) -> Vec<relevo_core::Event> {
    let mut world = World::new(workspace, seed);
    (0..STEPS).for_each(|_| world.step());
    world.calm_down();
    world.model.events
}
