//! How each service stands, in a table that can be read whatever has hung.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use relevo_core::{Code, Error, Reason, Span};

use super::service::DISPATCHER;
use crate::locking::lock;

const STORE_KEY: &str = "store";
/// A cause whose text differs each time must not send a message each time.
const MOST_CAUSES: usize = 5;
/// A service that keeps relapsing stays at fault for up to this long after each failure.
const LONGEST_PROBATION: Duration = Duration::from_secs(600);
/// After this long without a failure, earlier ones no longer count as relapses.
const RELAPSES_COUNT_FOR: Duration = Duration::from_secs(3600);

/// Something that is wrong with a service, or with the store that they all use.
#[derive(Clone)]
pub struct Fault {
    /// The key of its alert.
    pub key: String,
    pub reason: Reason,
}

/// Why a pass did not end well.
pub(super) enum Failure {
    /// The store takes no writes, which is no fault of this service.
    Store(Error),
    Error(Error),
    Panic(String),
}

/// The standing of every service, by name.
#[derive(Default)]
pub struct Faults(Mutex<BTreeMap<&'static str, Standing>>);

#[derive(Default)]
struct Standing {
    patience: Duration,
    /// For how long the present pass has run, if one is running.
    pass_lasted: Option<Duration>,
    /// `None` until its first pass has ended.
    last_pass_was_good: Option<bool>,
    store_error: Option<Error>,
    /// The different causes of its own open fault.
    causes: Vec<String>,
    hint: Option<String>,
    /// A fault stays until someone could hear of it, even if the very next pass is good.
    is_reported: bool,
    since_failure: Duration,
    relapses: u32,
}

/// The reason for a store that cannot be used.
pub fn store_failing(error: &Error) -> Reason {
    let hint = error
        .hint()
        .unwrap_or("check the disk's free space and permissions");
    Reason::new(Code::StoreFailing, error.to_string()).with_hint(hint)
}

/// The key of the alert about a service.
pub(super) fn key_of(service: &str) -> String {
    if service == DISPATCHER {
        "dispatch".to_owned()
    } else {
        format!("service:{service}")
    }
}

impl Faults {
    /// What is wrong now. A store that fails is one fault, however many services it stops.
    pub fn open(&self) -> Vec<Fault> {
        let services = lock(&self.0);
        let store_error = services
            .values()
            .find_map(|standing| standing.store_error.as_ref());
        let of_store = store_error.map(|error| Fault {
            key: STORE_KEY.to_owned(),
            reason: store_failing(error),
        });
        let own = services
            .iter()
            .filter_map(|(name, standing)| standing.fault(name));
        of_store.into_iter().chain(own).collect()
    }

    /// Whether this is the key of a service that has yet to finish its first pass.
    pub(super) fn is_undecided(&self, key: &str) -> bool {
        let services = lock(&self.0);
        services
            .iter()
            .any(|(name, standing)| standing.last_pass_was_good.is_none() && key_of(name) == key)
    }

    pub(super) fn pass_began(&self, service: &'static str, patience: Duration) {
        let mut services = lock(&self.0);
        let standing = services.entry(service).or_default();
        standing.patience = patience;
        standing.pass_lasted = Some(Duration::ZERO);
    }

    pub(super) fn pass_ended(&self, service: &'static str, failure: Option<Failure>) {
        let mut services = lock(&self.0);
        let standing = services.entry(service).or_default();
        standing.pass_lasted = None;
        standing.last_pass_was_good = Some(failure.is_none());
        match failure {
            None => standing.clear_if_well(),
            Some(Failure::Store(error)) => standing.add_store_error(error),
            Some(Failure::Error(error)) => standing.add_cause(error.to_string(), error.hint()),
            Some(Failure::Panic(message)) => {
                standing.add_cause(
                    format!("it panicked: {message}"),
                    Some("this is a bug; the server's log says where"),
                );
            }
        }
    }

    /// Lets time pass. It is counted in the supervisor's looks rather than read from a clock, so
    /// that a process which was frozen does not accuse its services when it resumes.
    pub(super) fn advance(&self, elapsed: Duration) {
        for standing in lock(&self.0).values_mut() {
            standing.advance(elapsed);
        }
    }

    /// For a fault that the log does not take. A full disk may well have stopped the service before
    /// any commit showed it, so the store's fault takes its place. If the service has a fault of its
    /// own, it fails again once the store is back.
    pub(super) fn blame_store(&self, key: &str, error: Error) {
        let mut services = lock(&self.0);
        if let Some((_, standing)) = services.iter_mut().find(|(name, _)| key_of(name) == key) {
            standing.causes.clear();
            standing.add_store_error(error);
        }
    }

    /// Notes that this fault is in the log, or has been sent to the channels.
    pub(super) fn mark_reported(&self, key: &str) {
        for (name, standing) in lock(&self.0).iter_mut() {
            let is_its_key = if standing.causes.is_empty() {
                key == STORE_KEY
            } else {
                key == key_of(name)
            };
            standing.is_reported |= is_its_key;
        }
    }
}

impl Standing {
    fn fault(&self, name: &str) -> Option<Fault> {
        if self.causes.is_empty() {
            return None;
        }
        let causes = self.causes.join("; ");
        let reason = if name == DISPATCHER {
            Reason::new(
                Code::DispatchFailing,
                format!("the engine cannot run cards: {causes}"),
            )
        } else {
            Reason::new(
                Code::ChoreFailing,
                format!("the engine's {name} is failing: {causes}"),
            )
        };
        let usual_hint = "check the disks of the workspace and the store; \
            it is tried again, and a restart loses no work";
        Some(Fault {
            key: key_of(name),
            reason: reason.with_hint(self.hint.as_deref().unwrap_or(usual_hint)),
        })
    }

    fn advance(&mut self, elapsed: Duration) {
        self.since_failure += elapsed;
        if self.since_failure > RELAPSES_COUNT_FOR {
            self.relapses = 0;
        }
        if let Some(lasted) = &mut self.pass_lasted {
            *lasted += elapsed;
            if *lasted > self.patience {
                let patience = Span::from_millis(self.patience.as_millis() as u64);
                self.last_pass_was_good = Some(false);
                self.add_cause(format!("a pass has hung for over {patience}"), None);
            }
        }
        self.clear_if_well();
    }

    fn add_store_error(&mut self, error: Error) {
        if self.store_error.is_none() {
            self.store_error = Some(error);
            self.is_reported = false;
        }
    }

    fn add_cause(&mut self, cause: String, hint: Option<&str>) {
        self.since_failure = Duration::ZERO;
        if self.causes.is_empty() {
            self.relapses += 1;
            self.hint = hint.map(str::to_owned);
        }
        if !self.causes.contains(&cause) && self.causes.len() < MOST_CAUSES {
            self.causes.push(cause);
            self.is_reported = false;
        }
    }

    fn clear_if_well(&mut self) {
        if self.last_pass_was_good != Some(true) || !self.is_reported {
            return;
        }
        self.store_error = None;
        if self.since_failure >= self.probation() {
            self.causes.clear();
        }
    }

    /// Nothing after a first failure. It doubles with each relapse, so that a service which fails
    /// every other pass keeps one alert open instead of sending a stream of them.
    fn probation(&self) -> Duration {
        let seconds = (1 << self.relapses.saturating_sub(1).min(20)) - 1;
        Duration::from_secs(seconds).min(LONGEST_PROBATION)
    }
}
