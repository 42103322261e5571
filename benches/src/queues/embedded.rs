//! Relevo through its public Rust API.

use std::ops::Range;

use relevo_core::{Actor, CardRef, CardSpec, ClaimRequest, Engine, Token};
use tempfile::TempDir;

use crate::workload::{Caller, Queue, Shape, title};

/// An engine in this process.
pub struct Embedded {
    pub engine: Engine,
    shape: Shape,
    /// A workspace that the binary can open once the engine is dropped.
    pub folder: TempDir,
}

struct Client<'a> {
    queue: &'a Embedded,
    actor: Actor,
    held: Vec<Token>,
}

impl Embedded {
    /// An empty board, whose cards will have this shape.
    pub fn new(shape: Shape) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            engine: Engine::create(folder.path().join(".relevo")).unwrap(),
            shape,
            folder,
        }
    }

    fn card(&self, number: u64) -> CardSpec {
        let mut card = CardSpec::titled(title(number));
        card.key = self.shape.key(number);
        if let Some(key) = self.shape.dependency(number) {
            card.after.push(CardRef::Key(key));
        }
        card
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
        let cards = numbers.map(|number| self.queue.card(number)).collect();
        self.queue.engine.add_all(&self.actor, cards).unwrap();
    }

    fn exchange(&mut self, count: usize) -> usize {
        let mut request = ClaimRequest::default();
        request.count = count;
        let engine = &self.queue.engine;
        let (completions, claims) = engine
            .complete_and_claim(&self.held, &self.actor, request)
            .unwrap();
        for completion in completions {
            completion.unwrap();
        }
        self.held = claims.into_iter().map(|claim| claim.token).collect();
        self.held.len()
    }
}
