use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use relevo_core::internal::*;
use relevo_core::{Log, Result};
use serde_json::{Value, json};

pub const LEASE: Span = Span::from_secs(60);

pub struct Board {
    pub writer: Writer,
    pub log: Log,
    pub now: Now,
    pub actor: Actor,
}

pub fn spec(mut fields: Value) -> CardSpec {
    fields
        .as_object_mut()
        .unwrap()
        .entry("title")
        .or_insert(json!("card"));
    serde_json::from_value(fields).unwrap()
}

pub fn done() -> Verdict {
    Verdict::Done {
        summary: None,
        outputs: Vec::new(),
        verified: true,
    }
}

pub fn failed() -> Verdict {
    Verdict::Failed(Reason::new(Code::WorkerFailed, "it broke"))
}

impl Board {
    pub fn new() -> Self {
        Self::over(Arc::new(MemoryLog::default()), None)
    }

    pub fn over(storage: Arc<dyn EventLog>, cache: Option<PathBuf>) -> Self {
        let (log, now) = (
            Log::over(storage),
            Now {
                wall: Time::from_millis(1_800_000_000_000),
                awake: 0,
            },
        );
        Self {
            writer: Writer::open(log.clone(), cache, now).unwrap(),
            log,
            now,
            actor: Actor::user("test"),
        }
    }

    pub fn send(&mut self, command: Command) -> Result<Answer> {
        self.writer
            .process([Request::new(&self.actor, command)].iter(), self.now)?
            .remove(0)
    }

    pub fn add_all(&mut self, cards: &[Value], parent: Option<Attempt>) -> Result<Vec<CardId>> {
        self.send(Command::add(
            cards.iter().cloned().map(spec).collect(),
            parent,
        )?)
        .map(Answer::into_cards)
    }

    pub fn add(&mut self, card: Value) -> CardId {
        self.add_all(&[card], None).unwrap()[0]
    }

    pub fn claim_all(&mut self, count: usize) -> Vec<Attempt> {
        let claim = Command::Claim {
            queue: DEFAULT_QUEUE.into(),
            tags: Vec::new(),
            count,
            lease: LEASE,
        };
        self.send(claim)
            .unwrap()
            .into_grants()
            .iter()
            .map(|grant| grant.attempt)
            .collect()
    }

    pub fn claimable(&mut self) -> Vec<CardId> {
        self.claim_all(100)
            .iter()
            .map(|attempt| attempt.card)
            .collect()
    }

    pub fn claim(&mut self) -> Attempt {
        self.claim_all(1)[0]
    }

    /// Claims for a keeper, as the engine does.
    pub fn take(&mut self, card: CardId) -> Result<Attempt> {
        let seen = self.status(card).last;
        Ok(self
            .send(Command::Take {
                card,
                seen,
                assignee: None,
            })?
            .into_grants()[0]
            .attempt)
    }

    pub fn end(&mut self, attempt: Attempt, verdict: Verdict) {
        self.send(Command::End(attempt, verdict)).unwrap();
    }

    /// Runs one attempt of this card.
    pub fn work(&mut self, card: CardId, verdict: Verdict) {
        let attempt = self.take(card).unwrap();
        self.end(attempt, verdict);
    }

    pub fn steer(&mut self, card: CardId, steer: Steer) -> Result<Answer> {
        self.send(Command::Steer(card, steer))
    }

    pub fn pass(&mut self, span: Span) {
        self.now = Now {
            wall: self.now.wall + span,
            awake: self.now.awake + span.millis(),
        };
        self.writer.process([].iter(), self.now).unwrap();
    }

    pub fn look<T>(&mut self, look: impl FnMut(&State) -> T) -> T {
        self.writer.read(self.now, look).unwrap()
    }

    pub fn status(&mut self, card: CardId) -> Status {
        self.look(|state| state.status(card))
    }

    /// Like `pending backoff`.
    pub fn stands(&mut self, card: CardId) -> String {
        let Status { state, reason, .. } = self.status(card);
        reason.map_or(state.to_string(), |reason| {
            format!("{state} {}", reason.code)
        })
    }

    pub fn events(&self, after: Seq) -> Vec<Event> {
        let mut events = Vec::new();
        let collect = |event| {
            events.push(event);
            ControlFlow::Continue(())
        };
        self.log.scan(after, collect).unwrap();
        events
    }

    pub fn story(&self, card: CardId) -> String {
        let events = self.events(0);
        events
            .iter()
            .filter(|event| event.card == Some(card))
            .map(|event| event.change.kind())
            .collect::<Vec<_>>()
            .join(" ")
    }
}
