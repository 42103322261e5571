use std::collections::BTreeMap;
use std::fmt;

use bincode::{Decode, Encode};
use serde::{Deserialize, Serialize};

use super::{Span, Time, join_path};

/// A card's number on its board, counting up from 1.
pub type CardId = u32;

pub const DEFAULT_QUEUE: &str = "default";
pub const DEFAULT_MAX_ATTEMPTS: u16 = 3;
pub const DEFAULT_BACKOFF: Span = Span::from_secs(5);
/// In a flow's card, this stands for its own id until it is added. It is no template, so a file may be called `{{run}}`.
pub const RUN_PLACEHOLDER: &str = "⟨run⟩";
pub const HUMAN_REVIEW: &str = "human";

/// A card, named by its id or by its key (`KEY`, or `PARENT/KEY` for a child).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum CardRef {
    /// By id.
    Id(CardId),
    /// By key.
    Key(String),
}

/// Where a card is in its life.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    Encode,
    Decode,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CardState {
    /// Not started, or returned.
    #[default]
    Pending,
    /// One attempt holds it.
    Running,
    /// Its children or its reviewer are at work.
    Waiting,
    /// It needs a person, or something that is missing.
    Blocked,
    /// It ended well.
    Done,
    /// It used up its attempts.
    Failed,
    /// Someone ended it.
    Cancelled,
}

/// When a card runs again after adding children.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Wake {
    /// It closes when they have ended.
    #[default]
    Never,
    /// Whenever one ends or blocks.
    Each,
    /// When all have ended.
    All,
}

/// How a done card ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Encode, Decode)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The work was done.
    #[default]
    Completed,
    /// There was nothing to do.
    Skipped,
}

/// Who does a card.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Encode, Decode,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "internal"), non_exhaustive)]
pub enum Executor {
    Queue(String),
    /// The engine: it runs a command, or verifies a parent whose children are done.
    Command,
    Agent(String),
    Notify(String),
    Flow,
}

stored_struct! {
    /// What a card asks for. `docs/cards.md` describes each field.
    pub struct CardSpec {
        1 title: String,
        2 body: Option<String>,
        3 body_file: Option<String>,
        4 run: Option<String>,
        5 agent: Option<String>,
        6 notify: Option<String>,
        7 flow: Option<String>,
        8 queue: Option<String>,
        9 key: Option<String>,
        10 after: Vec<CardRef>,
        11 always: bool,
        12 when: Option<String>,
        13 dir: Option<String>,
        14 isolation: Option<String>,
        15 inputs: Vec<String>,
        16 outputs: Vec<String>,
        17 check: Option<String>,
        18 derives_from: Vec<String>,
        19 review: Option<String>,
        20 escalate: Option<String>,
        21 wake: Option<Wake>,
        22 priority: i32,
        23 max_attempts: Option<u16>,
        24 backoff: Option<Span>,
        25 timeout: Option<Span>,
        26 silence: Option<Span>,
        27 at: Option<Time>,
        28 hold: bool,
        29 locks: Vec<String>,
        30 env: BTreeMap<String, String>,
        31 secrets: Vec<String>,
        32 labels: Vec<String>,
        33 needs: Vec<String>,
        34 budget: Option<f64>,
        35 shared_memory: Option<bool>,
        /// Set by the engine on the card that reviews its parent's result.
        36 reviews: bool,
        /// Of a flow's run: the cards that it adds. With `each`, the one template for them all.
        37 steps: Vec<CardSpec>,
        38 each: Option<String>,
        39 allow_empty: bool,
        40 skills: Vec<String>,
        /// Of a run that works through a plan: its file. `steps` then holds the one template for its tasks.
        41 tasks: Option<String>,
        /// What the clock showed when `at` was worked out, if that was given like `2h` or `08:00`.
        #[serde(skip)]
        42 at_counted_from: Option<Time>,
        /// Whether `at` was given as a time of day, which a correction of the clock must keep.
        #[serde(skip)]
        43 at_keeps_hour: bool,
    }
}

impl CardSpec {
    /// A card for the default queue. Set other fields on the result.
    pub fn titled(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            ..Self::default()
        }
    }
}

internal! {
    impl CardSpec {
        fn executor(&self) -> Executor {
            match self {
                Self { run: Some(_), .. } => Executor::Command,
                Self { agent: Some(agent), .. } => Executor::Agent(agent.clone()),
                Self { notify: Some(channel), .. } => Executor::Notify(channel.clone()),
                Self { steps, .. } if !steps.is_empty() => Executor::Flow,
                Self { queue, .. } => Executor::Queue(queue.as_deref().unwrap_or(DEFAULT_QUEUE).to_owned()),
            }
        }

        /// Whether a remote worker could do its work.
        fn can_travel(&self) -> bool {
            let paths = self.inputs.iter().chain(&self.outputs).chain(&self.body_file);
            let mut paths = paths.map(|path| join_path(self.dir.as_deref(), path)).chain(self.dir.as_deref().map(|dir| join_path(None, dir)));
            self.isolation.is_none() && !self.reviews && !paths.any(|path| path.starts_with('/') || path.starts_with(".."))
        }

        /// Whether closing it takes more than its worker's word.
        fn needs_verifying(&self) -> bool {
            !self.outputs.is_empty() || self.check.is_some()
        }

        /// This body, followed by the task of a plan that the card is for, if it is for one.
        fn with_its_task(&self, body: Option<String>) -> Option<String> {
            let Some((task, details)) = self.env.get("RELEVO_TASK").zip(self.env.get("RELEVO_TASK_DETAILS")) else { return body };
            Some(format!("{}\n\nThe task: {task}\n{details}", body.unwrap_or_default()).trim().to_owned())
        }

        fn wake_policy(&self) -> Wake {
            self.wake.unwrap_or(if self.agent.is_some() { Wake::Each } else { Wake::Never })
        }
    }
}

impl CardState {
    /// Every state, in the order of a board's columns.
    pub const ALL: [Self; 7] = [
        Self::Pending,
        Self::Running,
        Self::Waiting,
        Self::Blocked,
        Self::Done,
        Self::Failed,
        Self::Cancelled,
    ];

    /// Whether it is done, failed or cancelled.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Cancelled)
    }
}

impl From<CardId> for CardRef {
    fn from(id: CardId) -> Self {
        Self::Id(id)
    }
}

impl From<&str> for CardRef {
    fn from(text: &str) -> Self {
        match text.parse() {
            Ok(id) if text.bytes().all(|byte| byte.is_ascii_digit()) => Self::Id(id),
            _ => Self::Key(text.to_owned()),
        }
    }
}

impl fmt::Display for CardRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => id.fmt(f),
            Self::Key(key) => key.fmt(f),
        }
    }
}

impl fmt::Display for CardState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "queue:{name}"),
            Self::Command => f.write_str("command"),
            Self::Agent(name) => write!(f, "agent:{name}"),
            Self::Notify(name) => write!(f, "notify:{name}"),
            Self::Flow => f.write_str("flow"),
        }
    }
}
