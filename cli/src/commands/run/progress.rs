//! What `run` says as it goes, and its verdict at the end.

use std::collections::BTreeSet;

use indicatif::{ProgressBar, ProgressStyle};
use relevo_core::{Card, CardId, CardState, Change, Code, Counts, Event, Reason, Result, Seq, Why};
use relevo_host::activity::Activity;
use relevo_projections::{AuditPage, Board, describe};
use serde_json::json;

use crate::commands::Context;
use crate::commands::board::summary;
use crate::commands::why::in_words;
use crate::output::{count, one_line, print_json, say};
use relevo_protocol::client::{Client, card_route};

/// On a larger board only trouble gets a line of its own.
const FEW_CARDS: u64 = 50;
const MOST_EXPLAINED: usize = 20;

pub struct Progress<'a> {
    client: &'a Client,
    within: Option<CardId>,
    bar: ProgressBar,
    seen: Seq,
    ended_before: u64,
    chatty: bool,
    failed: BTreeSet<CardId>,
    shown: BTreeSet<String>,
}

fn ended(counts: &Counts) -> u64 {
    counts.done + counts.failed + counts.cancelled
}

fn open(counts: &Counts) -> u64 {
    counts.pending + counts.running + counts.waiting + counts.blocked
}

impl<'a> Progress<'a> {
    pub fn new(client: &'a Client, start: &Activity, within: Option<CardId>) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} {elapsed} {wide_msg}")
            .expect("a fixed template");
        let (bar, chatty) = (
            ProgressBar::new(0).with_style(style),
            open(&start.counts) <= FEW_CARDS,
        );
        Self {
            client,
            within,
            bar,
            seen: start.seq,
            ended_before: ended(&start.counts),
            chatty,
            failed: BTreeSet::new(),
            shown: BTreeSet::new(),
        }
    }

    pub fn say(&self, text: &str) {
        self.bar.suspend(|| say(text));
    }

    pub fn update(&mut self, Activity { seq, counts, .. }: &Activity) -> Result<()> {
        while self.seen < *seq {
            let page: AuditPage = self.client.get("/v1/events", [("after", self.seen)])?;
            self.seen = page.next;
            page.events
                .iter()
                .try_for_each(|event| self.notice(event))?;
        }
        let finished = ended(counts).saturating_sub(self.ended_before);
        self.bar.set_length(finished + open(counts));
        self.bar.set_position(finished);
        self.bar.set_message(format!("{} running", counts.running));
        Ok(())
    }

    fn notice(&mut self, event: &Event) -> Result<()> {
        if let Change::AlertRaised { reason, .. } = &event.change {
            self.show_on_top(reason);
        }
        let Some(card) = event.card.filter(|&card| Some(card) >= self.within) else {
            return Ok(());
        };
        match event.change {
            Change::Failed { retry_at: None, .. } => _ = self.failed.insert(card),
            Change::Retried { .. } => {
                self.failed.remove(&card);
                return Ok(());
            }
            Change::Failed { .. } | Change::Rescued { .. } | Change::Blocked { .. } => {}
            Change::Completed { .. } if self.chatty => {}
            _ => return Ok(()),
        }
        let (title, what) = (self.why(card)?.title, describe(&event.change));
        self.say(&one_line(
            format!("{:<9} card {card} ({title}): {what}", event.change.kind())
                .trim_end_matches(": "),
        ));
        Ok(())
    }

    /// A fallback that works must not hide why it is in use.
    pub fn show_on_top(&mut self, reason: &Reason) {
        if matches!(reason.code, Code::HarnessDown | Code::Budget)
            && self.shown.insert(reason.message.clone())
        {
            self.say(&one_line(&format!(
                "! {}; {}",
                reason.message,
                reason.hint.as_deref().unwrap_or_default()
            )));
        }
    }

    fn why(&self, card: CardId) -> Result<Why> {
        self.client.get(&card_route(&card.to_string(), "/why"), ())
    }

    /// Returns whether all went well: no card failed meanwhile, and none is left blocked or stuck.
    pub fn finish(&mut self, context: &Context, activity: &Activity) -> Result<bool> {
        self.update(activity)?;
        self.bar.finish_and_clear();
        let board: Board = self.client.get("/v1/board", ())?;
        self.shown.clear();
        board
            .conditions
            .iter()
            .for_each(|reason| self.show_on_top(reason));
        if let Some(run) = self.within {
            let why = self.why(run)?;
            say(in_words(&why));
            context.show(
                self.client
                    .get::<Card>(&card_route(&run.to_string(), ""), ())?,
                drop,
            );
            return Ok(why.state == CardState::Done);
        }
        let is_parked = |card: &Card| {
            card.state == CardState::Pending
                && card
                    .reason
                    .as_ref()
                    .is_some_and(|reason| board.conditions.contains(reason))
        };
        let left = board
            .cards
            .iter()
            .filter(|card| card.stuck || card.state == CardState::Blocked || is_parked(card))
            .map(|card| card.id);
        let problems: Vec<_> = self
            .failed
            .iter()
            .copied()
            .chain(left)
            .take(MOST_EXPLAINED)
            .map(|card| self.why(card))
            .collect::<Result<_>>()?;
        let total = self.failed.len() as u64
            + board.counts.blocked
            + board.counts.stuck
            + board.cards.iter().filter(|card| is_parked(card)).count() as u64;
        for Why {
            id,
            title,
            state,
            reason,
            ..
        } in &problems
        {
            let reason = reason.clone().unwrap_or_default();
            let state = if reason.code == Code::DependencyFailed {
                "stuck".to_owned()
            } else {
                state.to_string()
            };
            say(one_line(&format!(
                "card {id} ({title}) is {state}: {reason}"
            )));
            reason.hint.inspect(|hint| say(format!("  hint: {hint}")));
        }
        if total > problems.len() as u64 {
            say(format!(
                "and {} more; see `relevo list --state failed`, `blocked` and `stuck`",
                count(total - problems.len() as u64, "card")
            ));
        }
        let idle = board
            .cards
            .iter()
            .find(|card| card.state == CardState::Pending && !card.stuck)
            .filter(|_| problems.is_empty());
        if let Some((card, reason)) = idle.and_then(|card| Some((card, card.reason.as_ref()?))) {
            say(one_line(&format!(
                "card {} ({}) is left pending: {}",
                card.id, card.fields.title, reason.message
            )));
        }
        say(summary(&board));
        if context.json {
            print_json([json!({ "ok": total == 0, "counts": board.counts, "problems": problems })]);
        }
        Ok(total == 0)
    }
}
