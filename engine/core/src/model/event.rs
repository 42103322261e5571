//! The facts that the log is made of.
//!
//! Each variant of [`Change`] is declared with its stored tag and its `kind` in JSON, and each of
//! its fields with a tag of its own.

use std::sync::Arc;

use bincode::Encode;
use bincode::enc::Encoder;
use bincode::error::EncodeError;
use serde::{Deserialize, Serialize};

use super::actor::Actor;
use super::agent::Brief;
use super::card::{CardId, Executor, Outcome};
use super::condition::Severity;
use super::evidence::FileRecord;
use super::file_change::ChangeList;
use super::intent::Intent;
use super::json::Json;
use super::reason::Reason;
use super::seq::Seq;
use super::spec::CardSpec;
use super::time::{Span, Time};
use super::token::Attempt;
use super::usage::Usage;
use super::worker::Worker;

/// One durable fact.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Event {
    /// Its place in the log, which alone gives order.
    pub seq: Seq,
    /// The wall clock when it was decided.
    pub time: Time,
    /// What happened.
    #[serde(flatten)]
    pub change: Change,
    /// The card that it happened to, unless it concerns the board.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<CardId>,
    /// The attempt that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
    /// Who caused it.
    pub actor: Actor,
}

/// An event without its change.
#[derive(Clone, Copy)]
pub struct Header<'a> {
    /// Its place in the log.
    pub seq: Seq,
    /// When it was recorded.
    pub time: Time,
    /// The card that it is about, if any.
    pub card: Option<CardId>,
    /// The number of the attempt that it is about, if any.
    pub attempt: Option<u32>,
    /// Who caused it.
    pub actor: &'a Actor,
}

impl Event {
    pub(crate) fn header(&self) -> Header<'_> {
        Header {
            seq: self.seq,
            time: self.time,
            card: self.card,
            attempt: self.attempt,
            actor: &self.actor,
        }
    }
}

internal!(
    #[doc(hidden)]
    impl Event {
        /// The attempt that it belongs to, with its card.
        fn of_attempt(&self) -> Option<Attempt> {
            Some(Attempt {
                card: self.card?,
                number: self.attempt?,
            })
        }
    }
);

/// Encodes to the same bytes as [`Change::Created`], which spares a copy of the card.
pub struct Creation<'a> {
    /// The new card's fields.
    pub fields: &'a CardSpec,
    /// The card that added it.
    pub parent: Option<CardId>,
}

impl Encode for Creation<'_> {
    fn encode<E: Encoder>(&self, encoder: &mut E) -> Result<(), EncodeError> {
        const TAG_OF_CREATED: u8 = 1;
        TAG_OF_CREATED.encode(encoder)?;
        encode_fields!(encoder, 1 self.fields => large, 2 &self.parent)
    }
}

stored_enum! {
    /// What an [`Event`] records.
    pub enum Change {
        /// A card was added. Its `after` holds ids.
        1 "created" Created { 1 fields: Arc<CardSpec> | large, 2 parent: Option<CardId> },
        /// An attempt began. One that the engine runs itself has no lease; one on a remote worker names it.
        2 "claimed" Claimed { 1 lease: Option<Span>, 2 worker: Option<String>, 3 instance: Option<String> },
        /// A worker said what it is doing.
        3 "milestone" Milestone { 1 text: String, 2 tool: Option<String> },
        /// The card is done.
        4 "completed" Completed { 1 outcome: Outcome, 2 summary: Option<String>, 3 outputs: Vec<FileRecord> },
        /// An attempt was taken back. A free one does not count toward `max_attempts`.
        5 "rescued" Rescued { 1 reason: Reason, 2 free: bool },
        /// An attempt failed. Without `retry_at`, the card has failed for good.
        6 "failed" Failed { 1 reason: Reason, 2 retry_at: Option<Time> },
        /// The inputs as they were when the work began, and the output files that were there already. Many inputs are stored beside the log, as `input_list`.
        7 "started" Started { 1 inputs: Vec<FileRecord>, 2 existing: Vec<FileRecord>, 3 input_list: Option<String> },
        /// A process that the engine runs said how it means to end.
        8 "reported" Reported { 1 intent: Option<Intent> },
        /// The card needs a person, or something that is missing.
        9 "blocked" Blocked { 1 reason: Reason },
        /// The card can go on.
        10 "unblocked" Unblocked {},
        /// The attempt ended well, and the card waits for its children. `outputs` are to be verified with its own.
        11 "waiting" Waiting { 1 reason: Reason, 2 summary: Option<String>, 3 outputs: Vec<String> },
        /// The card runs again: to hear of its children, or only to be verified and closed.
        12 "woken" Woken { 1 children: Vec<CardId>, 2 closing: bool },
        /// The card was ended unfinished.
        13 "cancelled" Cancelled { 1 reason: Reason, 2 key_freed: bool },
        /// An ended card was reopened. With `waits`, its own work stands and only cards under it run again.
        14 "retried" Retried { 1 waits: bool },
        /// Someone left a note.
        15 "noted" Noted { 1 text: String },
        /// Someone answered the card's question.
        16 "answered" Answered { 1 text: String },
        /// No new attempt of the card or its descendants may start.
        17 "held" Held {},
        /// The hold ended.
        18 "released" Released {},
        /// The card has new fields, from its next attempt on.
        19 "edited" Edited { 1 fields: Arc<CardSpec> },
        /// The last process of a cancelled attempt is gone.
        20 "stopped" Stopped {},
        /// A dependency of this done card runs again, or the event `undo` took back its work.
        21 "outdated" Outdated { 1 dependency: CardId, 2 undo: Option<Seq> },
        /// The result passed its checks and awaits review.
        22 "submitted" Submitted { 1 summary: Option<String>, 2 outputs: Vec<FileRecord> },
        /// The result was approved.
        23 "approved" Approved {},
        /// No new attempt starts, on the board or in one flow.
        24 "paused" Paused { 1 flow: Option<String> },
        /// The pause ended.
        25 "resumed" Resumed { 1 flow: Option<String> },
        /// A condition began or changed, and these channels are to be told. If it is news, `covers` is the last event that it tells of.
        26 "alert_raised" AlertRaised { 1 key: String, 2 reason: Reason, 3 severity: Severity, 4 parks: Vec<Executor>, 5 channels: Vec<String>, 6 covers: Option<Seq> },
        /// A condition still lasts, and these channels are to be told again.
        27 "alert_reminded" AlertReminded { 1 key: String, 2 reason: Reason, 3 channels: Vec<String> },
        /// Someone has seen the alert, so its reminders stop.
        28 "alert_acknowledged" AlertAcknowledged { 1 key: String },
        /// A condition ended.
        29 "alert_cleared" AlertCleared { 1 key: String, 2 channels: Vec<String> },
        /// The message of an earlier event reached a channel or, with a reason, was given up.
        30 "delivered" Delivered { 1 event: Seq, 2 channel: String, 3 reason: Option<Reason> },
        /// An agent's client is about to start.
        31 "briefed" Briefed { 1 brief: Box<Brief> },
        /// An attempt's process has ended: what it used, the files it touched, the commit on its own branch, and its client's session.
        32 "measured" Measured { 1 usage: Option<Box<Usage>>, 2 touched: Vec<String>, 3 branch: Option<String>, 4 commit: Option<String>, 5 session: Option<String> },
        /// A harness cannot be used or, with `only_model`, one model of it. `until` is when its limit resets.
        33 "harness_down" HarnessDown { 1 harness: String, 2 reason: Reason, 3 until: Option<Time>, 4 model: Option<String>, 5 only_model: bool },
        /// The harness, or this model of it, works again.
        34 "harness_up" HarnessUp { 1 harness: String, 2 model: Option<String> },
        /// The attempt ended by passing the card to another agent.
        35 "handed_off" HandedOff { 1 agent: String, 2 text: String },
        /// A flow's triggers are new or have changed. `files` were there already, and start no run. With `edits_items`, its runs have been found to change their items without declaring that.
        36 "flow_noticed" FlowNoticed { 1 flow: String, 2 schedule: Option<String>, 3 watch: Option<String>, 4 files: Vec<FileRecord>, 5 edits_items: bool },
        /// A schedule started a run.
        37 "schedule_fired" ScheduleFired { 1 flow: String, 2 planned: Time, 3 run: Option<CardId> },
        /// A schedule was due and started no run.
        38 "schedule_skipped" ScheduleSkipped { 1 flow: String, 2 planned: Time, 3 reason: Reason },
        /// A watched file is new or has changed, and `run` deals with it. Without a hash, it is gone.
        39 "file_seen" FileSeen { 1 flow: String, 2 path: String, 3 hash: Option<String>, 4 run: Option<CardId> },
        /// Logs and recorded files past their retention were removed.
        40 "collected" Collected { 1 logs: u64, 2 files: u64, 3 bytes: u64 },
        /// The engine wrote to the shared memory, or to a plan.
        41 "memory_written" MemoryWritten { 1 files: Vec<FileRecord>, 2 text: String },
        /// Files of the shared memory were changed directly.
        42 "memory_edited" MemoryEdited { 1 files: Vec<FileRecord>, 2 removed: Vec<String> },
        /// An agent loaded a skill. The text that it got is kept.
        43 "skill_loaded" SkillLoaded { 1 name: String, 2 hash: String },
        /// A token for the HTTP API was made.
        44 "token_issued" TokenIssued { 1 name: String, 2 role: String },
        /// It no longer works.
        45 "token_revoked" TokenRevoked { 1 name: String },
        /// A remote worker connected, or now offers something else.
        46 "worker_joined" WorkerJoined { 1 worker: Box<Worker> },
        /// It left or, with a reason, was lost.
        47 "worker_left" WorkerLeft { 1 name: String, 2 reason: Option<Reason> },
        /// The wall clock was set back, or returned to a time that it was set back from. `from` is the time of the event before.
        48 "clock_corrected" ClockCorrected { 1 from: Time },
        /// Files changed while an attempt ran.
        49 "files_changed" FilesChanged { 1 changes: Box<ChangeList> },
        /// Changes were taken back by making these. It has an attempt if that failed, and its edits in place were put back.
        50 "undone" Undone { 1 changes: Box<ChangeList>, 2 cards: Vec<CardId> },
        /// The settings, agents, flows and skills as an engine first found them.
        51 "definitions_noticed" DefinitionsNoticed { 1 files: Vec<FileRecord> },
        /// A file of the settings, an agent, a flow or a skill has changed. Without a hash, it is gone. The diff is stored beside the log.
        52 "definition_changed" DefinitionChanged { 1 path: String, 2 hash: Option<String>, 3 saved: Time, 4 author: Option<String>, 5 diff: String, 6 diff_hash: String },
        /// The recorded versions of a path, or the logs, prompts and files of some cards, were removed for good.
        53 "erased" Erased { 1 path: Option<String>, 2 cards: Vec<CardId>, 3 logs: u64, 4 files: u64 },
        /// An attempt's worktree is ready, at `commit`. The card's work is counted from `base`. `conflicts` are the files that could not be merged cleanly.
        54 "branched" Branched { 1 branch: String, 2 commit: String, 3 base: String, 4 conflicts: Vec<String> },
        /// The result has entered the merge queue of this branch.
        55 "queued" Queued { 1 branch: String },
        /// The branch was moved to this commit, which holds the card's work and has passed its check.
        56 "merged" Merged { 1 branch: String, 2 commit: String },
        /// The branch was moved to this commit, which takes the card's work off it again.
        57 "reverted" Reverted { 1 branch: String, 2 commit: String },
        /// An attempt handed in the value of its card's `result`.
        58 "handed_in" HandedIn { 1 result: Json },
        /// A person changed these files of the submitted result, and approved it as it then was.
        59 "corrected" Corrected { 1 files: Vec<FileRecord> },
        /// A harness was asked for one word, to see whether it works.
        60 "probed" Probed { 1 harness: String, 2 usage: Option<Box<Usage>> },
        /// The attempt's work has passed, and may be reused by one that is given the same, which is what `fingerprint` stands for.
        61 "reusable" Reusable { 1 fingerprint: String },
        /// The attempt takes the outputs and the result of an earlier one, which had cost this much.
        62 "reused" Reused { 1 from_card: CardId, 2 from_attempt: u32, 3 saved_usd: Option<f64>, 4 saved_ms: u64 },
        /// The attempt is kept as a case for evals or, with `dropped`, no longer.
        63 "kept" Kept { 1 dropped: bool },
        /// An agent's profile, or a flow's commands, were tried on recorded cases. `tallies` has the counts of each candidate.
        64 "evaluated" Evaluated { 1 subject: String, 2 profile: Option<String>, 3 version: Option<String>, 4 tallies: Json, 5 usd: Option<f64> },
        /// A signal came for this card and those under it.
        65 "signalled" Signalled { 1 name: String, 2 data: Option<Json> },
        /// The card's deadline passed before it had ended. With `fails`, it fails in the same commit.
        66 "overdue" Overdue { 1 fails: bool },
        /// Its worker has handed the card back, and it does not start again before this time.
        67 "postponed" Postponed { 1 until: Time },
        /// The digest that was planned for this time reached a channel.
        68 "digest_sent" DigestSent { 1 channel: String, 2 planned: Time },
    }
}

internal!(
    #[doc(hidden)]
    impl Change {
        /// The files that it records.
        fn files(&self) -> impl Iterator<Item = &FileRecord> {
            let lists: [&[_]; 2] = match self {
                Self::Started {
                    inputs, existing, ..
                } => [inputs, existing],
                Self::Completed { outputs: files, .. }
                | Self::Submitted { outputs: files, .. }
                | Self::Corrected { files }
                | Self::MemoryWritten { files, .. }
                | Self::MemoryEdited { files, .. }
                | Self::FlowNoticed { files, .. } => [files, &[]],
                _ => [&[], &[]],
            };
            lists.into_iter().flatten()
        }

        /// What it says of the changes that it lists, if it is a kind that lists any.
        fn change_list(&self) -> Option<&ChangeList> {
            match self {
                Self::FilesChanged { changes } | Self::Undone { changes, .. } => Some(changes),
                _ => None,
            }
        }
    }
);

impl Change {
    /// The flow whose schedule or watch it is about.
    pub(crate) fn triggered_flow(&self) -> Option<&str> {
        match self {
            Self::FlowNoticed { flow, .. }
            | Self::ScheduleFired { flow, .. }
            | Self::ScheduleSkipped { flow, .. }
            | Self::FileSeen { flow, .. } => Some(flow),
            _ => None,
        }
    }

    /// Its reason, if it is a kind that has one.
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Rescued { reason, .. }
            | Self::Failed { reason, .. }
            | Self::Blocked { reason }
            | Self::Waiting { reason, .. }
            | Self::Cancelled { reason, .. }
            | Self::ScheduleSkipped { reason, .. }
            | Self::HarnessDown { reason, .. }
            | Self::AlertRaised { reason, .. }
            | Self::AlertReminded { reason, .. } => Some(reason),
            Self::Delivered { reason, .. } | Self::WorkerLeft { reason, .. } => reason.as_ref(),
            _ => None,
        }
    }
}
