//! Relevo through its public API.

use std::ops::Range;

use relevo_core::{Actor, CardRef, CardSpec, Claim, ClaimRequest, Engine};
use tempfile::TempDir;

use crate::workload::{Queue, Shape, title};

pub struct Relevo {
    engine: Engine,
    actor: Actor,
    shape: Shape,
    _folder: TempDir,
}

impl Relevo {
    pub fn new(shape: Shape) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { engine: Engine::create(folder.path()).unwrap(), actor: Actor::worker("bench"), shape, _folder: folder }
    }
}

impl Queue for Relevo {
    type Claim = Claim;

    fn create(&self, numbers: Range<u64>) {
        let card = |number| {
            let mut card = CardSpec::titled(title(number));
            card.key = self.shape.key(number);
            card.after.extend(self.shape.dependency(number).map(CardRef::Key));
            card
        };
        self.engine.add_all(&self.actor, numbers.map(card).collect()).unwrap();
    }

    fn claim(&self, count: usize) -> Vec<Claim> {
        let mut request = ClaimRequest::default();
        request.count = count;
        self.engine.claim(&self.actor, request).unwrap()
    }

    fn complete(&self, claims: &[Claim]) {
        self.engine.complete_all(claims.iter().map(|claim| &claim.token)).unwrap().into_iter().for_each(Result::unwrap);
    }

    fn done(&self) -> u64 {
        self.engine.counts().unwrap().done
    }
}
