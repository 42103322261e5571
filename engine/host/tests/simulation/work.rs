//! What the processes do: commands, directors, and each `when` and `check`.

use relevo_core::Result;
use relevo_core::internal::{ClientEnding, Command, Exit, Step, StepEnd};
use relevo_host::caller::{Caller, Origin};
use relevo_host::operations::reports;
use relevo_protocol::work::{CompleteBody, Words};

use crate::people::random_child;
use crate::processes::{Keeper, Process, client_end};
use crate::world::World;

/// One process does its work, or exits, or both.
pub fn advance_some_process(world: &mut World) {
    let Some(process) = world.random.choice(world.processes.alive()) else {
        return;
    };
    let end = process.coming_end.get_or_init(|| work(world, &process));
    if world.random.u8(0..4) > 0 {
        process.end_with(end.clone());
    }
}

/// The processes of cancelled attempts are left running: it is for the engine to stop those.
pub fn finish_all_processes(world: &mut World) {
    for process in world.processes.alive() {
        if world.model.is_current(process.attempt()) {
            let end = process.coming_end.get_or_init(|| work(world, &process));
            process.end_with(end.clone());
        }
    }
    world.run_ready_threads();
}

/// Makes the process's calls to the server, and returns how it will end.
fn work(world: &mut World, process: &Process) -> StepEnd {
    let card = &world.model.cards[&process.attempt().card];
    let is_agent = process.step == Step::Work && card.fields.agent.is_some();
    let success = if is_agent {
        client_end(ClientEnding::Finished)
    } else {
        StepEnd::silent(Exit::Status(0))
    };
    let failure = StepEnd::silent(Exit::Status(1));
    if is_agent && !world.is_calm && add_children(world, process).is_err() {
        return failure;
    }
    let luck = if world.is_calm {
        u8::MAX
    } else {
        world.random.u8(0..12)
    };
    let reported = match luck {
        0 | 1 => return failure,
        2 => return StepEnd::silent(Exit::Signal("SIGKILL".into())),
        3 if process.step == Step::Work => ask(world, process),
        4 | 5 if is_agent => return meet_outage(world, process),
        // An agent must say that it is done. A command only exits.
        _ if is_agent => complete(world, process),
        _ => Ok(()),
    };
    if reported.is_ok() { success } else { failure }
}

fn add_children(world: &mut World, process: &Process) -> Result<()> {
    let count = world.random.u8(0..3);
    let children: Vec<_> = (0..count).map(|_| random_child(world)).collect();
    if !children.is_empty() {
        world.send(Command::add(children, Some(process.attempt()))?)?;
    }
    Ok(())
}

fn meet_outage(world: &mut World, process: &Process) -> StepEnd {
    if matches!(process.keeper, Keeper::Local(_)) {
        world.processes.set_harness_broken(true);
    }
    client_end(ClientEnding::SignedOut)
}

fn ask(world: &mut World, process: &Process) -> Result<()> {
    let caller = Caller::of_attempt(process.token.clone(), Origin::Local);
    let question = Words {
        text: "which?".into(),
    };
    world.call(|host| reports::ask(&host.attempts, &caller, question))?;
    Ok(())
}

fn complete(world: &mut World, process: &Process) -> Result<()> {
    let caller = Caller::of_attempt(process.token.clone(), Origin::Local);
    let body = CompleteBody {
        result: None,
        summary: None,
        outputs: Vec::new(),
    };
    world.call(|host| reports::complete(&host.attempts, &caller, body))?;
    Ok(())
}
