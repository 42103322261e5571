//! Relevo through its public Rust API.

use std::ops::Range;

use relevo_core::{Actor, CardRef, CardSpec, ClaimRequest, Engine, Token};
use tempfile::TempDir;

use crate::workload::{Caller, Queue, Shape, title};

pub struct Embedded {
    pub engine: Engine,
    shape: Shape,
    /// A workspace that the binary can open.
    pub folder: TempDir,
}

struct Client<'a> {
    queue: &'a Embedded,
    actor: Actor,
    held: Vec<Token>,
}

impl Embedded {
    pub fn new(shape: Shape) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            engine: Engine::create(folder.path().join(".relevo")).unwrap(),
            shape,
            folder,
        }
    }
}

impl Queue for Embedded {
    fn connect(&self) -> Box<dyn Caller + '_> {
        Box::new(Client {
            queue: self,
            actor: Actor::worker("bench"),
            held: Vec::new(),
        })
    }

    fn done(&self) -> u64 {
        self.engine.counts().unwrap().done
    }
}

impl Caller for Client<'_> {
    fn create(&mut self, numbers: Range<u64>) {
        let card = |number| {
            let mut card = CardSpec::titled(title(number));
            card.key = self.queue.shape.key(number);
            card.after
                .extend(self.queue.shape.dependency(number).map(CardRef::Key));
            card
        };
        self.queue
            .engine
            .add_all(&self.actor, numbers.map(card).collect())
            .unwrap();
    }

    fn exchange(&mut self, count: usize) -> usize {
        let mut request = ClaimRequest::default();
        request.count = count;
        let (results, claims) = self
            .queue
            .engine
            .complete_and_claim(&self.held, &self.actor, request)
            .unwrap();
        results.into_iter().for_each(Result::unwrap);
        self.held = claims.into_iter().map(|claim| claim.token).collect();
        self.held.len()
    }
}
