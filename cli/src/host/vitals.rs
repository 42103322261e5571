//! How the threads of a resident show each other that they work.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Mutex, PoisonError};

use relevo_core::internal::awake_ms;
use relevo_core::{Code, Reason, Span};

use super::agents::lock;

/// Counted in looks rather than time, so that a frozen process does not accuse itself when it resumes.
const MOST_LOOKS_WITHOUT_A_PASS: u32 = 600;
/// Trouble is reported again every half second for as long as it lasts.
const TROUBLE_LASTS_MS: u64 = 3000;

#[derive(Default)]
pub struct Vitals {
    looks_since_pass: AtomicU32,
    trouble: Mutex<Option<(u64, String)>>,
    last_round: AtomicU64,
    responses: Mutex<BTreeMap<u16, u64>>,
}

impl Vitals {
    pub fn dispatched(&self) {
        self.looks_since_pass.store(0, Relaxed);
    }

    pub fn note_trouble(&self, error: &dyn std::fmt::Display) {
        *self.trouble.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((awake_ms(), error.to_string()));
    }

    pub fn dispatch_problem(&self) -> Option<Reason> {
        let trouble = self
            .trouble
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let message = match trouble.filter(|(when, _)| awake_ms() < when + TROUBLE_LASTS_MS) {
            Some((_, error)) => format!("the engine cannot run cards: {error}"),
            None if self.looks_since_pass.fetch_add(1, Relaxed) > MOST_LOOKS_WITHOUT_A_PASS => {
                "dispatch has hung".to_owned()
            }
            None => return None,
        };
        Some(
            Reason::new(Code::DispatchFailing, message).with_hint(
                "check the disks of the workspace and the store; a restart loses no work",
            ),
        )
    }

    pub fn count_response(&self, status: u16) {
        *lock(&self.responses).entry(status).or_default() += 1;
    }

    pub fn responses(&self) -> BTreeMap<u16, u64> {
        lock(&self.responses).clone()
    }

    pub fn round_ended(&self) {
        self.last_round.store(awake_ms(), Relaxed);
    }

    pub fn since_round(&self) -> Span {
        Span::from_millis(
            Some(self.last_round.load(Relaxed))
                .filter(|&last| last > 0)
                .map_or(0, |last| awake_ms().saturating_sub(last)),
        )
    }
}
