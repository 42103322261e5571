use bincode::{Decode, Encode};

use super::*;

/// A command, with who gives it.
#[derive(Clone, Debug)]
pub struct Request {
    pub actor: Actor,
    /// Repeating a request under the same id returns its first answer.
    pub id: Option<String>,
    pub command: Command,
}

impl Request {
    pub fn new(actor: &Actor, command: Command) -> Self {
        Self {
            actor: actor.clone(),
            id: None,
            command,
        }
    }
}

/// Everything that can be asked of the rules. An [`Attempt`] here has had its token checked.
#[derive(Clone, Debug)]
pub enum Command {
    /// All or nothing.
    Add {
        cards: ValidCards,
        parent: Option<Attempt>,
    },
    Claim {
        queue: String,
        tags: Vec<String>,
        count: usize,
        lease: Span,
    },
    /// The next cards that the engine could start, so that it can prepare them before it takes them.
    Offer {
        executors: Vec<Executor>,
        taker: Taker,
        within: Option<CardId>,
        count: usize,
    },
    /// Claims an offered card for a keeper, unless it has changed since event `seen`.
    Take {
        card: CardId,
        seen: Seq,
        assignee: Option<Assignee>,
    },
    /// An offered card failed its preflight.
    Block {
        card: CardId,
        seen: Seq,
        reason: Reason,
    },
    Unblock {
        card: CardId,
        seen: Seq,
    },
    Heartbeat(Attempt),
    /// A milestone, or another fact about a running attempt that changes no state.
    Record(Attempt, Change),
    /// A change to the shared memory. The file has changed, so it is recorded even if the attempt is over by now.
    Remember(Option<Attempt>, Change),
    Report(Attempt, Intent),
    End(Attempt, Verdict),
    /// Completes an attempt with this summary if nothing has to be looked at first. Otherwise it answers `Nothing`.
    CompleteIfPlain(Attempt, Option<String>),
    Stopped(Attempt),
    Steer(CardId, Steer),
    Pause {
        flow: Option<String>,
        paused: bool,
    },
    /// An event about the board's conditions; dropped if it would change nothing.
    Announce(Change),
    /// An event of a flow's triggers, with the run that it starts; dropped if it has been recorded before.
    Trigger(Change, Option<ValidCards>),
}

/// Cards that have passed `validate`, which is done on the caller's thread: the writer's time is everyone's.
#[derive(Clone, Debug)]
pub struct ValidCards(pub(crate) Vec<CardSpec>);

/// What a person can do to a card.
#[derive(Clone, Debug)]
pub enum Steer {
    Cancel,
    Retry,
    Hold,
    Release,
    Answer(String),
    Note(String),
    Edit {
        fields: Box<CardSpec>,
        seen: Seq,
    },
    /// With the submitted files as they are now.
    Approve(Vec<FileRecord>),
    Reject(String),
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// `verified` says that the card's outputs and check were examined.
    Done {
        summary: Option<String>,
        outputs: Vec<FileRecord>,
        verified: bool,
    },
    Skipped(String),
    /// It has children to wait for.
    Waits {
        summary: Option<String>,
        outputs: Vec<String>,
    },
    Failed(Reason),
    /// Its worker vanished. That spends an attempt, but there is no reason to delay the next.
    Lost(Reason),
    /// Not the card's fault: no attempt is spent.
    Interrupted(Reason),
    Blocked(Reason),
    HandedOff {
        agent: String,
        text: String,
    },
    /// A reviewer's, with the submitted files as they are now.
    Reviewed {
        approved: bool,
        text: String,
        files: Vec<FileRecord>,
    },
}

#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Answer {
    Nothing,
    Cards(Vec<CardId>),
    Granted(Vec<Grant>),
    /// The state that the command left its card in.
    Now(CardState),
    /// Of every card that was given, and how many of them are new.
    Added(Vec<CardId>, u32),
}

/// A claim, with the events that describe its card.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Grant {
    pub attempt: Attempt,
    pub created: Seq,
    pub edited: Option<Seq>,
}

impl Answer {
    pub fn into_cards(self) -> Vec<CardId> {
        if let Self::Cards(ids) | Self::Added(ids, _) = self {
            ids
        } else {
            Vec::new()
        }
    }

    pub fn into_grants(self) -> Vec<Grant> {
        if let Self::Granted(grants) = self {
            grants
        } else {
            Vec::new()
        }
    }
}
