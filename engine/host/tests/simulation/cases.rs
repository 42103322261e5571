//! Faults that a seed once found. Each is written out, since any change to the steps gives every
//! seed another course.

use relevo_core::CardSpec;
use relevo_core::internal::{Command, Now};

use crate::outside::OutsideWorkers;
use crate::workspace::{self, LEASE};
use crate::world::World;

/// The seeds only vary what the worker reports, and how long its check takes.
#[test]
fn a_report_at_the_last_moment_keeps_its_lease_while_the_check_runs() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..10 {
        let mut world = World::new(workspace::create(folder.path(), "all"), seed);
        let card = CardSpec {
            check: Some("x".into()),
            ..CardSpec::titled("card")
        };
        world.send(Command::add(vec![card], None).unwrap()).unwrap();
        let mut workers = OutsideWorkers::default();
        workers.claim(&mut world);
        // In small steps, or the engine would take the gap for a stall and renew the lease.
        for awake in (50..LEASE.millis()).step_by(50) {
            world.set_clocks(Now { awake, ..world.now });
            world.run_ready_threads();
            world.check_board();
        }

        workers.finish_all(&mut world);

        let events = world.finish();
        assert!(events.iter().all(|event| event.change.kind() != "rescued"));
    }
}
