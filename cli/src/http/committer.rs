//! Commits for the requests that have no thread of their own.
//!
//! Waking the writer, and being woken by it, each cost about as much as a small request. So all
//! the requests that arrive during one commit go to the writer together, and come back together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use relevo_core::Error;
use relevo_core::internal::{Answers, Request, Turn};
use relevo_host::Host;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot};

use super::load::overloaded;

const MOST_WAITING: usize = 4096;
/// Beside a commit that takes longer than this, two switches of thread do not count.
const QUICK_COMMIT: Duration = Duration::from_millis(1);

/// The way to the task that commits. That task ends when this is dropped.
pub struct Committer(mpsc::Sender<Submission>);

/// What one call wants committed.
struct Submission {
    requests: Vec<Request>,
    reply: oneshot::Sender<Answers>,
}

impl Committer {
    /// Call it inside the runtime that serves the requests.
    pub fn start(host: Arc<Host>) -> Self {
        let (sender, receiver) = mpsc::channel(MOST_WAITING);
        tokio::spawn(commit_as_they_come(host, receiver));
        Self(sender)
    }

    /// Commits the requests, together with those of other calls.
    pub async fn commit(&self, requests: Vec<Request>) -> Answers {
        let (reply, answers) = oneshot::channel();
        match self.0.try_send(Submission { requests, reply }) {
            Ok(()) => answers.await.unwrap_or_else(|_| Err(stopping())),
            Err(TrySendError::Full(_)) => Err(overloaded("requests")),
            Err(TrySendError::Closed(_)) => Err(stopping()),
        }
    }
}

async fn commit_as_they_come(host: Arc<Host>, mut receiver: mpsc::Receiver<Submission>) {
    let mut batch = Vec::new();
    let mut was_quick = false;
    while receiver.recv_many(&mut batch, MOST_WAITING).await > 0 {
        // While this thread commits, it serves nobody else. So it does that only for a lone caller,
        // only while the disk is quick, and never for a database, which may stop answering.
        let commits_here = batch.len() == 1 && was_quick && host.shared.is_none();
        let turn = if commits_here {
            Turn::OnCallerIfIdle
        } else {
            Turn::OnWriter
        };

        let began = Instant::now();
        commit_together(&host, &mut batch, turn).await;
        was_quick = began.elapsed() < QUICK_COMMIT;
    }
}

/// Answers every submission, which empties the batch.
async fn commit_together(host: &Host, batch: &mut Vec<Submission>, turn: Turn) {
    let counts: Vec<_> = batch.iter().map(|each| each.requests.len()).collect();
    let requests = batch
        .iter_mut()
        .flat_map(|each| each.requests.drain(..))
        .collect();

    let mut outcome = submit(host, requests, turn).await.map(Vec::into_iter);
    for (submission, count) in batch.drain(..).zip(counts) {
        let own = match &mut outcome {
            Ok(answers) => Ok(answers.take(count).collect()),
            Err(error) => Err(error.clone()),
        };
        // If the caller has hung up, nobody wants its answers.
        let _ = submission.reply.send(own);
    }
}

async fn submit(host: &Host, requests: Vec<Request>, turn: Turn) -> Answers {
    let (reply, answers) = oneshot::channel();
    // Nobody listens once the server is stopping.
    let send_back = |answers| drop(reply.send(answers));
    let had_room = host.board.engine.submit_later(requests, turn, send_back);
    if !had_room {
        return Err(overloaded("requests"));
    }
    answers.await.unwrap_or_else(|_| Err(stopping()))
}

/// The error for a request whose work was dropped.
pub fn stopping() -> Error {
    Error::unavailable("the engine is stopping")
}
