use std::sync::LazyLock;

use bincode::{Decode, Encode};

use super::Delay;
use crate::model::{
    CardId, CardSpec, CardState, FileRecord, Intent, Likeness, Reason, Seq, Span, Wake,
};

#[derive(Clone, Copy)]
pub enum Flag {
    /// In its lane's ready set.
    Ready,
    Held,
    /// Added by an attempt that has not ended well yet.
    Staged,
    /// Cancelled while its processes ran, and they are not gone yet.
    Stopping,
    /// Closing it takes more than its worker's word.
    Verifies,
    /// Its children are done, and its next attempt only verifies.
    Closing,
    /// An attempt of it has ended well and left children.
    Delegated,
    Skipped,
    Outdated,
    /// Its parent has been told that it is blocked.
    BlockTold,
    /// One of its children has blocked since it last woke.
    ChildBlocked,
    /// It reviews its parent's result.
    Reviews,
    HasBranch,
    /// It makes a card for each match of a glob, which a retry matches again.
    FansOut,
    /// It has a timeout, which for an outside worker is checked when it reports.
    Timed,
    /// It is in its parent's `news`.
    IsNews,
}

/// What a card means to those that wait for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Standing {
    #[default]
    Open,
    Done,
    /// Failed, cancelled or stuck.
    Dead,
}

/// How the last attempt was ended by its worker, so that a repeated report gets the same answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Encode, Decode)]
pub enum Ending {
    #[default]
    None,
    Well,
    Skipped,
    Failed,
    Blocked,
}

/// Counts a card's dependencies, or its children, by standing.
#[derive(Clone, Copy, Default, Encode, Decode)]
pub struct Tally {
    pub open: u32,
    pub dead: u32,
}

impl Tally {
    /// Done cards are not counted, so `Done` also stands for "not there".
    pub fn shift(&mut self, from: Standing, to: Standing) {
        self.open = self.open + u32::from(to == Standing::Open) - u32::from(from == Standing::Open);
        self.dead = self.dead + u32::from(to == Standing::Dead) - u32::from(from == Standing::Dead);
    }
}

/// What the rules need of every card.
#[derive(Default, Encode, Decode)]
pub struct Record {
    pub created: Seq,
    pub last: Seq,
    /// 0 for none.
    pub parent: CardId,
    pub lane: u32,
    pub priority: i32,
    /// The gist of its title, which the cards of one job share.
    pub job: u32,
    pub attempts: u32,
    pub failures: u16,
    pub max_attempts: u16,
    pub flags: u16,
    pub state: CardState,
    pub standing: Standing,
    pub ending: Ending,
    pub links: Option<Box<Links>>,
    pub extra: Option<Box<Extra>>,
}

/// What a card has if it comes after others, or others after it.
#[derive(Default, Encode, Decode)]
pub struct Links {
    pub after: Vec<CardId>,
    pub dependencies: Tally,
    /// The last event that changed the standing of one that it comes after.
    pub shifted: Seq,
    pub always: bool,
    pub dependents: Vec<CardId>,
}

/// What only some cards have.
#[derive(Default, Encode, Decode)]
pub struct Extra {
    pub edited: Option<Seq>,
    /// An edit that waits for the running attempt to end.
    pub next_fields: Option<Box<CardSpec>>,
    /// Of a child, whose key may have to be freed.
    pub key: Option<String>,
    /// What it said before it began to wait.
    pub summary: Option<String>,
    pub children: Vec<CardId>,
    pub child_tally: Tally,
    pub staged: Vec<CardId>,
    /// Children that have ended or blocked since it last woke.
    pub news: Vec<CardId>,
    pub wake: Option<Wake>,
    pub wakes: u32,
    pub interruptions: u8,
    pub delay: Option<Delay>,
    /// The cause that it is listed under, if it has failed or is blocked.
    pub likeness: Option<Likeness>,
    /// The flow that it runs as a step of another.
    pub subflow: Option<String>,
    pub backoff: Option<Span>,
    pub locks: Vec<String>,
    pub holding: Vec<String>,
    pub review: Option<String>,
    pub submitted: Option<Box<(Option<String>, Vec<FileRecord>)>>,
    /// The child that is reviewing what it submitted.
    pub reviewer: Option<CardId>,
    pub handoffs: u8,
    pub escalate: Option<String>,
    /// Its own lane, while it is in another for closing or escalation.
    pub home_lane: Option<u32>,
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

    pub fn links_mut(&mut self) -> &mut Links {
        self.links.get_or_insert_default()
    }

    pub fn extra(&self) -> &Extra {
        self.extra.as_deref().unwrap_or_else(|| &NO_EXTRA)
    }

    pub fn extra_mut(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    pub fn parent(&self) -> Option<CardId> {
        (self.parent != 0).then_some(self.parent)
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.flags & (1 << flag as u16) != 0
    }

    pub fn set(&mut self, flag: Flag, on: bool) {
        self.flags = self.flags & !(1 << flag as u16) | u16::from(on) << flag as u16;
    }

    pub fn is_stuck(&self) -> bool {
        self.state == CardState::Pending
            && self.links().dependencies.dead > 0
            && !self.links().always
    }

    pub fn has_processes(&self) -> bool {
        self.state == CardState::Running || self.has(Flag::Stopping)
    }

    pub fn wake(&self) -> Wake {
        self.extra().wake.unwrap_or_default()
    }

    /// Whether an attempt that ends well leaves it waiting rather than closing it.
    pub fn has_children_to_wait_for(&self) -> bool {
        let extra = self.extra();
        !extra.staged.is_empty() || extra.child_tally.open > 0 || !extra.news.is_empty()
    }
}
