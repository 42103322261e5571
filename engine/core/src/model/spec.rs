//! What a card asks for. This is the one place where a card's fields are declared.
//!
//! `docs/contributing.md` says how to add one.

// The comment of a field is also its help, in which `[default: 3]` is no link.
#![allow(rustdoc::broken_intra_doc_links)]

use std::collections::BTreeMap;

use super::card::{CardId, CardRef, Executor, Wake};
use super::field::FieldKind::{
    Cards, Choice, Dollars, Duration, List, Moment, Schema, Switch, Text, Variables, Whole,
};
use super::field::{Field, card_spec, option};
use super::json::Json;
use super::paths::join_path;
use super::time::{Span, Time};

/// The queue of a card that names no executor.
pub const DEFAULT_QUEUE: &str = "default";
/// How many attempts a card gets if it does not say.
pub const DEFAULT_MAX_ATTEMPTS: u16 = 3;
/// The delay before the first retry of a card that names none.
pub const DEFAULT_BACKOFF: Span = Span::from_secs(5);
/// In a flow's card, this stands for its own id until it is added. It is not written as a
/// template, so that a file may be called `{{run}}`.
pub const RUN_PLACEHOLDER: &str = "⟨run⟩";
/// How the name of the lock begins by which the runs of a watch take turns. A run gives that lock up
/// as soon as any card of it blocks or fails.
pub const WATCH_LOCK: &str = "watch:";

/// The value of `review` that asks for a person rather than an agent.
pub const HUMAN_REVIEW: &str = "human";

card_spec! {
    /// What a card asks for. `docs/cards.md` describes each field.
    pub struct CardSpec {
        /// What to do, in a line
        1 title: String => option("title", "TEXT", Text),
        /// What to do, in full
        2 body: Option<String> => option("body", "TEXT", Text),
        /// A file with the body, read when the attempt starts
        3 body_file: Option<String> => option("body-file", "PATH", Text),
        /// A command for `sh -c`
        4 run: Option<String> => option("run", "COMMAND", Text),
        /// The agent that does it
        5 agent: Option<String> => option("agent", "NAME", Text),
        /// A channel to which the engine sends the body
        6 notify: Option<String> => option("notify", "CHANNEL", Text),
        /// The flow that does it
        7 flow: Option<String> => option("flow", "NAME", Text),
        /// The queue from which an outside worker claims it [default: default]
        8 queue: Option<String> => option("queue", "NAME", Text),
        /// Your name for it; adding it again returns the existing card
        9 key: Option<String> => option("key", "KEY", Text),
        /// A card that must be done first
        10 after: Vec<CardRef> => option("after", "ID", Cards),
        /// Run once those have ended or are stuck, however they ended
        11 always: bool => option("always", "BOOL", Switch),
        /// Run first: exit 1 with nothing on stderr skips the card; any other failure fails it
        12 when: Option<String> => option("when", "COMMAND", Text),
        /// The folder it works in, and that its paths start from [default: the workspace]
        13 dir: Option<String> => option("dir", "PATH", Text).inherited(),
        /// Give it its own git worktree and branch
        14 isolation: Option<String> => option("isolation", "worktree", Choice(&["worktree"])),
        /// A file, folder or glob that it reads
        15 inputs: Vec<String> => option("input", "PATH", List),
        /// A file, folder or glob that it must write
        16 outputs: Vec<String> => option("output", "PATH", List),
        /// Must exit 0 before the card closes
        17 check: Option<String> => option("check", "COMMAND", Text),
        /// A file of this run that its outputs must trace back to
        18 derives_from: Vec<String> => option("derives-from", "PATH", List),
        /// Who must approve the result: an agent, or `human`
        19 review: Option<String> => option("review", "WHO", Text),
        /// The agent that gets the last attempt
        20 escalate: Option<String> => option("escalate", "AGENT", Text),
        /// When it runs again after adding children: each, all or never
        21 wake: Option<Wake> => option("wake", "WHEN", Choice(&["each", "all", "never"])),
        /// Higher goes first [default: 0]
        22 priority: i32 =>
            option("priority", "N", Whole(i32::MIN as i64, i32::MAX as i64)).inherited(),
        /// Failures and rescues before it fails for good [default: 3]
        23 max_attempts: Option<u16> =>
            option("max-attempts", "N", Whole(1, u16::MAX as i64)).inherited(),
        /// Delay before the first retry; doubles, up to 10m [default: 5s]
        24 backoff: Option<Span> => option("backoff", "DURATION", Duration).inherited(),
        /// Limit for one attempt, in awake time [default: 6h; agents 1h]
        25 timeout: Option<Span> => option("timeout", "DURATION", Duration).inherited(),
        /// Longest time with no output, milestone or heartbeat
        26 silence: Option<Span> => option("silence", "DURATION", Duration).inherited(),
        /// Not before this time
        27 at: Option<Time> => option("at", "TIME", Moment),
        /// Not before `release`
        28 hold: bool => option("hold", "BOOL", Switch),
        /// A name that only one card holds at a time
        29 locks: Vec<String> => option("lock", "NAME", List),
        /// An extra variable
        30 env: BTreeMap<String, String> => option("env", "NAME=VALUE", Variables),
        /// A secret from the settings that it gets as a variable
        31 secrets: Vec<String> => option("secret", "NAME", List).inherited(),
        /// A tag
        32 labels: Vec<String> => option("label", "TAG", List).inherited(),
        /// A tag that a worker must have
        33 needs: Vec<String> => option("need", "TAG", List),
        /// An agent card's limit in dollars
        34 budget: Option<f64> => option("budget", "USD", Dollars).inherited(),
        /// Whether it gets .memory/, and may write to it [default: true]
        35 shared_memory: Option<bool> => option("shared-memory", "BOOL", Switch).inherited(),
        /// Set by the engine on the card that reviews or merges its parent's result.
        36 reviews: bool,
        /// The cards that a flow's run adds. With `each`, the one template for them all.
        37 steps: Vec<CardSpec>,
        /// In a flow, a glob or a JSON list. A card is added for each match or element.
        38 each: Option<String>,
        /// Whether an `each` with no match skips the card, rather than failing it.
        39 allow_empty: bool,
        /// A skill that its agent gets in full
        40 skills: Vec<String> => option("skill", "NAME", List),
        /// The file of the plan that a run works through. `steps` then holds the one template for
        /// its tasks.
        41 tasks: Option<String>,
        /// What the clock showed when `at` was worked out, if that was given like `2h` or `08:00`.
        #[serde(skip)]
        42 at_counted_from: Option<Time>,
        /// Whether `at` was given as a time of day, which a correction of the clock must keep.
        #[serde(skip)]
        43 at_keeps_hour: bool,
        /// A path that it may write when confined, besides its folder and outputs
        44 writes: Vec<String> => option("writes", "PATH", List).inherited(),
        /// A path that it may read but not write when confined; `!PATH` hides one
        45 reads: Vec<String> => option("reads", "PATH", List).inherited(),
        /// Whether the system holds it to its folder [default: true for agents, false for commands]
        46 confine: Option<bool> => option("confine", "BOOL", Switch).inherited(),
        /// Whether every change to its folder is recorded, and can be undone [default: true for agents, false for commands]
        47 record: Option<bool> => option("record", "BOOL", Switch).inherited(),
        /// The branch or commit that its worktree starts from [default: its `merge` branch, or HEAD]
        48 base: Option<String> => option("base", "REV", Text).inherited(),
        /// The branch that its work is merged into, once `check` passes on the merged result
        49 merge: Option<String> => option("merge", "BRANCH", Text),
        /// How many of the cards that a run adds for its tasks or items are worked at once.
        50 parallel: Option<u16>,
        /// Set by the engine on a card of the merge queue: the card whose work it merges.
        51 merges: Option<CardId>,
        /// Whether that card of the queue takes the work off the branch again.
        52 reverts: bool,
        /// A JSON Schema for the value that it must hand in
        53 result: Option<Json> => option("result", "SCHEMA", Schema),
        /// Take the outputs of an earlier attempt that was given the very same, instead of working
        54 reuse: bool => option("reuse", "BOOL", Switch).inherited(),
        /// Not before its run has had the signal of this name
        55 wait_for: Option<String> => option("wait-for", "NAME", Text),
        /// It is a person's own task, which they end with `relevo done`
        56 person: bool => option("person", "BOOL", Switch),
        /// When it must have ended, as a time or a duration from now
        57 deadline: Option<Time> => option("deadline", "TIME", Moment),
        /// What happens when its deadline passes: fail or alert [default: fail]
        58 on_deadline: Option<String> => option("on-deadline", "WHAT", Choice(&["fail", "alert"])),
        /// Set by the engine: those of its labels that the settings put a limit on.
        59 limited_labels: Vec<String>,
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

internal!(
    #[doc(hidden)]
    impl CardSpec {
        /// Who does the card.
        fn executor(&self) -> Executor {
            if self.run.is_some() || self.merges.is_some() {
                Executor::Command
            } else if let Some(agent) = &self.agent {
                Executor::Agent(agent.clone())
            } else if let Some(channel) = &self.notify {
                Executor::Notify(channel.clone())
            } else if !self.steps.is_empty() || self.only_waits() {
                Executor::Flow
            } else {
                let queue = self.queue.as_deref().unwrap_or(DEFAULT_QUEUE);
                Executor::Queue(queue.to_owned())
            }
        }

        /// Whether it has no work but to wait for a person or for a signal.
        fn only_waits(&self) -> bool {
            let has_work = [
                &self.run,
                &self.agent,
                &self.notify,
                &self.queue,
                &self.flow,
            ]
            .iter()
            .any(|field| field.is_some());
            (self.person || self.wait_for.is_some()) && !has_work && self.steps.is_empty()
        }

        /// Whether a remote worker could do its work. Only files inside the workspace are sent to
        /// one, and worktrees and results under review stay on the server.
        fn can_travel(&self) -> bool {
            if self.isolation.is_some() || self.reviews || self.merges.is_some() {
                return false;
            }
            let dir = self.dir.as_deref();
            if dir.is_some_and(|dir| leaves_workspace(None, dir)) {
                return false;
            }
            let mut paths = self
                .inputs
                .iter()
                .chain(&self.outputs)
                .chain(&self.body_file);
            !paths.any(|path| leaves_workspace(dir, path))
        }

        /// Whether the engine runs its work, and so can give it a worktree.
        fn can_be_isolated(&self) -> bool {
            self.run.is_some() || self.agent.is_some() || self.flow.is_some()
        }

        /// The file that a `watch` or an `each` gave it.
        fn item(&self) -> Option<&str> {
            self.env.get("RELEVO_ITEM").map(String::as_str)
        }

        /// A card for the queue of this branch, which merges the work of the card `id`.
        fn for_merge_queue(id: CardId, branch: &str) -> Self {
            Self {
                merge: Some(branch.to_owned()),
                merges: Some(id),
                locks: vec![format!("merge:{branch}")],
                ..Self::titled(format!("Merge card {id} into {branch}"))
            }
        }

        /// Whether closing it takes more than its worker's word. An isolated parent must first
        /// bring its children's work together.
        fn needs_verifying(&self) -> bool {
            !self.outputs.is_empty()
                || self.check.is_some()
                || self.isolation.is_some()
                || self.result.is_some()
        }

        /// This body, followed by the task of a plan that the card is for, if it is for one.
        fn with_its_task(&self, body: Option<String>) -> Option<String> {
            let task = self.env.get("RELEVO_TASK");
            let details = self.env.get("RELEVO_TASK_DETAILS");
            let (Some(task), Some(details)) = (task, details) else {
                return body;
            };
            let body = body.unwrap_or_default();
            let text = format!("{body}\n\nThe task: {task}\n{details}");
            Some(text.trim().to_owned())
        }

        /// Its `wake`, or the default for its executor.
        fn wake_policy(&self) -> Wake {
            match self.wake {
                Some(wake) => wake,
                None if self.agent.is_some() => Wake::Each,
                None => Wake::Never,
            }
        }

        /// Copies from the card that this one replaces the fields that only the engine sets.
        fn keep_engine_fields(&mut self, replaced: &Self) {
            self.reviews = replaced.reviews;
            self.steps = replaced.steps.clone();
            self.each = replaced.each.clone();
            self.allow_empty = replaced.allow_empty;
            self.tasks = replaced.tasks.clone();
            self.parallel = replaced.parallel;
            self.merges = replaced.merges;
            self.reverts = replaced.reverts;
        }
    }
);

fn leaves_workspace(dir: Option<&str>, path: &str) -> bool {
    let path = join_path(dir, path);
    path.starts_with('/') || path.starts_with("..")
}
