//! The recorded versions of a file, and what each was made from.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::time::Duration;

use relevo_core::internal::{Dossier, Source, covers, join_path};
use relevo_core::{Actor, Brief, CardId, Change, FileRecord, Log, Result, Seq, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Moment;
use crate::attempts::{AttemptRow, attempts_of};

/// Bounds the answer for a file made from a very large graph.
const MOST_SOURCES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    pub path: String,
    pub hash: String,
    pub bytes: Option<u64>,
    /// The event that first shows it. The file as it is now has none, unless it is a recorded version.
    pub seq: Option<Seq>,
    pub time: Time,
    /// `None` for a change that no card explains: it was made outside.
    pub author: Option<Author>,
    /// Of a file of the shared memory that was saved by no card: who saved it.
    pub saved_by: Option<Actor>,
    /// With no author: an attempt since the version before that could write the file, and left no record of doing so.
    pub suspect: Option<String>,
    /// From the version before, if asked for and both are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    pub card: CardId,
    pub attempt: u32,
    pub title: String,
    pub actor: String,
    pub brief: Option<Brief>,
    pub inputs: Vec<FileRecord>,
    /// When it read them.
    pub began: Seq,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lineage {
    pub path: String,
    /// Oldest first.
    pub versions: Vec<Version>,
    /// The latest version, then those of its inputs, and of theirs. Each stands once.
    pub ancestry: Vec<Version>,
    /// Whether `ancestry` stops short of the sources.
    pub cut_short: bool,
    /// Whether the file is no longer on disk.
    pub gone: bool,
}

/// One event that names a file.
struct Mention {
    event: (Seq, Time),
    attempt: Option<(CardId, u32)>,
    /// `None` where the attempt only may have changed it.
    content: Option<(String, Option<u64>)>,
    /// Who wrote it, if the event says so.
    writer: Option<Actor>,
}

impl Lineage {
    /// As far as the log went `at` that moment. `now` is the file on disk, where that matters.
    pub fn of(
        source: &impl Source,
        path: &str,
        at: Option<Moment>,
        now: Option<(FileRecord, Time)>,
    ) -> Result<Self> {
        let mut mentions = mentions_of(source.events(), &BTreeSet::from([path.to_owned()]), at)?
            .remove(path)
            .unwrap_or_default();
        let gone = at.is_none() && now.is_none();
        mentions.extend(now.map(|(file, time)| Mention {
            event: (0, time),
            attempt: None,
            content: Some((file.hash, Some(file.bytes))),
            writer: None,
        }));
        let versions = versions_of(source, path, mentions)?;
        let mut ancestry: Vec<_> = versions.last().cloned().into_iter().collect();
        let (mut known, mut traced) = (HashMap::from([(path.to_owned(), versions.clone())]), 0);
        while traced < ancestry.len() && ancestry.len() < MOST_SOURCES {
            let authors: Vec<_> = ancestry[traced..]
                .iter()
                .filter_map(|version| version.author.clone())
                .collect();
            let unread = authors
                .iter()
                .flat_map(|author| &author.inputs)
                .map(|file| file.path.clone())
                .filter(|path| !known.contains_key(path));
            for (path, mentions) in mentions_of(source.events(), &unread.collect(), at)? {
                known.insert(path.clone(), versions_of(source, &path, mentions)?);
            }
            traced = ancestry.len();
            for (author, input) in authors
                .iter()
                .flat_map(|author| author.inputs.iter().map(move |input| (author, input)))
            {
                let read =
                    author.version_read(input, known.get(&input.path).map_or(&[], Vec::as_slice));
                ancestry.extend(read.filter(|read| !ancestry.contains(read)).cloned());
            }
        }
        Ok(Self {
            path: path.to_owned(),
            versions,
            gone,
            cut_short: traced < ancestry.len(),
            ancestry,
        })
    }

    /// `content` gives a kept version by its hash.
    pub fn add_diffs(&mut self, mut content: impl FnMut(&str) -> Option<Vec<u8>>) {
        let mut before = Some(Vec::new());
        for version in &mut self.versions {
            let after = content(&version.hash);
            version.diff = before
                .zip(after.as_ref())
                .map(|(before, after)| diff(&before, after));
            before = after;
        }
    }
}

impl Author {
    /// Which of these versions it had for this input.
    pub fn version_read<'a>(
        &self,
        input: &FileRecord,
        versions: &'a [Version],
    ) -> Option<&'a Version> {
        let same = versions
            .iter()
            .filter(|version| version.path == input.path && version.hash == input.hash);
        same.filter(|version| version.seq.is_some_and(|seq| seq <= self.began))
            .max_by_key(|version| version.seq)
    }
}

/// In the unified format.
pub fn diff(before: &[u8], after: &[u8]) -> String {
    match [before, after].map(|bytes| {
        std::str::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
    }) {
        [Some(before), Some(after)] => {
            let changes = similar::TextDiff::configure()
                .timeout(Duration::from_secs(2))
                .diff_lines(before, after);
            changes.unified_diff().to_string()
        }
        _ => "(not text)\n".to_owned(),
    }
}

fn mentions_of(
    log: &Log,
    paths: &BTreeSet<String>,
    at: Option<Moment>,
) -> Result<HashMap<String, Vec<Mention>>> {
    let (mut mentions, mut writers) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
    if paths.is_empty() {
        return Ok(mentions);
    }
    let last = at.map(|moment| moment.last_event(log)).transpose()?;
    log.scan(0, |event| {
        if last.is_some_and(|last| event.seq > last) {
            return ControlFlow::Break(());
        }
        let mut note = |path: &String, content: Option<(&String, Option<u64>)>, wrote| {
            if paths.contains(path) {
                let (attempt, content) = (
                    event.card.zip(event.attempt),
                    content.map(|(hash, bytes)| (hash.clone(), bytes)),
                );
                mentions.entry(path.clone()).or_default().push(Mention {
                    event: (event.seq, event.time),
                    attempt,
                    content,
                    writer: Some(event.actor.clone()).filter(|_| wrote),
                });
            }
        };
        match &event.change {
            Change::Created { fields, .. } | Change::Edited { fields }
                if !fields.outputs.is_empty() =>
            {
                let outputs: Vec<_> = fields
                    .outputs
                    .iter()
                    .map(|output| join_path(fields.dir.as_deref(), output))
                    .collect();
                let declared: Vec<_> = paths
                    .iter()
                    .filter(|path| outputs.iter().any(|output| covers(output, path)))
                    .collect();
                writers.extend((!declared.is_empty()).then_some((event.card, declared)));
            }
            Change::Failed { .. }
            | Change::Rescued { .. }
            | Change::Cancelled { .. }
            | Change::Blocked { .. }
                if event.attempt.is_some() =>
            {
                writers
                    .get(&event.card)
                    .into_iter()
                    .flatten()
                    .for_each(|path| note(path, None, false));
            }
            Change::Measured { touched, .. } => {
                touched.iter().for_each(|path| note(path, None, false))
            }
            Change::FileSeen {
                path,
                hash: Some(hash),
                ..
            } => note(path, Some((hash, None)), false),
            change => {
                let wrote = !matches!(
                    change,
                    Change::Started { .. }
                        | Change::FlowNoticed { .. }
                        | Change::MemoryEdited { .. }
                );
                change
                    .files()
                    .for_each(|file| note(&file.path, Some((&file.hash, Some(file.bytes))), wrote));
            }
        }
        ControlFlow::Continue(())
    })?;
    Ok(mentions)
}

fn versions_of(source: &impl Source, path: &str, mentions: Vec<Mention>) -> Result<Vec<Version>> {
    let (mut versions, mut suspect) = (Vec::<Version>::new(), None);
    for Mention {
        event: (seq, time),
        attempt,
        content,
        writer,
    } in mentions
    {
        let Some((hash, bytes)) = content else {
            suspect = attempt.map(|(card, number)| format!("attempt {number} of card {card}"));
            continue;
        };
        let same = versions.last().filter(|last| last.hash == hash);
        let author = match attempt.filter(|_| writer.is_some()) {
            Some((card, number)) => {
                let card = source.dossier(card.into())?;
                // An approval repeats what was submitted, and a parent what its child wrote.
                let is_repeat = same
                    .and_then(|last| last.author.as_ref())
                    .is_some_and(|last| {
                        (last.card, last.attempt) == (card.status.id, number)
                            || card
                                .changes()
                                .any(|change| matches!(change, Change::Waiting { .. }))
                    });
                attempts_of(&card, &[])
                    .into_iter()
                    .find(|row| row.attempt == number && !is_repeat)
                    .map(|row| author_of(&card, row))
            }
            None => None,
        };
        let saved_by = writer.filter(|_| attempt.is_none());
        let suspect = suspect.take().filter(|_| author.is_none());
        if author.is_some() || same.is_none() {
            versions.push(Version {
                path: path.to_owned(),
                hash,
                bytes,
                seq: (seq > 0).then_some(seq),
                time,
                author,
                saved_by,
                suspect,
                diff: None,
            });
        }
    }
    Ok(versions)
}

fn author_of(card: &Dossier, row: AttemptRow) -> Author {
    let read = card.history.iter().find(|event| {
        event.attempt == Some(row.attempt) && matches!(event.change, Change::Started { .. })
    });
    let AttemptRow {
        card,
        attempt,
        title,
        actor,
        brief,
        inputs,
        first_seq,
        ..
    } = row;
    Author {
        card,
        attempt,
        title,
        actor,
        brief,
        inputs,
        began: read.map_or(first_seq, |event| event.seq),
    }
}
