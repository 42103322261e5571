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
use super::json::Json;
use super::reason::Reason;
use super::seq::Seq;
use super::spec::CardSpec;
use super::time::{Span, Time};
use super::token::Attempt;
use super::valid_cards::ValidCards;
use super::worker::{Assignee, Taker};

/// A command, with who gives it.
#[derive(Clone, Debug)]
pub struct Request {
    /// Whom its events are attributed to.
    pub actor: Actor,
    /// Repeating a request under the same id returns its first answer.
    pub id: Option<String>,
    /// What is asked.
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
        /// The cards to add.
        cards: ValidCards,
        /// The attempt that adds them.
        parent: Option<Attempt>,
    },
    /// Claims up to `count` ready cards for an outside worker that has these tags.
    Claim {
        /// The queue to take from.
        queue: String,
        /// The tags that the worker has.
        tags: Vec<String>,
        /// The flows whose cards it may have, or none for any card.
        flows: Vec<String>,
        /// The most cards that it wants.
        count: usize,
        /// How long each attempt lasts without a heartbeat.
        lease: Span,
    },
    /// Lists the next cards that the engine could start, so that it can prepare them before it
    /// takes them.
    Offer {
        /// Only cards for these executors are listed.
        executors: Vec<Executor>,
        /// The terms on which they would be taken.
        taker: Taker,
        /// If set, only this card and those under it are listed.
        within: Option<CardId>,
        /// The most cards to list.
        count: usize,
    },
    /// Claims an offered card, for this machine or for a remote worker.
    Take {
        /// The card that was offered.
        card: CardId,
        /// Its latest event when it was offered.
        seen: Seq,
        /// The remote worker, or `None` for this machine.
        assignee: Option<Assignee>,
    },
    /// Blocks an offered card that lacks something which it needs.
    Block {
        /// The card that was offered.
        card: CardId,
        /// Its latest event when it was offered.
        seen: Seq,
        /// What it lacks.
        reason: Reason,
    },
    /// Lets a blocked card go on, because what it lacked is there now.
    Unblock {
        /// The blocked card.
        card: CardId,
        /// Its latest event when the caller looked.
        seen: Seq,
    },
    /// Renews an attempt's lease.
    Heartbeat(Attempt),
    /// Records a milestone, or another fact about a running attempt that changes no state.
    Record(Attempt, Change),
    /// Records a change to the shared memory or to other files. They have changed already, so this
    /// is recorded even if the attempt is over by now.
    Remember(Option<Attempt>, Change),
    /// Records how a process that is still running means to end.
    Report(Attempt, Intent),
    /// Ends an attempt.
    End(Attempt, Verdict),
    /// Completes an attempt with this summary if nothing has to be looked at first. Otherwise it
    /// answers `Nothing`.
    CompleteIfPlain(Attempt, Option<String>),
    /// Ends an outside worker's attempt at no cost to its card.
    HandBack {
        /// The attempt.
        attempt: Attempt,
        /// What its worker says.
        text: String,
        /// The card does not start again before this.
        until: Option<Time>,
    },
    /// Records that a card's deadline has passed, if it has.
    Overdue {
        /// The card.
        card: CardId,
        /// Whether it fails for that, and all under it is cancelled.
        fails: bool,
    },
    /// Records that the last process of a cancelled attempt is gone.
    Stopped(Attempt),
    /// Does to a card what a person asked.
    Steer(CardId, Steer),
    /// The same, but only while this is the card's latest attempt, which is what the person saw.
    Reply(Attempt, Steer),
    /// Pauses or resumes one flow, or with none the whole board.
    Pause {
        /// The flow's name.
        flow: Option<String>,
        /// True to pause, and false to resume.
        paused: bool,
    },
    /// Records an event about the board's conditions, unless it would change nothing.
    Announce(Change),
    /// Records an event of a flow's triggers and adds the run that it starts, unless the event has
    /// been recorded before.
    Trigger(Change, Option<ValidCards>),
    /// Records an undo. These cards, and all that were built on them, become outdated.
    Undo(Change, Vec<Dependence>),
}

/// Says why a card's result no longer stands.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Dependence {
    /// The card whose result it is.
    pub card: CardId,
    /// The card whose work was taken back, which may be the same.
    pub on: CardId,
}

/// What a person can do to a card.
#[derive(Clone, Debug)]
pub enum Steer {
    /// Ends it and everything under it.
    Cancel,
    /// Reopens it after it has ended.
    Retry,
    /// Lets no new attempt of it or its descendants start.
    Hold,
    /// Ends a hold.
    Release,
    /// Answers the card's question.
    Answer(String),
    /// Leaves a note on it.
    Note(String),
    /// Gives it a signal of this name, with this data.
    Signal(String, Option<Json>),
    /// Replaces all of its fields.
    Edit {
        /// The new fields.
        fields: Box<CardSpec>,
        /// Its latest event when the caller read the old ones.
        seen: Seq,
    },
    /// Approves its result, given the submitted files as they are now.
    Approve(Vec<FileRecord>),
    /// The same, and whatever differs in those files is the person's own correction.
    ApproveCorrected(Vec<FileRecord>),
    /// Sends its result back, for this reason.
    Reject(String),
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// The work is done.
    Done {
        /// What the worker says that it did.
        summary: Option<String>,
        /// The files that it made.
        outputs: Vec<FileRecord>,
        /// Whether the card's outputs and check were examined.
        verified: bool,
    },
    /// There was nothing to do, for this reason.
    Skipped(String),
    /// It has children to wait for.
    Waits {
        /// What it says that it has done so far.
        summary: Option<String>,
        /// The outputs that it added, which are verified when the card closes.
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
    HandedOff {
        /// The agent that takes over.
        agent: String,
        /// What that agent is told.
        text: String,
    },
    /// A card of the merge queue has done its job, and says this of it.
    Merged(String),
    /// It found that the work cannot go on the branch as it is.
    SentBack(Reason),
    /// A reviewer has judged the result.
    Reviewed {
        /// Whether the result is accepted.
        approved: bool,
        /// What the reviewer says.
        text: String,
        /// The submitted files as they are now.
        files: Vec<FileRecord>,
    },
}

/// What a command returns. It is stored for a request with an id.
#[derive(Clone, Debug, PartialEq, Encode, Decode)]
pub enum Answer {
    /// The command has nothing to tell.
    Nothing,
    /// The cards that the command is about.
    Cards(Vec<CardId>),
    /// The attempts that began.
    Granted(Vec<Grant>),
    /// The state that the command left its card in.
    Now(CardState),
    /// The id of every card that was given, and how many of them are new.
    Added(Vec<CardId>, u32),
    /// How `Added` is stored: with the first and the last of each run of consecutive ids. The ids
    /// of a large import would otherwise make one huge frame, which every opening has to read.
    AddedInRuns(Vec<(CardId, CardId)>, u32),
}

/// A claim, with the events that describe its card.
#[derive(Clone, Copy, Debug, PartialEq, Encode, Decode)]
pub struct Grant {
    /// The attempt that began.
    pub attempt: Attempt,
    /// The event that added the card.
    pub created: Seq,
    /// The event that last replaced its fields.
    pub edited: Option<Seq>,
}

impl Answer {
    /// The form in which it is stored.
    pub(crate) fn packed(&self) -> Self {
        let Self::Added(ids, new) = self else {
            return self.clone();
        };
        let runs = ids.chunk_by(|id, next| id.checked_add(1) == Some(*next));
        Self::AddedInRuns(runs.map(|run| (run[0], run[run.len() - 1])).collect(), *new)
    }

    /// The answer that this stored one stands for.
    pub(crate) fn unpacked(self) -> Self {
        let Self::AddedInRuns(runs, new) = self else {
            return self;
        };
        Self::Added(
            runs.into_iter()
                .flat_map(|(first, last)| first..=last)
                .collect(),
            new,
        )
    }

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
