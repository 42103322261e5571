//! Finds the events that say something about some files.

use std::collections::{BTreeSet, HashMap};

use relevo_core::internal::{Attempt, FileChange, FileState, Source, covers, join_path};
use relevo_core::{Actor, CardId, CardSpec, Change, Event, FileRecord, Result, Seq, Time};

use crate::Moment;

/// How much of the log a lineage goes by.
#[derive(Clone, Copy)]
pub struct View {
    /// Without one, all of it up to now.
    pub at: Option<Moment>,
    pub sight: Sight,
}

/// Which files a reader may learn of.
#[derive(Clone, Copy, PartialEq)]
pub enum Sight {
    /// Those that cards declared.
    Declared,
    /// Also those that only the record of changes has.
    Everything,
}

/// One event that names a file.
pub struct Mention {
    /// `None` for the file as it is on disk now.
    pub seq: Option<Seq>,
    pub time: Time,
    pub attempt: Option<Attempt>,
    pub finding: Finding,
}

/// What a mention says about its file.
pub enum Finding {
    /// The attempt may have changed it, and did not record how.
    MayHaveChanged,
    /// It was found with this content.
    Seen(Content),
    /// This actor gave it this content.
    Written(Content, Actor),
    /// It was deleted, or moved away.
    Removed {
        proven: bool,
        moved_to: Option<String>,
    },
}

/// What identifies one version of a file.
pub struct Content {
    pub hash: String,
    pub bytes: Option<u64>,
}

impl Mention {
    /// Stands for the file as it is now, which no event may have recorded.
    pub fn on_disk(file: FileRecord, changed: Time) -> Self {
        Self {
            seq: None,
            time: changed,
            attempt: None,
            finding: Finding::Seen(Content::of(&file)),
        }
    }

    fn by(event: &Event, finding: Finding) -> Self {
        Self {
            seq: Some(event.seq),
            time: event.time,
            attempt: event.of_attempt(),
            finding,
        }
    }
}

impl Content {
    /// `None` for a folder, and for a file that was not kept.
    fn in_state(state: &Option<FileState>) -> Option<Self> {
        let state = state.as_ref()?;
        Some(Self {
            hash: state.hash.clone()?,
            bytes: Some(state.bytes),
        })
    }
    fn of(file: &FileRecord) -> Self {
        Self {
            hash: file.hash.clone(),
            bytes: Some(file.bytes),
        }
    }
}

/// The mentions of each of these paths in the view, oldest first.
pub fn mentions_of(
    source: &impl Source,
    paths: &BTreeSet<String>,
    view: View,
) -> Result<HashMap<String, Vec<Mention>>> {
    if paths.is_empty() {
        return Ok(HashMap::new());
    }
    let last = match view.at {
        Some(moment) => moment.last_event(source)?,
        None => Seq::MAX,
    };
    let mut collector = Collector {
        paths,
        declared: HashMap::new(),
        mentions: HashMap::new(),
    };
    let mut lists = Vec::new();
    let log = source.events();
    let names: Vec<_> = paths.iter().map(String::as_str).collect();
    for stretch in source.stretches_naming(&names) {
        log.scan_stretch(stretch, |event| {
            if event.seq <= last {
                collector.read(&event);
            }
            if view.sight == Sight::Everything && event.change.change_list().is_some() {
                lists.push(event);
            }
        })?;
    }
    // How an attempt ended names no file, so the cards that declared one are asked for that.
    let declarers = collector.declared.drain().map(|(card, _)| card).collect();
    for card in source.dossiers_of(declarers)? {
        for event in card.history.iter().filter(|event| event.seq <= last) {
            collector.read_life(event);
        }
    }

    let mut then = Time::default();
    match view.at {
        Some(Moment::Time(time)) => then = time,
        Some(Moment::Event(seq)) => log.scan_stretch(seq..=seq, |event| then = event.time)?,
        None => {}
    }
    for event in &lists {
        let list = event
            .change
            .change_list()
            .expect("only such events were taken");
        for change in log.listed_changes(list)?.unwrap_or_default() {
            // A later event may be the first to show what the file held then.
            let held_it_then = change
                .before
                .as_ref()
                .is_some_and(|before| before.modified <= then);
            if event.seq <= last || change.since <= last || held_it_then {
                collector.read_earlier_state(event, &change, last);
            }
            if event.seq <= last {
                collector.read_change(event, &change);
            }
        }
    }
    for mentions in collector.mentions.values_mut() {
        mentions.sort_by_key(|mention| mention.seq);
    }
    Ok(collector.mentions)
}

struct Collector<'a> {
    paths: &'a BTreeSet<String>,
    /// For each card, those of `paths` that lie among its outputs.
    declared: HashMap<CardId, Vec<&'a String>>,
    mentions: HashMap<String, Vec<Mention>>,
}

impl Collector<'_> {
    /// Follows what a card declares, and suspects that of each attempt which ends badly.
    fn read_life(&mut self, event: &Event) {
        match &event.change {
            Change::Created { .. } | Change::Edited { .. } => self.read(event),
            Change::Failed { .. }
            | Change::Rescued { .. }
            | Change::Cancelled { .. }
            | Change::Blocked { .. } => self.suspect_outputs(event),
            _ => {}
        }
    }

    fn read(&mut self, event: &Event) {
        match &event.change {
            Change::Created { fields, .. } | Change::Edited { fields } => {
                if let Some(card) = event.card {
                    self.remember_outputs(card, fields);
                }
            }
            Change::Measured { touched, .. } => {
                for path in touched {
                    self.add(event, path, || Finding::MayHaveChanged);
                }
            }
            Change::FileSeen {
                path,
                hash: Some(hash),
                ..
            } => self.add(event, path, || {
                let hash = hash.clone();
                Finding::Seen(Content { hash, bytes: None })
            }),
            Change::Started { .. } | Change::FlowNoticed { .. } | Change::MemoryEdited { .. } => {
                for file in event.change.files() {
                    self.add(event, &file.path, || Finding::Seen(Content::of(file)));
                }
            }
            other => {
                for file in other.files() {
                    let written = || Finding::Written(Content::of(file), event.actor.clone());
                    self.add(event, &file.path, written);
                }
            }
        }
    }

    fn read_earlier_state(&mut self, event: &Event, change: &FileChange, last: Seq) {
        let path = change.from.as_ref().unwrap_or(&change.path);
        if self.paths.contains(path)
            && let (Some(before), Some(content)) =
                (&change.before, Content::in_state(&change.before))
        {
            // An undo looked at the file just before its event.
            let is_undo = matches!(event.change, Change::Undone { .. });
            let seen = if is_undo { event.seq - 1 } else { change.since };
            self.mentions
                .entry(path.clone())
                .or_default()
                .push(Mention {
                    seq: Some(seen.min(last)),
                    time: before.modified,
                    attempt: None,
                    finding: Finding::Seen(content),
                });
        }
    }

    fn read_change(&mut self, event: &Event, change: &FileChange) {
        let proven = change.proof.is_some();
        let removed = |moved_to| move || Finding::Removed { proven, moved_to };
        if let Some(origin) = &change.from {
            self.add(event, origin, removed(Some(change.path.clone())));
        }
        if change.after.is_none() {
            self.add(event, &change.path, removed(None));
        }
        let Some(content) = Content::in_state(&change.after) else {
            return;
        };
        if matches!(event.change, Change::Undone { .. }) {
            // The attempt whose edit was put back is not the author of what came back.
            let mut restorer = event.clone();
            restorer.attempt = None;
            self.add(&restorer, &change.path, || {
                Finding::Written(content, event.actor.clone())
            });
        } else if proven {
            self.add(event, &change.path, || {
                Finding::Written(content, event.actor.clone())
            });
        } else {
            self.add(event, &change.path, || Finding::MayHaveChanged);
            self.add(event, &change.path, || Finding::Seen(content));
        }
    }

    fn remember_outputs(&mut self, card: CardId, fields: &CardSpec) {
        if fields.outputs.is_empty() {
            return;
        }
        let from_workspace = |output: &String| join_path(fields.dir.as_deref(), output);
        let outputs: Vec<_> = fields.outputs.iter().map(from_workspace).collect();
        let is_output = |path: &&String| outputs.iter().any(|output| covers(output, path));
        let declared: Vec<_> = self.paths.iter().filter(is_output).collect();
        if !declared.is_empty() {
            self.declared.insert(card, declared);
        }
    }

    /// An attempt that ends badly records no outputs, although it may have written them.
    fn suspect_outputs(&mut self, ending: &Event) {
        if ending.attempt.is_some()
            && let Some(card) = ending.card
            && let Some(declared) = self.declared.get(&card)
        {
            for &path in declared {
                let mention = Mention::by(ending, Finding::MayHaveChanged);
                self.mentions.entry(path.clone()).or_default().push(mention);
            }
        }
    }

    /// Most files in the log are not wanted, so the finding is made only for those that are.
    fn add(&mut self, event: &Event, path: &str, finding: impl FnOnce() -> Finding) {
        if self.paths.contains(path) {
            let mention = Mention::by(event, finding());
            self.mentions
                .entry(path.to_owned())
                .or_default()
                .push(mention);
        }
    }
}
