//! The handle that callers hold. Work that needs no order (tokens, reading titles) is done on their threads.

mod calls;

use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Sender, bounded};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::model::{Actor, Answer, Attempt, Command, Request, Secret, Token};
use crate::rules::Policy;
use crate::state::State;
use crate::store::{EventLog, Folder, Log};
use crate::system::Now;
use crate::views::Source;
use crate::writer::{Answers, Job, Post, Writer};

pub use calls::{Claim, ClaimRequest};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Creates the store if the folder never had one.
    pub create: bool,
    /// Gives every lease a fresh term at the next opening: a server's workers cannot reach it while it is down.
    pub serves_workers: bool,
    /// Another process writes the log, and this one only takes in what that has written.
    pub follows: bool,
}

/// An open board. Clones share one writer, and the store closes when the last is dropped.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    log: Log,
    secret: Secret,
    writer: Post,
    options: Options,
    /// `None` in a simulation.
    folder: Option<Folder>,
}

impl Engine {
    /// Opens the store in this folder, creating it if the folder never had one.
    pub fn create(folder: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(
            folder.as_ref(),
            Options {
                create: true,
                ..Options::default()
            },
        )
    }

    /// Opens an existing store. Only one process can hold it: for others this fails at once as `Busy`.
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
        if let Some(Err(error)) = (!options.follows).then(|| writer.process([].iter(), Now::read()))
        {
            tracing::warn!(%error, "cannot rescue expired leases");
        }
        Ok(Self(Arc::new(Shared {
            log,
            secret,
            writer: Post::start(writer)?,
            options,
            folder: Some(folder),
        })))
    }

    fn send<T>(&self, job: impl FnOnce(Sender<T>) -> Job) -> Result<T> {
        let (reply, answer) = bounded(1);
        self.0.writer.deliver(job(reply));
        answer
            .recv()
            .ok()
            .ok_or_else(|| Error::unavailable("the engine's writer has stopped"))
    }

    fn call<T: Send + 'static>(
        &self,
        call: impl FnOnce(&mut Writer) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.send(|reply| Job::Call(Box::new(move |writer| drop(reply.send(call(writer))))))?
    }
}

internal! {
    impl Engine {
        fn open_with(path: &Path, options: Options) -> Result<Self> {
            let folder = Folder::lock(path, options.create)?;
            let log = if Folder::holds_store(path) { folder.open_log() } else { folder.create_log(Uuid::new_v4()) }?;
            Self::start(log, Secret(folder.secret_bytes()?), folder, options)
        }

        /// On a log that is kept elsewhere. The folder has its snapshot, and the note of its head.
        fn open_on(path: &Path, storage: Arc<dyn EventLog>, secret: [u8; 32], options: Options) -> Result<Self> {
            let folder = Folder::lock(path, true)?;
            Self::start(folder.watch(storage)?, Secret(secret), folder, options)
        }

        fn follow(&self) -> Result<()> {
            self.call(|writer| writer.follow(Now::read()))
        }

        fn simulated(storage: Arc<dyn EventLog>) -> Result<Self> {
            let log = Log::over(storage);
            let (writer, _) = Post::unattended(Writer::open(log.clone(), None, Now::read())?);
            Ok(Self(Arc::new(Shared { log, secret: Secret([0; 32]), writer, options: Options::default(), folder: None })))
        }

        fn exists(path: &Path) -> bool {
            Folder::holds_store(path)
        }

        /// One commit for all. The outer error is the store's; the inner ones are refusals.
        fn submit_all(&self, requests: Vec<Request>) -> Result<Vec<Result<Answer>>> {
            if requests.is_empty() {
                return Ok(Vec::new());
            }
            self.send(|reply| Job::Submit(requests, Box::new(move |answers, requests| drop(reply.send((answers, requests))))))?.0
        }

        /// The same for a caller that must not block: `reply` is called on the writer's thread, or dropped.
        fn submit_later(&self, requests: Vec<Request>, reply: impl FnOnce(Answers) + Send + 'static) -> bool {
            self.0.writer.queue(Job::Submit(requests, Box::new(move |answers, _| reply(answers))))
        }

        fn submit(&self, request: Request) -> Result<Answer> {
            self.submit_all(vec![request])?.remove(0)
        }

        fn command(&self, actor: &Actor, command: Command) -> Result<Answer> {
            self.submit(Request::new(actor, command))
        }

        fn issue(&self, attempt: Attempt, actor: &Actor) -> Token {
            self.0.secret.issue(attempt, actor)
        }

        /// That this board issued it; whether it is still current is for the rules to say.
        fn check(&self, token: &Token) -> Result<Attempt> {
            self.0.secret.check(token)
        }

        /// Gets a message after commits; several may share one.
        fn subscribe(&self) -> Receiver<()> {
            let (sender, receiver) = bounded(1);
            let _ = self.call(|writer| {
                writer.subscribers.push(sender);
                Ok(())
            });
            receiver
        }

        /// For news that is no commit. If the writer has stopped, they have been woken by that.
        fn wake_subscribers(&self) {
            let _ = self.call(|writer| {
                writer.wake_subscribers();
                Ok(())
            });
        }

        fn set_policy(&self, policy: Policy) {
            let _ = self.call(move |writer| Ok(std::mem::replace(&mut writer.policy, policy)));
        }

        /// For a process that is about to exit while other threads still hold clones; their calls then fail.
        fn close(&self) {
            self.0.close();
        }

        /// Fails from a failed commit until the next good one.
        fn check_writable(&self) -> Result<()> {
            self.log().storage.check_in_place()?;
            self.call(|writer| writer.failure.clone().map_or(Ok(()), Err))
        }

        fn rebuild(&self) -> Result<()> {
            self.call(|writer| writer.rebuild(Now::read()).map(|()| writer.snapshot()))
        }
    }
}

impl Source for Engine {
    fn look<T: Send + 'static>(&self, look: impl Fn(&State) -> T + Send + 'static) -> Result<T> {
        self.call(|writer| writer.read(Now::read(), look))
    }

    fn events(&self) -> &Log {
        self.log()
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}

impl Shared {
    fn close(&self) {
        let Some(folder) = &self.folder else { return };
        if let Some(writer) = self.writer.close().filter(|_| !self.options.serves_workers) {
            folder.save_leases(&writer.lease_deadlines());
        }
        self.log.close();
        folder.unlock();
    }
}
