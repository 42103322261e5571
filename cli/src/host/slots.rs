//! Who has room to start another attempt.

use std::collections::BTreeMap;

use relevo_core::internal::{Attempt, Executor};

pub struct Slots {
    processes: usize,
    taken: Vec<Executor>,
}

impl Slots {
    pub fn new(processes: usize, active: &BTreeMap<Attempt, Executor>) -> Self {
        Self { processes, taken: active.values().cloned().collect() }
    }

    pub fn room_for(&self, executor: &Executor) -> usize {
        let taken_by = |matches: &dyn Fn(&Executor) -> bool| self.taken.iter().filter(|other| matches(other)).count();
        match executor {
            Executor::Queue(_) => 0,
            // They take no slot, and go one at a time so that they arrive in order.
            Executor::Notify(_) => 1usize.saturating_sub(taken_by(&|other| other == executor)),
            _ => self.processes.saturating_sub(taken_by(&|other| !matches!(other, Executor::Notify(_)))),
        }
    }

    pub fn take(&mut self, executor: &Executor) -> bool {
        let has_room = self.room_for(executor) > 0;
        self.taken.extend(has_room.then(|| executor.clone()));
        has_room
    }
}
