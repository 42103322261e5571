//! Faults that a seed once found. Each is written out, since any change to the steps gives every
//! seed another course.

use relevo_core::CardSpec;
use relevo_core::internal::{Command, Now, Steer};

use crate::disk::Fault;
use crate::outside::OutsideWorkers;
use crate::remote::RemoteWorker;
use crate::workspace::{self, DIRECTOR, LEASE};
use crate::world::World;
use crate::{people, work};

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

/// Each commit of the ending fails in turn. The card is cancelled before the worker sends it again.
#[test]
fn an_ending_that_is_sent_again_after_a_cancel_counts_its_use_once() {
    let folder = tempfile::tempdir().unwrap();
    for commits_before in 0..u8::MAX {
        let mut world = World::new(workspace::create(folder.path(), "all"), 0);
        world.is_calm = true;
        let card = CardSpec {
            agent: Some(DIRECTOR.into()),
            ..CardSpec::titled("card")
        };
        world.send(Command::add(vec![card], None).unwrap()).unwrap();
        let mut worker = RemoteWorker::default();
        // The first poll has the card prepared, and the second gets it.
        worker.finish_all(&mut world);
        world.run_ready_threads();
        worker.finish_all(&mut world);
        work::finish_all_processes(&mut world);

        world.disk.plan_fault(Some(Fault {
            commits_before,
            is_stored: false,
            is_fatal: false,
        }));
        worker.finish_all(&mut world);
        world.disk.plan_fault(None);
        let has_ended_at_once = world.model.cards[&1].state.has_ended();
        if !has_ended_at_once {
            // The first ending may have opened a record. With this, the second has a change to report.
            people::drop_file(&mut world);
            world.send(Command::Steer(1, Steer::Cancel)).unwrap();
            worker.finish_all(&mut world);
        }

        let events = world.finish();
        let kinds = events.iter().map(|event| event.change.kind());
        assert_eq!(kinds.filter(|&kind| kind == "measured").count(), 1);
        if has_ended_at_once {
            assert!(commits_before > 1, "no fault came after the measure");
            return;
        }
    }
    panic!("the ending never got through");
}
