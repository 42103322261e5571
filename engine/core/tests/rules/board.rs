//! The board that the tests of the rules play on.
//!
//! It is the real writer, over a log in memory, and its clock moves only when a test moves it. Cards
//! are written as JSON, and get their ids in order from 1, so the tests name them by number.
//!
//! A method panics if the board refuses it, unless it returns a `Result`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use relevo_core::internal::{
    Answer, Attempt, Command, DEFAULT_QUEUE, EventLog, MemoryLog, Now, Request, State, Status,
    Steer, Verdict, Writer,
};
use relevo_core::{
    Actor, CardId, CardSpec, Code, Error, ErrorKind, Event, FileRecord, Log, Reason, Result, Seq,
    Span, Time,
};
use serde_json::{Value, json};

/// The term of every lease in these tests.
pub const LEASE: Span = Span::from_secs(60);

/// The fields of a card. It is given a title if it has none.
pub fn spec(mut fields: Value) -> CardSpec {
    if fields.get("title").is_none() {
        fields["title"] = json!("card");
    }
    serde_json::from_value(fields).unwrap()
}

/// The verdict on work that is done and verified.
pub fn done() -> Verdict {
    done_with(Vec::new())
}

/// The same, for work that wrote these files.
pub fn done_with(outputs: Vec<FileRecord>) -> Verdict {
    Verdict::Done {
        summary: None,
        outputs,
        verified: true,
    }
}

/// The verdict on work that its worker gave up.
pub fn failed() -> Verdict {
    Verdict::Failed(Reason::new(Code::WorkerFailed, "it broke"))
}

/// A result that is one file, in the version with this hash.
pub fn files(hash: &str) -> Vec<FileRecord> {
    vec![FileRecord {
        path: "a".into(),
        bytes: 1,
        hash: hash.into(),
    }]
}

/// The claim of an outside worker without tags on the default queue.
pub fn claim_command(count: usize) -> Command {
    Command::Claim {
        flows: Vec::new(),
        queue: DEFAULT_QUEUE.into(),
        tags: Vec::new(),
        count,
        lease: LEASE,
    }
}

/// The command was well formed, but the board's state did not allow it.
#[track_caller]
pub fn assert_refused(answer: Result<Answer>) {
    assert_eq!(answer.unwrap_err().kind(), ErrorKind::Refused);
}

#[track_caller]
pub fn assert_mentions(error: &Error, words: &str) {
    assert!(error.message().contains(words), "no `{words}` in: {error}");
}

pub struct Board {
    pub writer: Writer,
    pub log: Log,
    pub now: Now,
    /// Who sends the next command.
    pub actor: Actor,
}

impl Board {
    pub fn new() -> Self {
        Self::over(Arc::new(MemoryLog::default()), None)
    }

    pub fn over(storage: Arc<dyn EventLog>, cache: Option<PathBuf>) -> Self {
        let log = Log::over(storage);
        let now = Now {
            wall: Time::from_millis(1_800_000_000_000),
            awake: 0,
        };
        Self {
            writer: Writer::open(log.clone(), cache, now).unwrap(),
            log,
            now,
            actor: Actor::user("test"),
        }
    }

    /// Decides one request in a commit of its own.
    pub fn request(&mut self, request: &Request) -> Result<Answer> {
        let mut answers = self.writer.process([request].into_iter(), self.now)?;
        answers.remove(0)
    }

    pub fn send(&mut self, command: Command) -> Result<Answer> {
        let request = Request::new(&self.actor, command);
        self.request(&request)
    }

    /// Adds an array of cards as one batch, as children of the attempt `parent` if there is one.
    pub fn try_add(&mut self, parent: Option<Attempt>, cards: Value) -> Result<Vec<CardId>> {
        let cards = cards.as_array().expect("an array of cards");
        let cards = cards.iter().cloned().map(spec).collect();
        let answer = self.send(Command::add(cards, parent)?)?;
        Ok(answer.into_cards())
    }

    #[track_caller]
    pub fn add(&mut self, card: Value) -> CardId {
        self.add_all(json!([card]))[0]
    }

    #[track_caller]
    pub fn add_all(&mut self, cards: Value) -> Vec<CardId> {
        self.try_add(None, cards).unwrap()
    }

    #[track_caller]
    pub fn add_children(&mut self, parent: Attempt, cards: Value) -> Vec<CardId> {
        self.try_add(Some(parent), cards).unwrap()
    }

    /// Claims the best card as an outside worker.
    #[track_caller]
    pub fn claim(&mut self) -> Attempt {
        self.claim_up_to(1)[0]
    }

    pub fn claim_up_to(&mut self, count: usize) -> Vec<Attempt> {
        let grants = self.send(claim_command(count)).unwrap().into_grants();
        grants.iter().map(|grant| grant.attempt).collect()
    }

    /// Claims every card that an outside worker can. They must be these, in this order.
    #[track_caller]
    pub fn assert_claims(&mut self, expected: &[CardId]) {
        let attempts = self.claim_up_to(100);
        let cards: Vec<_> = attempts.iter().map(|attempt| attempt.card).collect();
        assert_eq!(cards, expected);
    }

    /// Claims this card for a keeper, as the engine does.
    pub fn take(&mut self, card: CardId) -> Result<Attempt> {
        let seen = self.status(card).last;
        let answer = self.send(Command::Take {
            card,
            seen,
            assignee: None,
        })?;
        Ok(answer.into_grants()[0].attempt)
    }

    #[track_caller]
    pub fn end(&mut self, attempt: Attempt, verdict: Verdict) {
        self.send(Command::End(attempt, verdict)).unwrap();
    }

    /// Runs one attempt of this card, from its claim to this verdict.
    #[track_caller]
    pub fn work(&mut self, card: CardId, verdict: Verdict) {
        let attempt = self.take(card).unwrap();
        self.end(attempt, verdict);
    }

    pub fn try_steer(&mut self, card: CardId, steer: Steer) -> Result<Answer> {
        self.send(Command::Steer(card, steer))
    }

    #[track_caller]
    pub fn steer(&mut self, card: CardId, steer: Steer) {
        self.try_steer(card, steer).unwrap();
    }

    /// Replaces all of the card's fields.
    pub fn edit(&mut self, card: CardId, fields: Value) -> Result<Answer> {
        let edit = Steer::Edit {
            fields: Box::new(spec(fields)),
            seen: self.status(card).last,
        };
        self.try_steer(card, edit)
    }

    pub fn pause(&mut self) {
        let pause = Command::Pause {
            flow: None,
            paused: true,
        };
        self.send(pause).unwrap();
    }

    pub fn resume(&mut self) {
        let resume = Command::Pause {
            flow: None,
            paused: false,
        };
        self.send(resume).unwrap();
    }

    /// Announces the change that this JSON describes. Returns whether it was recorded.
    #[track_caller]
    pub fn announce(&mut self, change: &Value) -> bool {
        let before = self.writer.head();
        let change = serde_json::from_value(change.clone()).unwrap();
        self.send(Command::Announce(change)).unwrap();
        self.writer.head() != before
    }

    /// Moves both clocks on, and lets the writer do what has fallen due.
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

    /// `expected` is the card's state and the code of its reason, like `pending backoff`.
    #[track_caller]
    pub fn assert_status(&mut self, card: CardId, expected: &str) {
        let Status { state, reason, .. } = self.status(card);
        let found = match reason {
            Some(reason) => format!("{state} {}", reason.code),
            None => state.to_string(),
        };
        assert_eq!(found, expected, "card {card}");
    }

    /// The events after the one with this number.
    pub fn events(&self, after: Seq) -> Vec<Event> {
        let mut events = Vec::new();
        let collect = |event| {
            events.push(event);
            ControlFlow::Continue(())
        };
        self.log.scan(after, collect).unwrap();
        events
    }

    /// `expected` is the kinds of all of the card's events, like `created claimed completed`.
    #[track_caller]
    pub fn assert_history(&self, card: CardId, expected: &str) {
        let events = self.events(0);
        let kinds: Vec<_> = events
            .iter()
            .filter(|event| event.card == Some(card))
            .map(|event| event.change.kind())
            .collect();
        assert_eq!(kinds.join(" "), expected, "card {card}");
    }
}
