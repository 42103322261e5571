//! Fetches the secrets that can be slow.
//!
//! Each origin has at most one fetch under way, on a thread of its own, and everyone who wants its
//! value shares that fetch. A wait is counted from the start of the fetch, not from the call. So an
//! origin that hangs delays all its callers once, and not each of them again.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::helper::run_briefly;

const FETCH_LIMIT: Duration = Duration::from_secs(20);
const ANSWER_LASTS: Duration = Duration::from_secs(300);
const FAILURE_LASTS: Duration = Duration::from_secs(10);
/// How often one that failed is tried again only so that it can be masked.
const RETRY_FOR_MASKING: Duration = Duration::from_secs(60);

/// Runs `$1`, and kills its whole group if our end of stdin closes first. We may exit in the middle
/// of a fetch, and then nobody else would end a command that hangs.
const TETHERED: &str = r#"exec 3<&0 </dev/null
{ read -r line <&3; kill -s KILL 0; } >/dev/null &
/bin/sh -c "$1" 3<&-
status=$?
kill $!
exit $status"#;

/// A value, or why there is none.
pub type Answer = Result<String, String>;

/// How long a caller can wait for a fetch.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// Not at all: a pass that serves every card.
    None,
    /// Long enough for a command that is not slow: an attempt that is about to start.
    Moment,
    /// A few seconds, and only for the first fetch: a request that somebody waits for.
    Brief,
    /// Until the fetch ends: work that needs the value, and whatever an attempt writes.
    Full,
}

impl Patience {
    fn limit(self) -> Duration {
        match self {
            Self::None => Duration::ZERO,
            Self::Moment => Duration::from_millis(250),
            Self::Brief => Duration::from_secs(5),
            // A little more, so that a command that is killed at its limit gets to say so.
            Self::Full => FETCH_LIMIT + Duration::from_secs(1),
        }
    }
}

/// Which earlier answers a caller accepts.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    /// Only a recent one. This is for work that uses the value.
    WhileFresh,
    /// A value of any age, but only a recent failure.
    UnlessFailed,
    /// Any at all. This is for masking.
    Always,
}

/// Where a slow secret comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    Command {
        line: String,
        dir: PathBuf,
    },
    /// Opening it blocks until somebody writes.
    Pipe(PathBuf),
}

impl Origin {
    fn fetch(&self) -> Answer {
        match self {
            Self::Pipe(path) => std::fs::read_to_string(path).map_err(|error| error.to_string()),
            Self::Command { line, dir } => {
                let mut shell = Command::new("/bin/sh");
                shell
                    .args(["-c", TETHERED, "sh", line])
                    .current_dir(dir)
                    .stdin(Stdio::piped());
                run_briefly(&mut shell, FETCH_LIMIT).map_err(|cause| format!("its command {cause}"))
            }
        }
    }
}

/// How a fetch ended, and when.
struct Fetched {
    answer: Answer,
    at: Instant,
}

/// What is known of one origin.
#[derive(Default)]
struct Slot {
    last: Option<Fetched>,
    /// When the fetch that is under way began.
    fetching_since: Option<Instant>,
}

impl Slot {
    /// The last answer, if it will do for this caller.
    fn reusable(&self, reuse: Reuse) -> Option<Answer> {
        let Fetched { answer, at } = self.last.as_ref()?;
        // A failure is out of date once another try is under way.
        if answer.is_err() && self.fetching_since.is_some() {
            return None;
        }
        let lasts = match (reuse, answer) {
            (Reuse::WhileFresh, Ok(_)) => ANSWER_LASTS,
            (Reuse::WhileFresh, Err(_)) => FAILURE_LASTS,
            (Reuse::UnlessFailed, Err(_)) => RETRY_FOR_MASKING,
            (Reuse::UnlessFailed, Ok(_)) | (Reuse::Always, _) => Duration::MAX,
        };
        (at.elapsed() < lasts).then(|| answer.clone())
    }

    /// How long after the start of a fetch this caller still waits for it.
    fn wait_limit(&self, reuse: Reuse, patience: Patience) -> Duration {
        if reuse == Reuse::WhileFresh || self.last.is_none() {
            return patience.limit();
        }
        // It has failed before and is wanted only for masking, so it must not slow every card.
        match patience {
            Patience::Brief => Duration::ZERO,
            _ => patience.limit().min(Patience::Brief.limit()),
        }
    }
}

#[derive(Default)]
struct Shared {
    slots: Mutex<HashMap<Origin, Slot>>,
    answered: Condvar,
}

/// The fetches of one workspace, and their last answers.
#[derive(Clone, Default)]
pub struct Fetcher(Arc<Shared>);

impl Fetcher {
    /// Starts a fetch if no earlier answer will do. Returns `None` if the caller's patience ends
    /// before the fetch does.
    pub fn answer(&self, origin: Origin, reuse: Reuse, patience: Patience) -> Option<Answer> {
        let mut slots = self.slots();
        loop {
            let slot = slots.entry(origin.clone()).or_default();
            if let Some(answer) = slot.reusable(reuse) {
                return Some(answer);
            }
            if slot.fetching_since.is_none() {
                self.start(origin.clone());
            }
            let elapsed = slot
                .fetching_since
                .get_or_insert_with(Instant::now)
                .elapsed();
            if elapsed > Patience::Full.limit() {
                return Some(Err(too_slow()));
            }
            let time_left = slot.wait_limit(reuse, patience).saturating_sub(elapsed);
            if time_left.is_zero() {
                return None;
            }
            let woken = self.0.answered.wait_timeout(slots, time_left);
            (slots, _) = woken.unwrap_or_else(PoisonError::into_inner);
        }
    }

    fn start(&self, origin: Origin) {
        let fetcher = self.clone();
        std::thread::spawn(move || {
            let answer = origin.fetch();
            let at = Instant::now();
            let slot = Slot {
                last: Some(Fetched { answer, at }),
                fetching_since: None,
            };
            fetcher.slots().insert(origin, slot);
            fetcher.0.answered.notify_all();
        });
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<Origin, Slot>> {
        self.0.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Why there is no value, when a fetch never ends.
pub fn too_slow() -> String {
    format!("it gave no answer within {} seconds", FETCH_LIMIT.as_secs())
}
