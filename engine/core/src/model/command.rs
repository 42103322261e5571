//! What can be asked of the rules, and what they answer.
//!
//! Commands are never stored: the events that they lead to are. Some commands carry `seen`, the
//! card's latest event when the caller looked at it, and are not carried out if it has had another.

use bincode::{Decode, Encode};

use super::actor::Actor;
use super::card::{CardId, CardState, Executor};
use super::event::Change;
use super::evidence::FileRecord;
use super::intent::Intent;
use super::reason::Reason;
use super::seq::Seq;
use super::spec::CardSpec;
use super::time::Span;
use super::token::Attempt;
use super::worker::{Assignee, Taker};

/// A command, with who gives it.
#[derive(Clone, Debug)]
pub struct Request {
    pub actor: Actor,
    /// Repeating a request under the same id returns its first answer.
    pub id: Option<String>,
    pub command: Command,
}

impl Request {
    /// A request with no id, which is carried out each time that it is made.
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
    /// Adds all of the cards or none, as children if an attempt asks.
    Add {
        cards: ValidCards,
        parent: Option<Attempt>,
    },
    /// Claims up to `count` ready cards for an outside worker that has these tags.
    Claim {
        queue: String,
        tags: Vec<String>,
        count: usize,
        lease: Span,
    },
    /// Lists the next cards that the engine could start, so that it can prepare them before it
    /// takes them.
    Offer {
        executors: Vec<Executor>,
        taker: Taker,
        within: Option<CardId>,
        count: usize,
    },
    /// Claims an offered card, for this machine or for a remote worker.
    Take {
        card: CardId,
        seen: Seq,
        assignee: Option<Assignee>,
    },
    /// Blocks an offered card that lacks something which it needs.
    Block {
        card: CardId,
        seen: Seq,
        reason: Reason,
    },
    /// Lets a blocked card go on, because what it lacked is there now.
    Unblock { card: CardId, seen: Seq },
    /// Renews an attempt's lease.
    Heartbeat(Attempt),
    /// Records a milestone, or another fact about a running attempt that changes no state.
    Record(Attempt, Change),
    /// Records a change to the shared memory. The file has changed already, so this is recorded
    /// even if the attempt is over by now.
    Remember(Option<Attempt>, Change),
    /// Records how a process that is still running means to end.
    Report(Attempt, Intent),
    /// Ends an attempt.
    End(Attempt, Verdict),
    /// Completes an attempt with this summary if nothing has to be looked at first. Otherwise it
    /// answers `Nothing`.
    CompleteIfPlain(Attempt, Option<String>),
    /// Records that the last process of a cancelled attempt is gone.
    Stopped(Attempt),
    /// Does to a card what a person asked.
    Steer(CardId, Steer),
    /// Pauses or resumes one flow, or with none the whole board.
    Pause { flow: Option<String>, paused: bool },
    /// Records an event about the board's conditions, unless it would change nothing.
    Announce(Change),
    /// Records an event of a flow's triggers and adds the run that it starts, unless the event has
    /// been recorded before.
    Trigger(Change, Option<ValidCards>),
}

/// Cards that have passed `validate`. That is done on the caller's thread, because all callers
/// share the writer's.
#[derive(Clone, Debug)]
pub struct ValidCards(pub(crate) Vec<CardSpec>);

/// What a person can do to a card.
#[derive(Clone, Debug)]
pub enum Steer {
    Cancel,
    Retry,
    Hold,
    Release,
    /// Answers the card's question.
    Answer(String),
    Note(String),
    /// Replaces all of its fields.
    Edit {
        fields: Box<CardSpec>,
        seen: Seq,
    },
    /// Approves its result, given the submitted files as they are now.
    Approve(Vec<FileRecord>),
    /// Sends its result back, for this reason.
    Reject(String),
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The work is done. `verified` says that the card's outputs and check were examined.
    Done {
        summary: Option<String>,
        outputs: Vec<FileRecord>,
        verified: bool,
    },
    /// There was nothing to do, for this reason.
    Skipped(String),
    /// It has children to wait for.
    Waits {
        summary: Option<String>,
        outputs: Vec<String>,
    },
    /// The work failed, which spends an attempt.
    Failed(Reason),
    /// Its worker vanished. That spends an attempt, but there is no reason to delay the next.
    Lost(Reason),
    /// It was ended through no fault of the card, so no attempt is spent.
    Interrupted(Reason),
    /// It needs a person, or something that is missing.
    Blocked(Reason),
    /// It passed the card to another agent.
    HandedOff { agent: String, text: String },
    /// A reviewer has judged the result. `files` are the submitted files as they are now.
    Reviewed {
        approved: bool,
        text: String,
        files: Vec<FileRecord>,
    },
}

/// What a command returns. It is stored for a request with an id.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Answer {
    Nothing,
    Cards(Vec<CardId>),
    /// The attempts that began.
    Granted(Vec<Grant>),
    /// The state that the command left its card in.
    Now(CardState),
    /// The id of every card that was given, and how many of them are new.
    Added(Vec<CardId>, u32),
}

/// A claim, with the events that describe its card.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Grant {
    pub attempt: Attempt,
    /// The event that added the card.
    pub created: Seq,
    /// The event that last replaced its fields.
    pub edited: Option<Seq>,
}

impl Answer {
    /// The cards that it lists, if it is a kind that lists any.
    pub fn into_cards(self) -> Vec<CardId> {
        match self {
            Self::Cards(ids) | Self::Added(ids, _) => ids,
            _ => Vec::new(),
        }
    }

    /// The attempts that began, if any did.
    pub fn into_grants(self) -> Vec<Grant> {
        match self {
            Self::Granted(grants) => grants,
            _ => Vec::new(),
        }
    }
}
