//! Wakes the requests that wait for something to happen on the board.
//!
//! A commit wakes a waiting claim only if it leaves that claim's queue with ready cards. Otherwise
//! each idle worker would cost a claim for every commit on the board. The router also has each
//! waiting request look a few times a second, for what no commit tells of.

use std::collections::BTreeSet;

use relevo_core::internal::State;
use tokio::sync::watch;

/// Why the bell rang last.
#[derive(Default)]
enum News {
    /// There was a commit, after which these queues had ready cards.
    Commit { wanted_queues: BTreeSet<String> },
    /// It concerns everybody, as when the server is closing.
    #[default]
    Other,
}

/// Its clones ring for the same listeners.
#[derive(Clone, Default)]
pub struct Bell(watch::Sender<News>);

/// Hears the rings that come after it was made.
pub struct Listener(watch::Receiver<News>);

impl Bell {
    /// Rings for a commit that left this state or, without one, for everybody.
    pub fn ring(&self, state: Option<&State>) {
        let news = match state {
            Some(state) => News::Commit {
                wanted_queues: state.wanted_queues(),
            },
            None => News::Other,
        };
        self.0.send_replace(news);
    }

    pub fn listen(&self) -> Listener {
        Listener(self.0.subscribe())
    }
}

impl Listener {
    /// Waits for the next ring.
    pub async fn any_ring(&mut self) {
        let ring = self.0.changed().await;
        ring.expect("a request holds its edge, and so the bell");
    }

    /// Waits for a ring after which this queue may have a card to claim.
    pub async fn ring_for(&mut self, queue: &str) {
        loop {
            self.any_ring().await;
            match &*self.0.borrow() {
                News::Commit { wanted_queues } if !wanted_queues.contains(queue) => {}
                _ => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use relevo_core::{Actor, CardSpec, Engine};

    use super::Bell;

    #[test]
    fn a_waiting_claim_is_woken_only_for_its_own_queue_or_for_everybody() {
        let folder = tempfile::tempdir().unwrap();
        let engine = Engine::create(folder.path()).unwrap();
        let bell = Bell::default();
        let ringer = bell.clone();
        engine.after_commits(Box::new(move |state| {
            ringer.ring(state);
            true
        }));
        let add_to = |queue: &str| {
            let mut card = CardSpec::titled("t");
            card.queue = Some(queue.to_owned());
            engine.add(&Actor::user("ana"), card).unwrap();
            // A commit is answered before its ring, and this call comes after both.
            engine.counts().unwrap();
        };
        let mut listener = bell.listen();
        let mut is_woken = || listener.ring_for("video").now_or_never().is_some();

        add_to("audio");
        assert!(!is_woken());
        bell.ring(None);
        assert!(is_woken());
        add_to("video");
        assert!(is_woken());
        assert!(!is_woken(), "one ring wakes it once");
    }
}
