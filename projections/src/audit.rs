use std::collections::BTreeSet;
use std::ops::{ControlFlow, RangeInclusive};

use relevo_core::internal::{Source, composed, covers, feeds, join_path};
use relevo_core::{CardId, Change, Event, Log, Result, Seq, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Bounds the time that one page takes when few events match.
const MOST_EXAMINED: Seq = 500_000;

/// Who did what, when: a filter on the log. The default matches every event.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Audit {
    /// Only these cards' events.
    pub cards: Option<BTreeSet<CardId>>,
    /// Like `user:ana`, or `user` for everyone of that sort.
    pub actor: Option<String>,
    /// Like `failed`.
    pub kind: Option<String>,
    /// Only events that name this file, or one in this folder or glob. Paths are from the workspace.
    pub file: Option<String>,
    /// Only events with this in one of their texts, in any letter case.
    pub text: Option<String>,
    /// From this time on.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
}

/// Some of an audit trail.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditPage {
    /// It can be empty although there are more.
    pub events: Vec<Event>,
    /// The last event examined; the next page comes after it.
    pub next: Seq,
    /// Whether the log may go on past `next`.
    pub more: bool,
}

impl Audit {
    /// Whether this event belongs in the trail.
    pub fn matches(&self, event: &Event) -> bool {
        self.cards
            .as_ref()
            .is_none_or(|cards| event.card.is_some_and(|card| cards.contains(&card)))
            && self
                .actor
                .as_deref()
                .is_none_or(|wanted| is_actor(event.actor.as_str(), wanted))
            && self
                .kind
                .as_deref()
                .is_none_or(|kind| event.change.kind() == kind)
            && self.since.is_none_or(|since| event.time >= since)
            && self.until.is_none_or(|until| event.time < until)
            && self
                .file
                .as_deref()
                .is_none_or(|file| names_file(&event.change, file))
            && self
                .text
                .as_deref()
                .is_none_or(|text| holds_text(&json!(event.change), &composed(text).to_lowercase()))
    }

    /// Up to `count` matching events after event `after`.
    pub fn page(&self, log: &Log, after: Seq, count: usize) -> Result<AuditPage> {
        self.page_of(log, &[1..=Seq::MAX], after, count)
    }

    fn page_of(
        &self,
        log: &Log,
        stretches: &[RangeInclusive<Seq>],
        after: Seq,
        count: usize,
    ) -> Result<AuditPage> {
        let (mut page, mut examined) = (
            AuditPage {
                events: Vec::new(),
                next: after,
                more: false,
            },
            0,
        );
        for stretch in stretches.iter().filter(|stretch| *stretch.end() > after) {
            log.scan(after.max(stretch.start() - 1), |event| {
                page.more = page.events.len() >= count || examined >= MOST_EXAMINED;
                if page.more {
                    return ControlFlow::Break(());
                }
                (page.next, examined) = (event.seq, examined + 1);
                page.events
                    .extend(Some(event).filter(|event| self.matches(event)));
                if page.next < *stretch.end() {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            })?;
            if page.more {
                break;
            }
        }
        Ok(page)
    }

    /// Where the log ends, and the stretches of it that can hold a match.
    fn stretches(&self, source: &impl Source) -> Result<(Seq, Vec<RangeInclusive<Seq>>)> {
        let (actor, since, until) = (self.actor.clone(), self.since, self.until);
        source.look(move |state| {
            (
                state.seq(),
                state.stretches(
                    actor
                        .as_deref()
                        .map(|wanted| move |actor: &str| is_actor(actor, wanted)),
                    since,
                    until,
                ),
            )
        })
    }

    /// Up to `count` matching events before event `before`, newest first. `next` is the `before` of the next page.
    #[doc(hidden)]
    pub fn page_back(&self, source: &impl Source, before: Seq, count: usize) -> Result<AuditPage> {
        let (head, stretches) = self.stretches(source)?;
        let (before, mut examined) = (before.min(head + 1).max(1), 0);
        let (mut events, mut end, mut step) = (Vec::new(), before, count.max(1) as Seq);
        if self.cards.is_some() {
            events = self
                .page_in(source, 0, usize::MAX)?
                .events
                .into_iter()
                .rev()
                .filter(|event| event.seq < before)
                .collect();
            end = 1;
        }
        while events.len() < count && end > 1 && examined < MOST_EXAMINED {
            let Some(stretch) = stretches.iter().rfind(|stretch| *stretch.start() < end) else {
                end = 1;
                break;
            };
            end = end.min(stretch.end() + 1);
            let (start, mut found) = (end.saturating_sub(step).max(*stretch.start()), Vec::new());
            source.events().scan(start - 1, |event| {
                let is_last = event.seq + 1 >= end;
                found.extend(Some(event).filter(|event| self.matches(event)));
                if is_last {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
            events.extend(found.into_iter().rev());
            (examined, end, step) = (examined + end - start, start, (step * 2).min(10_000));
        }
        let next = if events.len() > count {
            events[count].seq + 1
        } else {
            end
        };
        events.truncate(count);
        Ok(AuditPage {
            events,
            next,
            more: next > 1,
        })
    }

    /// The same as `page` on a board. It reads only the histories of `cards`, or the stretches with the actor and times.
    #[doc(hidden)]
    pub fn page_in(&self, source: &impl Source, after: Seq, count: usize) -> Result<AuditPage> {
        let Some(cards) = self.cards.clone() else {
            let (head, stretches) = self.stretches(source)?;
            let page = self.page_of(source.events(), &stretches, after, count)?;
            return Ok(AuditPage {
                next: if page.more {
                    page.next
                } else {
                    page.next.max(head)
                },
                ..page
            });
        };
        let (head, changed) = source.look(move |state| {
            (
                state.seq(),
                cards
                    .iter()
                    .map(|&id| state.status(id))
                    .filter(|card| card.last > after)
                    .collect(),
            )
        })?;
        let histories = source
            .dossiers(changed)?
            .into_iter()
            .flat_map(|card| card.history);
        let mut events: Vec<_> = histories
            .filter(|event| event.seq > after && self.matches(event))
            .collect();
        events.sort_unstable_by_key(|event| event.seq);
        let more = events.len() > count;
        events.truncate(count);
        Ok(AuditPage {
            next: events
                .last()
                .filter(|_| more)
                .map_or(head.max(after), |last| last.seq),
            events,
            more,
        })
    }
}

fn is_actor(actor: &str, wanted: &str) -> bool {
    actor == wanted || actor.split(':').next() == Some(wanted)
}

fn names_file(change: &Change, wanted: &str) -> bool {
    match change {
        Change::Created { fields, .. } | Change::Edited { fields, .. } => {
            let mut declared = fields
                .inputs
                .iter()
                .chain(&fields.outputs)
                .chain(&fields.body_file);
            declared.any(|path| feeds(&join_path(fields.dir.as_deref(), path), wanted))
        }
        Change::Measured { touched, .. } => touched.iter().any(|path| covers(wanted, path)),
        Change::FileSeen { path, .. } => covers(wanted, path),
        Change::Failed { reason, .. } | Change::Blocked { reason, .. } => {
            reason.message.contains(&format!(" {wanted} "))
        }
        other => other.files().any(|file| covers(wanted, &file.path)),
    }
}

fn holds_text(value: &Value, lowered: &str) -> bool {
    match value {
        Value::String(text) => composed(text).to_lowercase().contains(lowered),
        Value::Array(items) => items.iter().any(|item| holds_text(item, lowered)),
        Value::Object(fields) => fields
            .iter()
            .any(|(name, value)| name != "kind" && name != "hash" && holds_text(value, lowered)),
        _ => false,
    }
}
