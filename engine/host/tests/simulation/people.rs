//! What people do to a board, sensible or not. Whatever is acknowledged must be on the disk.

use std::fs;

use relevo_core::internal::{Command, HUMAN_REVIEW, Steer};
use relevo_core::{CardId, CardSpec, CardState, Code, Wake};

use crate::workspace::{DIRECTOR, INPUTS, WATCHED_FOLDER};
use crate::world::World;

/// A card for a director to add. It has no dependencies, no locks and no children of its own.
pub fn random_child(world: &mut World) -> CardSpec {
    let random = &mut world.random;
    let mut card = CardSpec {
        priority: random.i32(0..3),
        max_attempts: Some(random.u16(1..4)),
        always: random.u8(0..6) == 0,
        ..CardSpec::titled("card")
    };
    match random.u8(0..5) {
        0 | 1 => card.run = Some("x".into()),
        2 => card.review = Some(HUMAN_REVIEW.into()),
        _ => {}
    }
    match random.u8(0..8) {
        0 => card.when = Some("x".into()),
        1 => card.check = Some("x".into()),
        2 => card.inputs = vec![random.choice(INPUTS).unwrap().into()],
        _ => {}
    }
    card
}

fn random_card(world: &mut World) -> CardSpec {
    let mut card = random_child(world);
    let random = &mut world.random;
    match random.u8(0..8) {
        0 => card.locks = vec!["db".into()],
        1 | 2 => {
            card.agent = Some(DIRECTOR.into());
            card.wake = random.choice([Wake::Each, Wake::All]);
            card.run = None;
            card.review = None;
            card.check = None;
        }
        _ => {}
    }
    let known = world.model.cards.len() as CardId;
    if known > 0 {
        for _ in 0..random.u8(0..3) {
            card.after.push(random.u32(1..=known).into());
        }
    }
    card
}

/// Adds a card of any kind.
pub fn add_card(world: &mut World) {
    let card = random_card(world);
    let next = world.model.cards.len() + 1;
    if let Ok(answer) = world.send(Command::add(vec![card], None).unwrap()) {
        assert!(
            answer.into_cards() == [next as CardId] && world.model.cards.len() == next,
            "an acknowledged card is not on the disk exactly once"
        );
    }
}

/// Pauses or resumes the board, or does something to a card, which may not even exist.
pub fn steer(world: &mut World) {
    if world.random.u8(0..10) == 0 {
        let paused = !world.model.is_paused && world.random.bool();
        if world.send(Command::Pause { flow: None, paused }).is_ok() {
            assert_eq!(world.model.is_paused, paused, "a pause is not on the disk");
        }
        return;
    }
    let id = pick_card(world);
    let verbs = [
        Steer::Cancel,
        Steer::Retry,
        Steer::Retry,
        Steer::Hold,
        Steer::Release,
        Steer::Approve(Vec::new()),
        Steer::Answer("so".into()),
        Steer::Reject("no".into()),
    ];
    let verb = world.random.choice(verbs).unwrap();
    let known_events = world.model.events.len();
    if world.send(Command::Steer(id, verb.clone())).is_err() {
        return;
    }
    let card = &world.model.cards[&id];
    let stored = &world.model.events[known_events..];
    let has = |kind| stored.iter().any(|event| event.change.kind() == kind);
    let took_effect = match verb {
        Steer::Cancel => card.state.has_ended(),
        Steer::Hold => card.is_held,
        Steer::Release => !card.is_held,
        Steer::Retry => has("retried"),
        Steer::Answer(_) => has("answered"),
        Steer::Approve(_) => has("approved"),
        _ => has("failed"),
    };
    assert!(
        took_effect,
        "the acknowledged {verb:?} of card {id} is not on the disk"
    );
}

/// Often one that is running, since steering that races with the engine.
fn pick_card(world: &mut World) -> CardId {
    let running = world
        .model
        .ids_where(|card| card.state == CardState::Running);
    if !running.is_empty() && world.random.u8(0..3) == 0 {
        return world.random.choice(running).unwrap();
    }
    world.random.u32(1..=world.model.cards.len() as CardId + 1)
}

/// Writes one of the files that cards may be waiting for.
pub fn supply_input(world: &mut World) {
    let input = world.random.choice(INPUTS).unwrap();
    write_dated(&world.root.join(input), "input");
}

/// Writes all of them.
pub fn supply_all_inputs(world: &World) {
    for input in INPUTS {
        write_dated(&world.root.join(input), "input");
    }
}

/// Puts a new file into the watched folder.
pub fn drop_file(world: &mut World) {
    world.dropped_files += 1;
    let name = format!("{}.txt", world.dropped_files);
    write_dated(&world.root.join(WATCHED_FOLDER).join(&name), &name);
}

/// The record of changes holds a file's time, so that must not be the real clock's.
fn write_dated(path: &std::path::Path, content: &str) {
    fs::write(path, content).unwrap();
    fs::File::open(path)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
}

/// Does what each card's reason asks of a person.
pub fn unblock_everything(world: &mut World) {
    if world.model.is_paused {
        let resume = Command::Pause {
            flow: None,
            paused: false,
        };
        world.send(resume).unwrap();
    }
    for card in world.statuses() {
        let is_deadlocked = card.reason.is_some_and(|why| why.code == Code::Deadlock);
        if is_deadlocked && card.state == CardState::Blocked {
            world.send(Command::Steer(card.id, Steer::Cancel)).unwrap();
        }
    }
    // A card that lacks an input is left to the unblocker.
    let waiting = world
        .model
        .ids_where(|card| card.is_held || (card.state == CardState::Blocked && !card.lacks_input));
    for id in waiting {
        let verbs = [
            Steer::Release,
            Steer::Answer("so".into()),
            Steer::Approve(Vec::new()),
        ];
        for verb in verbs {
            // The rules refuse those that do not apply.
            let _ = world.send(Command::Steer(id, verb));
        }
    }
}
