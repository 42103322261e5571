//! A remote worker: it asks servers for attempts, and runs the work of each in a folder of its own.

mod attempt;
pub mod protocol;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::Receiver;
use relevo_core::internal::{Attempt, BlobStore, Blobs, Folder, Worker};
use relevo_core::{Error, ErrorKind, Result, Span};
use relevo_runner::{AttemptFolder, Keepers};
use serde_json::json;

use self::protocol::{Assignment, Poll, Sender, VERSION};
use crate::api::Client;
use crate::host::{lock, search_path};

const PAUSE: Duration = Duration::from_secs(1);
/// For fetched files, and for what a crash left of attempts.
const KEPT_FOR: Duration = Duration::from_secs(86_400);

pub struct Machine {
    client: Client,
    from: Sender,
    /// `.relevo/worker` in its folder.
    store: PathBuf,
    fetched: Blobs,
    keepers: Keepers,
    program: PathBuf,
    search_path: String,
    holding: Mutex<BTreeSet<Attempt>>,
    is_leaving: AtomicBool,
    _lock: Folder,
}

impl Machine {
    pub fn open(mut client: Client, name: Option<String>) -> Result<Self> {
        client.workspace.make_own_folders()?;
        client.patience = Duration::from_secs(3);
        let store = client.workspace.store.join("worker");
        let lock = Folder::lock(&store, true).map_err(|error| match error.kind() {
            ErrorKind::Busy => Error::refused("another worker uses this folder")
                .with_hint("give each a folder of its own"),
            _ => error,
        })?;
        client.workspace.take_ownership()?;
        let (file, new) = (
            store.join("instance"),
            uuid::Uuid::new_v4().simple().to_string()[..12].to_owned(),
        );
        let instance = fs::read_to_string(&file).or_else(|_| fs::write(&file, &new).map(|()| new));
        let from = Sender {
            name,
            instance: instance.map_err(|error| Error::io("write", &file, error))?,
        };
        let program = std::env::current_exe()
            .map_err(|error| Error::io("find", "this program".as_ref(), error))?;
        let (fetched, keepers, search_path) = (
            Blobs::in_store(&store),
            Keepers::new(program.clone()),
            search_path(&store, &program),
        );
        let (holding, is_leaving) = Default::default();
        Ok(Self {
            client,
            from,
            store,
            fetched,
            keepers,
            program,
            search_path,
            holding,
            is_leaving,
            _lock: lock,
        })
    }

    /// Returns once it is told to stop, or a server refuses it. Its attempts then end at no cost to their cards.
    pub fn work(&self, offer: &Worker, lease: Span, stops: &Receiver<i32>) -> Result<()> {
        let worked = std::thread::scope(|scope| {
            let start = |assignment: Assignment| {
                let attempt = assignment.plan.attempt;
                if lock(&self.holding).insert(attempt) {
                    scope.spawn(move || {
                        self.see_through(assignment);
                        lock(&self.holding).remove(&attempt);
                    });
                }
            };
            let worked = self.poll(offer, lease, stops, start);
            self.is_leaving.store(true, Ordering::Relaxed);
            worked
        });
        let _ = self
            .client
            .post::<()>("/v1/worker/farewells", json!(self.from));
        worked
    }

    fn poll(
        &self,
        offer: &Worker,
        lease: Span,
        stops: &Receiver<i32>,
        start: impl Fn(Assignment),
    ) -> Result<()> {
        let (mut trouble, mut tidied) = (Some(String::new()), None::<Instant>);
        while stops.try_recv().is_err() {
            self.client.workspace.require_in_place()?;
            let holding = lock(&self.holding).iter().copied().collect();
            let poll = Poll {
                version: VERSION.to_owned(),
                from: self.from.clone(),
                offer: offer.clone(),
                lease,
                holding,
            };
            match self
                .client
                .post::<Vec<Assignment>>("/v1/worker/polls", json!(poll))
            {
                Ok(assignments) => {
                    trouble.take().inspect(|_| {
                        tracing::info!(slots = offer.slots, "connected; waiting for cards")
                    });
                    assignments.into_iter().for_each(&start);
                }
                Err(error) if is_passing(&error) => {
                    if trouble.replace(error.to_string()) != Some(error.to_string()) {
                        tracing::warn!(%error, hint = error.hint(), "trying again");
                    }
                    std::thread::sleep(PAUSE);
                }
                Err(error) => return Err(error),
            }
            if tidied.is_none_or(|last| last.elapsed() > KEPT_FOR / 24) {
                tidied = Some(Instant::now());
                self.tidy();
            }
        }
        Ok(())
    }

    fn tidy(&self) {
        let (cutoff, holding) = (SystemTime::now() - KEPT_FOR, lock(&self.holding).clone());
        for hash in self.fetched.hashes().unwrap_or_default() {
            let _ = self.fetched.erase_if_older(&hash, cutoff, false);
        }
        // Whatever it still holds came with the first answer.
        let left = AttemptFolder::all_in(&self.store).filter(|attempt| !holding.contains(attempt));
        left.for_each(|attempt| self.clear_away(attempt));
    }

    fn workspace_of(&self, attempt: Attempt) -> PathBuf {
        self.store
            .join("work")
            .join(format!("{}.{}", attempt.card, attempt.number))
    }

    /// That takes its permit too, which ends any process that is left.
    fn clear_away(&self, attempt: Attempt) {
        let _ = fs::remove_dir_all(AttemptFolder::new(&self.store, attempt).path());
        let _ = fs::remove_dir_all(self.workspace_of(attempt));
    }
}

/// A server whose store is damaged may be mended or replaced.
fn is_passing(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unavailable | ErrorKind::Busy | ErrorKind::Damaged
    )
}
