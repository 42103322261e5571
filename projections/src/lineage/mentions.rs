//! Finds the events that say something about some files, in one scan of the log.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use relevo_core::internal::{Attempt, covers, join_path};
use relevo_core::{Actor, CardId, CardSpec, Change, Event, FileRecord, Log, Result, Seq, Time};

use crate::Moment;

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
        let attempt = event.card.zip(event.attempt);
        Self {
            seq: Some(event.seq),
            time: event.time,
            attempt: attempt.map(|(card, number)| Attempt { card, number }),
            finding,
        }
    }
}

impl Content {
    fn of(file: &FileRecord) -> Self {
        Self {
            hash: file.hash.clone(),
            bytes: Some(file.bytes),
        }
    }
}

/// The mentions of each of these paths up to a moment, oldest first.
pub fn mentions_of(
    log: &Log,
    paths: &BTreeSet<String>,
    at: Option<Moment>,
) -> Result<HashMap<String, Vec<Mention>>> {
    if paths.is_empty() {
        return Ok(HashMap::new());
    }
    let last = match at {
        Some(moment) => moment.last_event(log)?,
        None => Seq::MAX,
    };
    let mut collector = Collector {
        paths,
        declared: HashMap::new(),
        mentions: HashMap::new(),
    };
    log.scan(0, |event| {
        if event.seq > last {
            return ControlFlow::Break(());
        }
        collector.read(&event);
        ControlFlow::Continue(())
    })?;
    Ok(collector.mentions)
}

struct Collector<'a> {
    paths: &'a BTreeSet<String>,
    /// For each card, those of `paths` that lie among its outputs.
    declared: HashMap<CardId, Vec<&'a String>>,
    mentions: HashMap<String, Vec<Mention>>,
}

impl Collector<'_> {
    fn read(&mut self, event: &Event) {
        match &event.change {
            Change::Created { fields, .. } | Change::Edited { fields } => {
                if let Some(card) = event.card {
                    self.remember_outputs(card, fields);
                }
            }
            Change::Failed { .. }
            | Change::Rescued { .. }
            | Change::Cancelled { .. }
            | Change::Blocked { .. } => {
                self.suspect_outputs(event);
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
