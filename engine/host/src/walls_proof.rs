//! Whether this machine can confine a process.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use relevo_core::{Code, Reason};
use relevo_walls::{Unconfinable, prove};

use crate::locking::lock;

/// So that cards go on soon after the owner has applied the cure.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(3);

/// Tries the walls when they are first needed, and remembers a success.
#[derive(Default)]
pub struct WallsProof(Mutex<Option<Trial>>);

struct Trial {
    when: Instant,
    outcome: Result<(), Unconfinable>,
}

impl WallsProof {
    /// Fails with the reason for which a card blocks.
    pub fn require(&self) -> Result<(), Reason> {
        let mut last = lock(&self.0);
        last.take_if(|trial| trial.outcome.is_err() && trial.when.elapsed() > TRY_AGAIN_AFTER);
        let trial = last.get_or_insert_with(|| Trial {
            outcome: prove(),
            when: Instant::now(),
        });
        trial
            .outcome
            .clone()
            .map_err(|Unconfinable { cause, cure }| {
                let message = format!("agents cannot be confined on this machine: {cause}");
                let hint = format!(
                    "{cure}; or `confine = false` in relevo.toml runs them with all of your rights"
                );
                Reason::new(Code::CannotConfine, message).with_hint(hint)
            })
    }
}
