//! What the rules need to know of one card.
//!
//! A board can hold millions of cards, so a [`Record`] is small. What only some cards have is in
//! two boxes, [`Links`] and [`Extra`]. Reading an absent box gives the defaults, and only writing
//! allocates it, so code that may meet a plain card checks before it writes.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use bincode::{Decode, Encode};

use super::timers::Delay;
use crate::model::{
    CardId, CardSpec, CardState, FileRecord, Intent, Likeness, Reason, Seq, Span, Time, Wake,
};

/// One bit of [`Record::flags`]. All sixteen are in use.
#[derive(Clone, Copy)]
pub enum Flag {
    /// It is in its lane's ready set.
    Ready,
    /// Someone has put it on hold, and with it every card under it.
    Held,
    /// It was added by an attempt that has not ended well yet.
    Staged,
    /// It was cancelled while its processes ran, and they are not gone yet.
    Stopping,
    /// Closing it takes more than its worker's word.
    Verifies,
    /// Its children are done, and its next attempt only verifies.
    Closing,
    /// An attempt of it has ended well and left children.
    Delegated,
    /// It is done because there was nothing to do.
    Skipped,
    /// It is done, but a card that it was built on has been retried since.
    Outdated,
    /// Its parent has been told that it is blocked.
    BlockTold,
    /// One of its children has blocked since it last woke.
    ChildBlocked,
    /// It reviews its parent's result.
    Reviews,
    /// An attempt of it has left a git branch.
    HasBranch,
    /// It makes a card for each match of a glob, which a retry matches again.
    FansOut,
    /// It has a timeout, which for an outside worker is checked when the worker reports.
    Timed,
    /// It is in its parent's `news`.
    IsNews,
}

impl Flag {
    #[inline]
    fn bit(self) -> u16 {
        1 << self as u16
    }
}

/// What a card means to those that wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Standing {
    /// It may still be done.
    #[default]
    Open,
    Done,
    /// It is failed, cancelled or stuck.
    Dead,
}

/// How its worker ended the last attempt, so that a repeated report gets the same answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Ending {
    /// The attempt is running, or it was not its worker that ended it.
    #[default]
    None,
    Well,
    Skipped,
    Failed,
    Blocked,
}

/// Counts a card's dependencies, or its children, by standing. Done cards are not counted.
#[derive(Clone, Copy, Default, Encode, Decode)]
pub struct Tally {
    pub open: u32,
    pub dead: u32,
}

impl Tally {
    pub fn add(&mut self, standing: Standing) {
        match standing {
            Standing::Open => self.open += 1,
            Standing::Dead => self.dead += 1,
            Standing::Done => {}
        }
    }

    pub fn remove(&mut self, standing: Standing) {
        match standing {
            Standing::Open => self.open -= 1,
            Standing::Dead => self.dead -= 1,
            Standing::Done => {}
        }
    }

    /// Counts a card under its new standing in place of its old one.
    pub fn shift(&mut self, from: Standing, to: Standing) {
        self.add(to);
        self.remove(from);
    }
}

/// What the rules need of every card.
#[derive(Default, Encode, Decode)]
pub struct Record {
    /// The event that added it, which holds its fields.
    pub created: Seq,
    /// Its latest event.
    pub last: Seq,
    /// It is 0 for a card without a parent, which takes less room than an `Option`.
    pub parent: CardId,
    /// The number of the lane of whoever takes its next attempt.
    pub lane: u32,
    pub priority: i32,
    /// The gist of its title without the name of a watched file, which the cards of one job share.
    pub job: u32,
    /// How many attempts have started, which is also the number of the latest.
    pub attempts: u32,
    /// How many attempts count against `max_attempts`. A retry by hand resets it.
    pub failures: u16,
    pub max_attempts: u16,
    /// A bit for each [`Flag`].
    pub flags: u16,
    pub state: CardState,
    /// The standing under which its parent and its dependents count it.
    pub standing: Standing,
    pub ending: Ending,
    pub links: Option<Box<Links>>,
    pub extra: Option<Box<Extra>>,
}

/// What a card has if it comes after others, or others come after it.
#[derive(Default, Encode, Decode)]
pub struct Links {
    /// The cards that it comes after, in order of id.
    pub after: Vec<CardId>,
    /// How those cards stand.
    pub dependencies: Tally,
    /// The last event that changed the standing of one of them.
    pub shifted: Seq,
    /// It starts once they have ended, even if they did not end well.
    pub always: bool,
    /// The cards that come after it.
    pub dependents: Vec<CardId>,
}

/// A result that awaits its review.
#[derive(Clone, Default, Encode, Decode)]
pub struct Submission {
    pub commit: Option<String>,
    pub summary: Option<String>,
    pub outputs: Vec<FileRecord>,
}

/// The children of a card with `parallel` that have work to do.
#[derive(Default, Encode, Decode)]
pub struct Line {
    /// How many may be worked at once.
    pub places: u16,
    pub placed: BTreeSet<CardId>,
    pub waiting: BTreeSet<CardId>,
}

/// What only some cards have.
#[derive(Default, Encode, Decode)]
pub struct Extra {
    /// The last event that edited it, which holds its present fields.
    pub edited: Option<Seq>,
    /// An edit that waits for the running attempt to end.
    pub next_fields: Option<Box<CardSpec>>,
    /// A child's key, which has to be freed if the child is disowned.
    pub key: Option<String>,
    /// What it said before it began to wait for its children.
    pub summary: Option<String>,
    pub children: Vec<CardId>,
    pub child_tally: Tally,
    /// The children that its running attempt has added.
    pub staged: Vec<CardId>,
    /// The children that have ended or blocked since it last woke.
    pub news: Vec<CardId>,
    /// When its children wake it. `None` means never.
    pub wake: Option<Wake>,
    /// How many times it has been woken.
    pub wakes: u32,
    /// How many attempts in a row were interrupted.
    pub interruptions: u8,
    pub delay: Option<Delay>,
    pub deadline: Option<Time>,
    /// Whether it goes on once that has passed.
    pub may_be_late: bool,
    /// The signal that it waits for.
    pub awaits: Option<String>,
    /// The signals that have come for it and the cards under it.
    pub signals: BTreeSet<String>,
    /// The cause that it is listed under, if it has failed or is blocked.
    pub likeness: Option<Likeness>,
    /// The flow that it runs as a step of another.
    pub subflow: Option<String>,
    /// The wait after its first failure, if that is not the default.
    pub backoff: Option<Span>,
    /// The locks that it needs.
    pub locks: Vec<String>,
    /// The locks that it holds, which differ after an edit.
    pub holding: Vec<String>,
    /// Who must approve its result.
    pub review: Option<String>,
    /// The branch that its result is merged into.
    pub merge: Option<String>,
    /// Whether it is the card that does such a merge.
    pub is_in_merge_queue: bool,
    /// Set if only some of its children may be worked at once.
    pub line: Option<Box<Line>>,
    pub submitted: Option<Box<Submission>>,
    /// What it submitted when it was last rejected, until it is done.
    pub rejected: Option<Box<Submission>>,
    /// The commit at the tip of its own branch.
    pub commit: Option<String>,
    /// Whether it has had an answer, a rejection or a note.
    pub has_decisions: bool,
    /// Whether an attempt of it has handed in a result.
    pub has_result: bool,
    /// The child that is reviewing or merging what it submitted.
    pub reviewer: Option<CardId>,
    /// How many times it has been handed from one agent to another.
    pub handoffs: u8,
    /// The agent that takes its last attempt.
    pub escalate: Option<String>,
    /// Its own lane, while it is in another for closing or escalation.
    pub home_lane: Option<u32>,
    /// How the running attempt has said that it wants to end.
    pub intent: Option<Box<Intent>>,
    /// Why it is blocked, failed, cancelled or backing off.
    pub reason: Option<Box<Reason>>,
}

static NO_EXTRA: LazyLock<Extra> = LazyLock::new(Extra::default);
static NO_LINKS: Links = Links {
    after: Vec::new(),
    dependencies: Tally { open: 0, dead: 0 },
    shifted: 0,
    always: false,
    dependents: Vec::new(),
};

impl Record {
    pub fn links(&self) -> &Links {
        self.links.as_deref().unwrap_or(&NO_LINKS)
    }

    /// Allocates the box if the card has none.
    pub fn links_mut(&mut self) -> &mut Links {
        self.links.get_or_insert_default()
    }

    pub fn extra(&self) -> &Extra {
        self.extra.as_deref().unwrap_or_else(|| &NO_EXTRA)
    }

    /// Allocates the box if the card has none.
    pub fn extra_mut(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    pub fn parent(&self) -> Option<CardId> {
        (self.parent != 0).then_some(self.parent)
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags & flag.bit() != 0
    }

    pub fn set(&mut self, flag: Flag, is_on: bool) {
        if is_on {
            self.flags |= flag.bit();
        } else {
            self.flags &= !flag.bit();
        }
    }

    /// Whether it is pending behind a dependency that will never be done.
    pub fn is_stuck(&self) -> bool {
        self.state == CardState::Pending
            && self.links().dependencies.dead > 0
            && !self.links().always
    }

    /// The standing that follows from its state. A refresh copies this to `standing`.
    #[inline]
    pub fn present_standing(&self) -> Standing {
        match self.state {
            CardState::Done => Standing::Done,
            CardState::Failed | CardState::Cancelled => Standing::Dead,
            _ if self.is_stuck() => Standing::Dead,
            _ => Standing::Open,
        }
    }

    /// Whether anything of its latest attempt may still be running.
    pub fn has_processes(&self) -> bool {
        self.state == CardState::Running || self.has(Flag::Stopping)
    }

    /// Whether one more failure would use up its attempts.
    pub fn is_on_last_attempt(&self) -> bool {
        self.failures.saturating_add(1) >= self.max_attempts
    }

    /// When its children wake it.
    pub fn wake(&self) -> Wake {
        self.extra().wake.unwrap_or_default()
    }

    /// Why it is blocked, failed, cancelled or backing off.
    pub fn reason(&self) -> Option<&Reason> {
        self.extra().reason.as_deref()
    }

    /// Whether an attempt that ends well leaves it waiting rather than closing it.
    pub fn has_children_to_wait_for(&self) -> bool {
        let extra = self.extra();
        !extra.staged.is_empty() || extra.child_tally.open > 0 || !extra.news.is_empty()
    }
}
