//! The handle that callers hold.
//!
//! An `Engine` turns each call into a job for the writer, and waits for the answer. Work that needs
//! no order, such as signing tokens and reading a claimed card's fields, is done on the caller's
//! thread. This file opens and closes a board and talks to the writer. `calls`, `claims` and `following` have
//! what is offered to programs that embed the engine.

mod calls;
mod claims;
mod following;

use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, TrySendError, bounded};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::model::{Actor, Answer, Attempt, Command, Request, Secret, Seq, Throttle, Time, Token};
use crate::rules::Policy;
use crate::state::State;
use crate::store::{EventLog, Folder, Log};
use crate::system::Now;
use crate::views::{Past, PastIndex, Source};
use crate::writer::{Answers, Job, Submission, Subscriber, Writer, WriterHandle};

pub use claims::{Claim, ClaimRequest};
pub use following::Events;

/// How a board is opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Creates the store if the folder never had one.
    pub create: bool,
    /// Gives every lease a fresh term at the next opening, because a server's workers cannot reach
    /// it while it is down.
    pub serves_workers: bool,
    /// Another process writes the log, and this one only takes in what that has written.
    pub follows: bool,
}

/// On which thread some requests are committed.
#[derive(Clone, Copy)]
pub enum Turn {
    /// On the caller's if no commit is under way, which saves two switches of thread.
    OnCallerIfIdle,
    /// On the writer's, so that the caller can go on meanwhile.
    OnWriter,
}

/// An open board. Clones share one writer, and the store closes when the last is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

/// What the clones of an engine share.
struct Shared {
    log: Log,
    secret: Secret,
    writer: WriterHandle,
    past: Arc<PastIndex>,
    options: Options,
    /// `None` in a simulation.
    folder: Option<Folder>,
}

impl Engine {
    /// Opens the store in this folder, creating it if the folder never had one.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self> {
        let options = Options {
            create: true,
            ..Options::default()
        };
        Self::open_with(folder.as_ref(), options)
    }

    /// Opens an existing store. Only one process can hold it: for others this fails at once as
    /// `Busy`.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(folder.as_ref(), Options::default())
    }

    /// The board's events. It can be read for as long as the engine is open.
    pub fn log(&self) -> &Log {
        &self.0.log
    }

    fn start(log: Log, secret: Secret, folder: Folder, options: Options) -> Result<Self> {
        let mut writer = Writer::open(log.clone(), Some(folder.cache_path()), Now::read())?;
        writer.follows = options.follows;
        writer.restore_leases(&folder.take_leases());
        // Leases that expired while the store was closed are rescued before anybody looks. If that
        // cannot be committed, the board can still be read.
        if !options.follows
            && let Err(error) = writer.process([].iter(), Now::read())
        {
            tracing::error!(%error, "cannot rescue expired leases");
        }
        Ok(Self(Arc::new(Shared {
            past: PastIndex::new(log.clone(), Some(folder.past_index_path())),
            log,
            secret,
            writer: WriterHandle::start(writer)?,
            options,
            folder: Some(folder),
        })))
    }

    /// Delivers the job that `make_job` builds around a reply, and waits for that reply.
    fn ask<T>(&self, make_job: impl FnOnce(Reply<T>) -> Job) -> Result<T> {
        let (sender, receiver) = bounded(1);
        self.0.writer.deliver(make_job(Reply(sender)));
        receiver
            .recv()
            .map_err(|_| Error::unavailable("the engine's writer has stopped"))
    }

    /// Runs `call` with the writer, between two commits. It fails only if the writer has stopped.
    fn with_writer<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Writer) -> T + Send + 'static,
    ) -> Result<T> {
        self.ask(|reply| Job::Call(Box::new(move |writer| reply.send(call(writer)))))
    }
}

/// The way back from a job to the caller that waits for it.
struct Reply<T>(Sender<T>);

impl<T> Reply<T> {
    fn send(self, value: T) {
        // This fails only if the caller has stopped waiting, and then nobody wants the value.
        let _ = self.0.send(value);
    }
}

internal!(
    #[doc(hidden)]
    impl Engine {
        /// Whether a store was ever created in this folder.
        fn exists(path: &Path) -> bool {
            Folder::holds_store(path)
        }

        /// Opens the store in this folder.
        fn open_with(path: &Path, options: Options) -> Result<Self> {
            let folder = Folder::lock(path, options.create)?;
            let log = if Folder::holds_store(path) {
                folder.open_log()?
            } else {
                folder.create_log(Uuid::new_v4())?
            };
            let secret = Secret(folder.secret_bytes()?);
            Self::start(log, secret, folder, options)
        }

        /// Opens a log that is kept elsewhere. The folder holds its snapshot, and the note of its
        /// head.
        fn open_on(
            path: &Path,
            storage: Arc<dyn EventLog>,
            secret: [u8; 32],
            options: Options,
        ) -> Result<Self> {
            let folder = Folder::lock(path, true)?;
            let log = folder.watch(storage)?;
            Self::start(log, Secret(secret), folder, options)
        }

        /// Opens a log with no folder and no thread, so that a simulation decides when anything
        /// happens.
        fn simulated(storage: Arc<dyn EventLog>) -> Result<Self> {
            let log = Log::over(storage);
            let writer = Writer::open(log.clone(), None, Now::read())?;
            Ok(Self(Arc::new(Shared {
                past: PastIndex::new(log.clone(), None),
                log,
                secret: Secret([0; 32]),
                writer: WriterHandle::without_thread(writer),
                options: Options::default(),
                folder: None,
            })))
        }

        /// Closes the store now, for a process that is about to exit while other threads still hold
        /// clones. Their calls then fail.
        fn close(&self) {
            self.0.close();
        }

        /// Decides all the requests in one commit. The outer error is the store's, and the inner
        /// ones are refusals.
        fn submit_all(&self, requests: Vec<Request>) -> Result<Vec<Result<Answer>>> {
            if requests.is_empty() {
                return Ok(Vec::new());
            }
            // The requests come back to be freed here, which spares the writer that work.
            let (answers, _requests) = self.ask(|reply| {
                let reply = Box::new(move |answers, requests| reply.send((answers, requests)));
                Job::Submit(Submission { requests, reply })
            })?;
            answers
        }

        /// Like `submit_all`, for a caller that must not wait for others. Returns whether the queue
        /// had room. `reply` is called by whoever commits, or dropped if the writer stops.
        fn submit_later(
            &self,
            requests: Vec<Request>,
            turn: Turn,
            reply: impl FnOnce(Answers) + Send + 'static,
        ) -> bool {
            let reply = Box::new(move |answers, _requests| reply(answers));
            let job = Job::Submit(Submission { requests, reply });
            match turn {
                Turn::OnCallerIfIdle => self.0.writer.try_deliver(job),
                Turn::OnWriter => self.0.writer.try_queue(job),
            }
        }

        /// Decides one request.
        fn submit(&self, request: Request) -> Result<Answer> {
            self.submit_all(vec![request])?.remove(0)
        }

        /// Decides one command, without a request id.
        fn command(&self, actor: &Actor, command: Command) -> Result<Answer> {
            self.submit(Request::new(actor, command))
        }

        /// Signs a token with which `actor` can report on this attempt.
        fn issue(&self, attempt: Attempt, actor: &Actor) -> Token {
            self.0.secret.issue(attempt, actor)
        }

        /// Checks that this board issued the token. Whether it is still current is for the rules to
        /// say.
        fn check(&self, token: &Token) -> Result<Attempt> {
            self.0.secret.check(token)
        }

        /// Gives a channel that gets a message after each commit which leaves the state so that
        /// `is_news` accepts it. Several commits may share one message.
        fn subscribe(&self, is_news: fn(&State) -> bool) -> Receiver<()> {
            let (sender, receiver) = bounded(1);
            self.after_commits(Box::new(move |state| {
                // A full channel holds a message that is yet to be read, which is enough.
                !state.is_none_or(is_news)
                    || sender.try_send(()) != Err(TrySendError::Disconnected(()))
            }));
            receiver
        }

        /// Has `subscriber` called after commits.
        fn after_commits(&self, subscriber: Subscriber) {
            // A writer that has stopped drops the subscriber, which closes any channel that it holds.
            let _ = self.with_writer(|writer| writer.subscribe(subscriber));
        }

        /// The board as it was just after event `last`. `clock` says which delays were over.
        fn past(&self, last: Seq, clock: Option<Time>) -> Result<Past> {
            Past::from_index(&self.0.past, last, clock)
        }

        /// Adds up to about `most_events` to the index of the past.
        fn index_the_past(&self, most_events: Seq) -> Result<()> {
            self.0.past.extend(most_events)
        }

        /// Wakes the subscribers for news that is no commit.
        fn wake_subscribers(&self) {
            // If the writer has stopped, their channels have closed, which woke them.
            let _ = self.with_writer(|writer| writer.wake_subscribers(false));
        }

        /// Sets the limits that the rules apply from now on.
        fn set_policy(&self, policy: Policy) {
            // A writer that has stopped decides nothing more, and so needs no policy.
            let _ = self.with_writer(move |writer| writer.policy = policy);
        }

        /// Sets the limits on queues and labels.
        fn set_throttles(&self, throttles: Vec<Throttle>) {
            // A writer that has stopped starts no card, and so needs no limits.
            let _ = self.with_writer(move |writer| writer.throttles = Arc::new(throttles));
        }

        /// Fails if the log has been taken away, and from a failed commit until the next good one.
        fn check_writable(&self) -> Result<()> {
            self.log().storage.check_in_place()?;
            self.with_writer(|writer| writer.check_last_commit())?
        }

        /// Takes in what the leading server has appended.
        fn follow(&self) -> Result<()> {
            self.with_writer(|writer| writer.follow(Now::read()))?
        }

        /// Throws the snapshot and the index of the past away, and makes a new snapshot from the whole log.
        fn rebuild(&self) -> Result<()> {
            self.0.past.discard();
            self.with_writer(|writer| {
                writer.rebuild(Now::read())?;
                writer.snapshot();
                Ok(())
            })?
        }
    }
);

impl Source for Engine {
    fn look<T: Send + 'static>(&self, look: impl Fn(&State) -> T + Send + 'static) -> Result<T> {
        self.with_writer(|writer| writer.read(Now::read(), look))?
    }

    fn events(&self) -> &Log {
        self.log()
    }

    fn stretches_naming(&self, paths: &[&str]) -> Vec<RangeInclusive<Seq>> {
        self.0.past.stretches_naming(paths)
    }
}

impl Shared {
    /// The lock goes last, so that the next process finds every file closed.
    fn close(&self) {
        let Some(folder) = &self.folder else { return };
        if let Some(writer) = self.writer.close()
            && !self.options.serves_workers
        {
            folder.save_leases(&writer.lease_deadlines());
        }
        self.past.close();
        self.log.close();
        folder.unlock();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}
