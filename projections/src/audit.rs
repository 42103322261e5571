//! The audit trail: a filter on the log, read a page at a time.
//!
//! With only a log, every event has to be examined. With a board there are two shortcuts. A filter
//! on cards reads just their histories. Any other filter asks the state which stretches of the log
//! can hold its actor and its times, and the index which can name its file, and scans those.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range, RangeInclusive};

use relevo_core::internal::{FileChange, Source, composed, covers, feeds, join_path};
use relevo_core::{CardId, Change, Event, Log, Result, Seq, Time};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Bounds the time that one page takes when few events match.
const MOST_EXAMINED: Seq = 500_000;
/// The most events that one step backwards reads, which bounds its memory.
const WIDEST_WINDOW: Seq = 10_000;

/// Who did what, when: a filter on the log. The default matches every event.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Audit {
    /// Only these cards' events.
    pub cards: Option<BTreeSet<CardId>>,
    /// Only this actor's events, like `user:ana`, or `user` for everyone of that sort.
    pub actor: Option<String>,
    /// Only events of this kind, like `failed`.
    pub kind: Option<String>,
    /// Only events that name this file, or one in this folder or glob. Paths are from the
    /// workspace.
    pub file: Option<String>,
    /// Only events with this in one of their texts, in any letter case.
    pub text: Option<String>,
    /// Only events from this time on.
    pub since: Option<Time>,
    /// Only events before this time.
    pub until: Option<Time>,
}

/// One page of an audit trail.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuditPage {
    /// The events that match. A page can be empty although there are more.
    pub events: Vec<Event>,
    /// The last event examined; the next page comes after it.
    pub next: Seq,
    /// Whether the log may go on past `next`.
    pub more: bool,
}

/// The parts of the log that can hold a match.
struct SearchArea {
    /// The last event of the log.
    head: Seq,
    /// Oldest first.
    stretches: Vec<RangeInclusive<Seq>>,
}

/// Takes the events of one page as they are found.
pub(crate) trait PageFiller {
    fn is_full(&self) -> bool;
    fn take(&mut self, event: Event);
}

/// Fills a page with a fixed number of events.
struct UpTo {
    count: usize,
    events: Vec<Event>,
}

impl UpTo {
    fn new(count: usize) -> Self {
        Self {
            count,
            events: Vec::new(),
        }
    }

    fn into_page(self, end: PageEnd) -> AuditPage {
        AuditPage {
            events: self.events,
            next: end.next,
            more: end.more,
        }
    }
}

impl PageFiller for UpTo {
    fn is_full(&self) -> bool {
        self.events.len() >= self.count
    }

    fn take(&mut self, event: Event) {
        self.events.push(event);
    }
}

/// Where a page ends, in the terms of [`AuditPage`].
pub(crate) struct PageEnd {
    pub next: Seq,
    pub more: bool,
}

/// What a search backwards has found.
struct Findings {
    /// Newest first. There may be more than were asked for.
    events: Vec<Event>,
    /// Events before this one have not been examined.
    examined_from: Seq,
}

impl Audit {
    /// Whether this event belongs in the trail. Of the files that an attempt changed, an event itself
    /// names only the first few. The pages of a trail go by all of them.
    pub fn matches(&self, event: &Event) -> bool {
        self.matches_with(event, |file| names_file(&event.change, file))
    }

    /// The same, with the changes that the event lists beside the log.
    #[doc(hidden)]
    pub fn matches_in_log(&self, log: &Log, event: &Event) -> bool {
        self.matches_with(event, |file| {
            // If the list cannot be read, the event is judged by the files that it names itself.
            let listed = event
                .change
                .change_list()
                .and_then(|list| log.listed_changes(list).ok()?);
            let mut paths = listed.iter().flatten().flat_map(FileChange::paths);
            names_file(&event.change, file) || paths.any(|path| covers(file, path))
        })
    }

    fn matches_with(&self, event: &Event, names: impl Fn(&str) -> bool) -> bool {
        let is_among = |cards: &BTreeSet<_>| event.card.is_some_and(|card| cards.contains(&card));
        let is_by = |wanted| is_actor(event.actor.as_str(), wanted);
        let is_of_kind = |kind| event.change.kind() == kind;

        let says = |text| holds_text(&json!(event.change), &composed(text).to_lowercase());
        // The costly tests come last.
        self.cards.as_ref().is_none_or(is_among)
            && self.actor.as_deref().is_none_or(is_by)
            && self.kind.as_deref().is_none_or(is_of_kind)
            && self.since.is_none_or(|since| event.time >= since)
            && self.until.is_none_or(|until| event.time < until)
            && self.file.as_deref().is_none_or(names)
            && self.text.as_deref().is_none_or(says)
    }

    /// Up to `count` matching events after event `after`.
    pub fn page(&self, log: &Log, after: Seq, count: usize) -> Result<AuditPage> {
        let mut filler = UpTo::new(count);
        let end = self.fill_from_stretches(log, &[1..=Seq::MAX], after, &mut filler)?;
        Ok(filler.into_page(end))
    }

    /// The same as [`Self::page`], but with the shortcuts that a board allows.
    #[doc(hidden)]
    pub fn page_in(&self, source: &impl Source, after: Seq, count: usize) -> Result<AuditPage> {
        let mut filler = UpTo::new(count);
        let end = self.fill(source, after, &mut filler)?;
        Ok(filler.into_page(end))
    }

    /// Gives `filler` the matching events after event `after`, until it is full.
    pub(crate) fn fill(
        &self,
        source: &impl Source,
        after: Seq,
        filler: &mut impl PageFiller,
    ) -> Result<PageEnd> {
        if let Some(cards) = &self.cards {
            return self.fill_from_cards(source, cards.clone(), after, filler);
        }

        let area = self.search_area(source)?;
        let mut end = self.fill_from_stretches(source.events(), &area.stretches, after, filler)?;
        if !end.more {
            // Nothing after the last stretch can match, so it counts as examined.
            end.next = end.next.max(area.head);
        }
        Ok(end)
    }

    /// Up to `count` matching events before event `before`, newest first. The page's `next` is the
    /// `before` of the next page.
    #[doc(hidden)]
    pub fn page_back(&self, source: &impl Source, before: Seq, count: usize) -> Result<AuditPage> {
        let area = self.search_area(source)?;
        let before = before.clamp(1, area.head + 1);
        let mut found = if self.cards.is_some() {
            self.search_cards_back(source, before)?
        } else {
            self.search_stretches_back(source.events(), &area.stretches, before, count)?
        };
        let next = match found.events.get(count) {
            Some(first_left_out) => first_left_out.seq + 1,
            None => found.examined_from,
        };
        found.events.truncate(count);
        Ok(AuditPage {
            events: found.events,
            next,
            more: next > 1,
        })
    }

    fn search_area(&self, source: &impl Source) -> Result<SearchArea> {
        let actor = self.actor.clone();
        let since = self.since;
        let until = self.until;
        let mut area = source.look(move |state| {
            let is_wanted = actor
                .as_deref()
                .map(|wanted| move |actor: &str| is_actor(actor, wanted));
            SearchArea {
                head: state.seq(),
                stretches: state.stretches(is_wanted, since, until),
            }
        })?;
        if let Some(file) = &self.file {
            area.stretches = in_both(&area.stretches, &source.stretches_naming(&[file]));
        }
        Ok(area)
    }

    fn fill_from_stretches(
        &self,
        log: &Log,
        stretches: &[RangeInclusive<Seq>],
        after: Seq,
        filler: &mut impl PageFiller,
    ) -> Result<PageEnd> {
        let mut page = PageEnd {
            next: after,
            more: false,
        };
        let mut examined = 0;
        for stretch in stretches.iter().filter(|stretch| *stretch.end() > after) {
            log.scan(after.max(stretch.start() - 1), |event| {
                if filler.is_full() || examined >= MOST_EXAMINED {
                    page.more = true;
                    return ControlFlow::Break(());
                }
                examined += 1;
                page.next = event.seq;
                if self.matches_in_log(log, &event) {
                    filler.take(event);
                }
                if page.next >= *stretch.end() {
                    return ControlFlow::Break(());
                }
                ControlFlow::Continue(())
            })?;
            if page.more {
                break;
            }
        }
        Ok(page)
    }

    fn fill_from_cards(
        &self,
        source: &impl Source,
        cards: BTreeSet<CardId>,
        after: Seq,
        filler: &mut impl PageFiller,
    ) -> Result<PageEnd> {
        let (head, changed) = source.look(move |state| {
            let statuses = cards.iter().map(|&id| state.status(id));
            let changed = statuses.filter(|card| card.last > after).collect();
            (state.seq(), changed)
        })?;
        let mut events: Vec<_> = source
            .dossiers(changed)?
            .into_iter()
            .flat_map(|card| card.history)
            .filter(|event| event.seq > after && self.matches_in_log(source.events(), event))
            .collect();
        events.sort_unstable_by_key(|event| event.seq);
        let mut next = after;
        for event in events {
            if filler.is_full() {
                return Ok(PageEnd { next, more: true });
            }
            next = event.seq;
            filler.take(event);
        }
        Ok(PageEnd {
            next: head.max(after),
            more: false,
        })
    }

    fn search_cards_back(&self, source: &impl Source, before: Seq) -> Result<Findings> {
        let mut events = self.page_in(source, 0, usize::MAX)?.events;
        events.retain(|event| event.seq < before);
        events.reverse();
        Ok(Findings {
            events,
            examined_from: 1,
        })
    }

    /// The log can only be read forwards, so this steps back in windows that double in width.
    fn search_stretches_back(
        &self,
        log: &Log,
        stretches: &[RangeInclusive<Seq>],
        before: Seq,
        count: usize,
    ) -> Result<Findings> {
        let mut events = Vec::new();
        let mut examined = 0;
        let mut examined_from = before;
        let mut width = count.max(1) as Seq;
        while events.len() < count && examined_from > 1 && examined < MOST_EXAMINED {
            let begins_earlier = |stretch: &&RangeInclusive<Seq>| *stretch.start() < examined_from;
            let Some(stretch) = stretches.iter().rfind(begins_earlier) else {
                examined_from = 1;
                break;
            };
            let end = examined_from.min(stretch.end() + 1);
            let start = end.saturating_sub(width).max(*stretch.start());
            events.extend(self.matches_in(log, start..end)?.into_iter().rev());
            examined += end - start;
            examined_from = start;
            width = (width * 2).min(WIDEST_WINDOW);
        }
        Ok(Findings {
            events,
            examined_from,
        })
    }

    fn matches_in(&self, log: &Log, window: Range<Seq>) -> Result<Vec<Event>> {
        let mut found = Vec::new();
        log.scan_stretch(window.start..=window.end - 1, |event| {
            if self.matches_in_log(log, &event) {
                found.push(event);
            }
        })?;
        Ok(found)
    }
}

/// What two lists of stretches have in common. Each is in order.
fn in_both(
    some: &[RangeInclusive<Seq>],
    others: &[RangeInclusive<Seq>],
) -> Vec<RangeInclusive<Seq>> {
    let mut common = Vec::new();
    for one in some {
        let first = others.partition_point(|other| other.end() < one.start());
        let overlapping = others[first..]
            .iter()
            .take_while(|other| other.start() <= one.end());
        common.extend(
            overlapping.map(|other| *one.start().max(other.start())..=*one.end().min(other.end())),
        );
    }
    common
}

/// `wanted` is a whole actor, or the sort that stands before its colon.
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
        Change::FileSeen { path, .. }
        | Change::DefinitionChanged { path, .. }
        | Change::Erased {
            path: Some(path), ..
        } => covers(wanted, path),
        Change::FilesChanged { changes, .. } | Change::Undone { changes, .. } => {
            changes.paths.iter().any(|path| covers(wanted, path))
        }
        // A stored reason has no field for a missing file, so only its message can name one.
        Change::Failed { reason, .. } | Change::Blocked { reason, .. } => {
            reason.message.contains(&format!(" {wanted} "))
        }
        other => other.files().any(|file| covers(wanted, &file.path)),
    }
}

/// Kinds and hashes are not searched, because nobody wrote them and they match by accident.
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
