//! Plain data: cards, events, commands, and what is planned for an attempt and seen of it.
//!
//! Nothing here decides anything or touches a disk. A type that is declared with `stored_struct!`
//! or `stored_enum!` gives each part a number, its tag in the store, which must never be changed or
//! reused. An enum that derives `Encode` is stored by position, so it grows only at its end.

mod actor;
mod agent;
mod card;
mod cause;
mod command;
mod condition;
mod confinement;
mod event;
mod evidence;
mod field;
mod file_change;
mod intent;
mod json;
mod omission;
mod paths;
mod plan;
mod reason;
mod seq;
mod spec;
mod text_form;
mod throttle;
mod time;
mod token;
mod usage;
mod valid_cards;
mod worker;
mod worktree;

pub use actor::Actor;
pub use agent::{AgentPlan, Brief, ClientEnding, ClientReport, Outage, Resumption, outage_key};
pub use card::{CardId, CardRef, CardState, Executor, Outcome, Wake};
pub use cause::{Cause, Likeness, cause_group, gist};
pub use command::{Answer, Command, Dependence, Grant, Request, Steer, Verdict};
pub use condition::{Condition, Severity};
pub use confinement::{Allowance, Confinement};
pub use event::{Change, Creation, Event, Header};
pub use evidence::{Evidence, Exit, FileRecord, Found, Step, StepEnd};
pub use field::{Field, FieldKind};
pub use file_change::{
    ChangeId, ChangeList, Fate, FileChange, FileKind, FileState, NotKept, Proof,
};
pub use intent::Intent;
pub use json::Json;
pub(crate) use omission::Unsaid;
pub use paths::{
    composed, covers, feeds, fixed_part, glob_matcher, is_glob, is_own_glob, join_path,
    with_item_escaped,
};
pub use plan::{Credentials, Plan, Said};
pub use reason::{Code, Reason};
pub use seq::Seq;
pub use spec::{
    CardSpec, DEFAULT_BACKOFF, DEFAULT_MAX_ATTEMPTS, DEFAULT_QUEUE, FIELDS, HUMAN_REVIEW,
    RUN_PLACEHOLDER, WATCH_LOCK,
};
pub use throttle::{Throttle, Throttled};
pub use time::{Span, Time};
pub use token::{Attempt, Secret, Token};
pub use usage::{Price, Usage};
pub use valid_cards::ValidCards;
pub use worker::{Assignee, SERVER_TAG, Taker, Worker};
pub use worktree::{Landing, Origin, Purpose, Worktree};
