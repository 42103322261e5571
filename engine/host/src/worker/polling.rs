//! The worker's loop: poll for attempts, and give each a thread.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use relevo_core::internal::Attempt;
use relevo_core::{Result, Span, Worker};
use relevo_protocol::worker::{Assignment, Poll, VERSION};
use serde_json::json;

use super::assignment::carry_out;
use super::link::{PAUSE, is_passing};
use super::site::Site;
use crate::locking::lock;

const TIDY_EVERY: Duration = Duration::from_secs(3600);

/// Works until a message comes on `stops`, or a server refuses it. Its attempts then end at no cost
/// to their cards.
pub fn work(site: &Site, offer: &Worker, lease: Span, stops: &Receiver<i32>) -> Result<()> {
    let poller = Poller {
        site,
        offer,
        lease,
        holding: Mutex::default(),
    };
    let outcome = std::thread::scope(|scope| {
        let holding = &poller.holding;
        let outcome = poller.poll_until(stops, |assignment| {
            let attempt = assignment.plan.attempt;
            if lock(holding).insert(attempt) {
                scope.spawn(move || {
                    carry_out(site, assignment);
                    lock(holding).remove(&attempt);
                });
            }
        });
        site.begin_leaving();
        outcome
    });
    // Without its farewell the server takes it for lost, and raises an alert.
    if let Err(error) = site
        .client
        .post::<()>("/v1/worker/farewells", json!(site.sender))
    {
        tracing::debug!(%error, "cannot say that this worker has stopped");
    }
    outcome
}

struct Poller<'a> {
    site: &'a Site,
    offer: &'a Worker,
    lease: Span,
    holding: Mutex<BTreeSet<Attempt>>,
}

/// What was last said about the connection, so that it is said once.
#[derive(PartialEq)]
enum Connection {
    Unknown,
    Up,
    Failing(String),
}

impl Poller<'_> {
    fn poll_until(&self, stops: &Receiver<i32>, start: impl Fn(Assignment)) -> Result<()> {
        let mut connection = Connection::Unknown;
        // Not at once: after a restart, the attempts that it left have yet to be given to it again.
        let mut last_tidied = Instant::now();
        while stops.try_recv().is_err() {
            self.site.client.workspace.require_in_place()?;
            match self.poll() {
                Ok(assignments) => {
                    if connection != Connection::Up {
                        tracing::info!(slots = self.offer.slots, "connected; waiting for cards");
                        connection = Connection::Up;
                    }
                    assignments.into_iter().for_each(&start);
                }
                Err(error) if is_passing(&error) => {
                    let failing = Connection::Failing(error.to_string());
                    if connection != failing {
                        tracing::warn!(%error, hint = error.hint(), "trying again");
                        connection = failing;
                    }
                    std::thread::sleep(PAUSE);
                }
                Err(error) => return Err(error),
            }
            if connection == Connection::Up && last_tidied.elapsed() > TIDY_EVERY {
                last_tidied = Instant::now();
                let holding = lock(&self.holding).clone();
                if let Err(error) = self.site.tidy(&holding) {
                    tracing::warn!(%error, "cannot remove old files");
                }
            }
        }
        Ok(())
    }

    fn poll(&self) -> Result<Vec<Assignment>> {
        let poll = Poll {
            version: VERSION.to_owned(),
            from: self.site.sender.clone(),
            offer: self.offer.clone(),
            lease: self.lease,
            holding: lock(&self.holding).iter().copied().collect(),
        };
        self.site.client.post("/v1/worker/polls", json!(poll))
    }
}
