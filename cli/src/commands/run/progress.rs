//! What `run` says as it goes: a bar, and a line for each event that a person should know of.
//!
//! It reads the events like any other client, so it is the same whichever process is the engine.

use std::collections::BTreeSet;

use indicatif::{ProgressBar, ProgressStyle};
use relevo_core::{CardId, Change, Code, Counts, Event, Reason, Result, Seq, Why};
use relevo_host::PROGRESS_TOOL;
use relevo_host::activity::Activity;
use relevo_projections::{AuditPage, describe};
use relevo_protocol::client::{Client, card_route};

use crate::output::{one_line, say};

/// With more open cards than this, only trouble gets a line of its own.
const FEW_CARDS: u64 = 50;

/// Follows the log from the start of a `run`.
pub struct Progress<'a> {
    client: &'a Client,
    /// The run that is being worked. Cards that are older than it are not its own.
    within: Option<CardId>,
    bar: ProgressBar,
    last_seen: Seq,
    /// The cards that had ended before the start, which the bar leaves out.
    ended_before: u64,
    tells_of_successes: bool,
    failed: BTreeSet<CardId>,
    /// The messages of the holdups that have been told, so that each is told once.
    told: BTreeSet<String>,
}

impl<'a> Progress<'a> {
    /// Begins after the events that `start` reflects.
    pub fn new(client: &'a Client, start: &Activity, within: Option<CardId>) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}")
            .expect("a fixed template");
        Self {
            client,
            within,
            bar: ProgressBar::new(0).with_style(style),
            last_seen: start.seq,
            ended_before: ended(&start.counts),
            tells_of_successes: open(&start.counts) <= FEW_CARDS,
            failed: BTreeSet::new(),
            told: BTreeSet::new(),
        }
    }

    /// The cards that have failed for good since the start, and have not been retried.
    pub fn failed(&self) -> &BTreeSet<CardId> {
        &self.failed
    }

    /// Says a line above the bar.
    pub fn say(&self, text: &str) {
        self.bar.suspend(|| say(text));
    }

    /// Tells of the events up to this point, and moves the bar.
    pub fn update(&mut self, activity: &Activity) -> Result<()> {
        while self.last_seen < activity.seq {
            let page: AuditPage = self.client.get("/v1/events", [("after", self.last_seen)])?;
            self.last_seen = page.next;
            for event in &page.events {
                self.notice(event)?;
            }
        }
        let counts = &activity.counts;
        let finished = ended(counts).saturating_sub(self.ended_before);
        self.bar.set_length(finished + open(counts));
        self.bar.set_position(finished);
        self.bar.set_message(format!("{} running", counts.running));
        Ok(())
    }

    /// Takes the bar away. A holdup may then be told once more, beside the verdict.
    pub fn clear(&mut self) {
        self.bar.finish_and_clear();
        self.told.clear();
    }

    /// Tells of a harness that is down, a budget that is spent, or files that were lost. No card need
    /// fail to show those.
    pub fn tell_of_holdups(&mut self, conditions: &[Reason]) {
        for reason in conditions {
            let is_holdup = matches!(
                reason.code,
                Code::HarnessDown | Code::Budget | Code::FilesLost
            );
            if is_holdup && self.told.insert(reason.message.clone()) {
                let hint = reason.hint.as_deref().unwrap_or_default();
                self.say(&one_line(&format!("! {}; {hint}", reason.message)));
            }
        }
    }

    fn notice(&mut self, event: &Event) -> Result<()> {
        if let Change::AlertRaised { reason, .. } = &event.change {
            self.tell_of_holdups(std::slice::from_ref(reason));
        }
        let Some(card) = event.card else {
            return Ok(());
        };
        if self.within.is_some_and(|run| card < run) {
            return Ok(());
        }
        match event.change {
            Change::Failed { retry_at: None, .. } => {
                self.failed.insert(card);
            }
            Change::Retried { .. } => {
                self.failed.remove(&card);
            }
            _ => {}
        }
        if self.is_worth_a_line(&event.change) {
            self.tell_of(card, &event.change)?;
        }
        Ok(())
    }

    fn is_worth_a_line(&self, change: &Change) -> bool {
        match change {
            Change::Failed { .. } | Change::Rescued { .. } | Change::Blocked { .. } => true,
            Change::Completed { .. } => self.tells_of_successes,
            Change::Milestone { tool, .. } => tool.as_deref() == Some(PROGRESS_TOOL),
            Change::Undone { .. } => true,
            _ => false,
        }
    }

    fn tell_of(&self, card: CardId, change: &Change) -> Result<()> {
        let route = card_route(&card.to_string(), "/why");
        let title = self.client.get::<Why>(&route, ())?.title;
        let details = describe(change);
        let line = format!("{:<9} card {card} ({title}): {details}", change.kind());
        self.say(&one_line(line.trim_end_matches(": ")));
        Ok(())
    }
}

fn ended(counts: &Counts) -> u64 {
    counts.done + counts.failed + counts.cancelled
}

fn open(counts: &Counts) -> u64 {
    counts.pending + counts.running + counts.waiting + counts.blocked
}
