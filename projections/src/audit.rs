use std::ops::ControlFlow;

use relevo_core::{CardId, Event, Log, Result, Seq, Time};
use serde::{Deserialize, Serialize};

/// Bounds the time that one page takes when few events match.
const MOST_EXAMINED: Seq = 500_000;

/// Who did what, when: a filter on the log. The default matches every event.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Audit {
    /// Only this card's events.
    pub card: Option<CardId>,
    /// Like `user:ana`, or `user` for everyone of that sort.
    pub actor: Option<String>,
    /// Like `failed`.
    pub kind: Option<String>,
    /// From this time on.
    pub since: Option<Time>,
    /// Before this time.
    pub until: Option<Time>,
}

/// Some of an audit trail.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditPage {
    /// Oldest first. It can be empty although there are more.
    pub events: Vec<Event>,
    /// The last event examined; the next page comes after it.
    pub next: Seq,
    /// Whether the log may go on past `next`.
    pub more: bool,
}

impl Audit {
    /// Whether this event belongs in the trail.
    pub fn matches(&self, event: &Event) -> bool {
        let actor = event.actor.as_str();
        self.card.is_none_or(|card| event.card == Some(card))
            && self.actor.as_deref().is_none_or(|wanted| actor == wanted || actor.split(':').next() == Some(wanted))
            && self.kind.as_deref().is_none_or(|kind| event.change.kind() == kind)
            && self.since.is_none_or(|since| event.time >= since)
            && self.until.is_none_or(|until| event.time < until)
    }

    /// Up to `count` matching events after event `after`.
    pub fn page(&self, log: &Log, after: Seq, count: usize) -> Result<AuditPage> {
        let mut page = AuditPage { events: Vec::new(), next: after, more: false };
        log.scan(after, |event| {
            page.more = page.events.len() >= count || event.seq - after > MOST_EXAMINED;
            if page.more {
                return ControlFlow::Break(());
            }
            page.next = event.seq;
            page.events.extend(Some(event).filter(|event| self.matches(event)));
            ControlFlow::Continue(())
        })?;
        Ok(page)
    }

    /// The same from one card's history, which is read without a scan.
    #[doc(hidden)]
    pub fn page_of_history(&self, history: Vec<Event>, after: Seq) -> AuditPage {
        let next = history.last().map_or(after, |event| event.seq.max(after));
        AuditPage {
            events: history.into_iter().filter(|event| event.seq > after && self.matches(event)).collect(),
            next,
            more: false,
        }
    }
}
