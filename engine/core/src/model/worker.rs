//! Who runs commands and agents: the server itself, and remote workers.

use super::reason::Reason;
use super::time::Span;

/// The server has this tag. A card that no remote worker could do needs it without saying so.
pub const SERVER_TAG: &str = "server";

stored_struct! {
    /// A machine that runs commands and agents for a server.
    pub struct Worker {
        /// Its name, which is made from its token's and the one that it asked for.
        1 name: String,
        /// It gets only cards whose `needs` are among these.
        2 tags: Vec<String>,
        /// Whether it leaves cards that need no tag to others.
        3 only_tagged: bool,
        /// The harnesses that it can run agents on.
        4 harnesses: Vec<String>,
        /// How many attempts it runs at once.
        5 slots: u32,
        /// Why it is thought to be gone, if it is.
        6 lost: Option<Reason>,
    }
}

/// Who asks for cards.
#[derive(Clone, Debug, Default)]
pub struct Taker {
    /// The flows whose cards it may have, or none for any card.
    pub flows: Vec<String>,
    /// It gets only cards whose `needs` are among these.
    pub tags: Vec<String>,
    /// Whether it leaves cards that need no tag to others.
    pub only_tagged: bool,
}

/// The remote worker that takes a card.
#[derive(Clone, Debug)]
pub struct Assignee {
    /// The worker's name.
    pub worker: String,
    /// Tells it from a namesake in another folder.
    pub instance: String,
    /// How long the attempt lasts without word from the worker.
    pub lease: Span,
}

impl Taker {
    /// The server, when it takes every card that it can.
    pub fn server() -> Self {
        Self {
            flows: Vec::new(),
            tags: vec![SERVER_TAG.to_owned()],
            only_tagged: false,
        }
    }

    /// Whether this is the server itself, and no remote worker.
    pub fn is_server(&self) -> bool {
        self.tags.iter().any(|tag| tag == SERVER_TAG)
    }

    /// Whether it takes a card that needs these tags.
    pub fn takes(&self, needs: &[String]) -> bool {
        if needs.is_empty() {
            return !self.only_tagged;
        }
        needs.iter().all(|need| self.tags.contains(need))
    }
}

internal!(
    #[doc(hidden)]
    impl Worker {
        /// The terms on which it asks for cards.
        fn taker(&self) -> Taker {
            Taker {
                flows: Vec::new(),
                tags: self.tags.clone(),
                only_tagged: self.only_tagged,
            }
        }
    }
);
