//! One run: random steps with faults among them, and then a calm in which every card must end.

use std::path::Path;

use relevo_core::{Event, Span};

use crate::outside::OutsideWorkers;
use crate::remote::RemoteWorker;
use crate::server::{DISPATCHER, FLOW_CHECKER, PROBER, SCHEDULER, UNBLOCKER, WATCHER};
use crate::world::World;
use crate::{faults, people, promises, work, workspace};

const STEPS: usize = 200;
const MOST_ROUNDS_TO_SETTLE: usize = 1000;

/// Runs one seed in a workspace under `folder`, and returns the log. It panics on a broken promise.
pub fn simulate(folder: &Path, seed: u64) -> Vec<Event> {
    let catch_up = if seed.is_multiple_of(2) {
        "all"
    } else {
        "latest"
    };
    let root = workspace::create(folder, catch_up);
    let mut run = Run {
        world: World::new(root, seed),
        outside: OutsideWorkers::default(),
        remote: RemoteWorker::default(),
    };
    // The schedule and the watch count from this pass.
    run.world.run_service(FLOW_CHECKER);
    for _ in 0..STEPS {
        run.step();
        run.world.check_board();
    }
    run.calm_down();
    run.world.finish()
}

struct Run {
    world: World,
    outside: OutsideWorkers,
    remote: RemoteWorker,
}

impl Run {
    /// The width of each range is how many of 200 steps are of that kind.
    fn step(&mut self) {
        let world = &mut self.world;
        match world.random.u8(0..200) {
            0..18 => people::add_card(world),
            18..32 => people::steer(world),
            32..34 => people::supply_input(world),
            34..35 => people::drop_file(world),
            35..49 => self.outside.claim(world),
            49..71 => self.outside.act(world),
            71..83 => self.remote.act(world),
            83..103 => world.run_service(DISPATCHER),
            103..115 => world.run_some_service(),
            115..118 => world.run_all_services(),
            118..136 => world.run_some_thread(),
            136..162 => work::advance_some_process(world),
            162..180 => world.pass_time(),
            180..182 => world.processes.set_harness_broken(false),
            182..189 => faults::fail_a_commit(world),
            189..190 => world.interrupt(),
            190..193 => world.crash(),
            193..194 => faults::reboot(world),
            194..196 => faults::stall(world),
            196..197 => self.visit_the_future(),
            _ => faults::move_clock(world),
        }
    }

    /// The clock is hours ahead while some work is done, and is then put right.
    fn visit_the_future(&mut self) {
        let world = &mut self.world;
        let true_time = world.now.wall;
        let jump = Span::from_secs(world.random.u64(4 * 3600..6 * 3600));
        world.set_wall_clock(true_time + jump);
        world.run_all_services();
        world.run_service(DISPATCHER);
        for _ in 0..3 {
            world.run_ready_threads();
            work::advance_some_process(world);
            self.outside.act(world);
        }
        world.run_ready_threads();
        world.set_wall_clock(true_time);
        world.check_board();
        let waits = world.look(promises::LatestWaits::of);
        promises::nothing_waits_for_a_false_clock(&waits, true_time);
    }

    /// Faults stop, people do what is asked of them, and all work goes well.
    fn calm_down(&mut self) {
        let world = &mut self.world;
        world.is_calm = true;
        world.disk.plan_fault(None);
        world.processes.set_harness_broken(false);
        world.set_wall_clock(world.latest_wall);
        world.run_service(SCHEDULER);
        promises::the_schedule_has_caught_up(&world.model, world.latest_wall);
        people::supply_all_inputs(world);

        for _ in 0..MOST_ROUNDS_TO_SETTLE {
            self.calm_round();
            if self.is_settled() {
                // No service may fail now, and the final board must survive a restart.
                self.world.run_all_services();
                self.world.crash();
                return;
            }
        }
        let mut open = self.world.statuses();
        open.retain(|card| !card.state.has_ended());
        panic!("no progress: {open:#?}");
    }

    /// The scheduler has no part in it, because it would add cards for ever.
    fn calm_round(&mut self) {
        let world = &mut self.world;
        people::unblock_everything(world);
        for service in [WATCHER, UNBLOCKER, PROBER, DISPATCHER] {
            world.run_service(service);
        }
        world.run_ready_threads();
        work::finish_all_processes(world);
        self.remote.finish_all(world);
        self.outside.claim(world);
        self.outside.finish_all(world);
        world.pass_time();
        world.check_board();
    }

    fn is_settled(&self) -> bool {
        let model = &self.world.model;
        model.has_nothing_left_to_do() && model.files_with_a_run.len() == self.world.dropped_files
    }
}
