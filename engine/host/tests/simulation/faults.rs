//! What befalls the machine.

use std::fs;

use relevo_core::Span;
use relevo_core::internal::{Exit, Now, StepEnd};

use crate::disk::Fault;
use crate::processes::Keeper;
use crate::workspace;
use crate::world::World;

/// Longer than a lease, and long enough for the remote worker to count as lost.
const STALL: Span = Span::from_secs(31);

/// One of the next few commits will fail, and may take the server with it.
pub fn fail_a_commit(world: &mut World) {
    let fault = Fault {
        commits_before: world.random.u8(0..3),
        is_stored: world.random.bool(),
        is_fatal: world.random.u8(0..4) == 0,
    };
    world.disk.plan_fault(Some(fault));
}

/// The server's machine restarts. Its processes are gone, and so are the attempts' folders, which
/// are never synced.
pub fn reboot(world: &mut World) {
    world.crash();
    for process in world.processes.alive() {
        if matches!(process.keeper, Keeper::Local(_)) {
            process.end_with(StepEnd::silent(Exit::KeeperLost));
        }
    }
    let attempts = workspace::store(&world.root).join("attempts");
    if attempts.exists() {
        fs::remove_dir_all(attempts).unwrap();
    }
}

/// The whole machine freezes. That is no worker's fault, so none may lose its lease by it.
pub fn stall(world: &mut World) {
    world.set_clocks(Now {
        wall: world.now.wall + STALL,
        awake: world.now.awake + STALL.millis(),
    });
    world.note_all_renewed();
}

/// The wall clock jumps by up to two hours, either way.
pub fn move_clock(world: &mut World) {
    let jump = Span::from_secs(world.random.u64(0..7200));
    let wall = if world.random.bool() {
        world.now.wall + jump
    } else {
        world.now.wall - jump
    };
    world.set_wall_clock(wall);
}
