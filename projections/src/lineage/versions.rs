//! Turns the mentions of a file into its versions, each with the attempt that wrote it.
//!
//! A mention makes a new version if the content differs from the last, or if another attempt has
//! written the same content again.

use relevo_core::internal::{Attempt, Source};
use relevo_core::{Actor, Brief, CardId, Change, Event, FileRecord, Result, Seq, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mentions::{Finding, Mention};
use crate::attempts::attempts_of;

/// One content that a file has had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Version {
    pub path: String,
    /// BLAKE3 of its content, in hex.
    pub hash: String,
    /// Its size, if that was recorded.
    pub bytes: Option<u64>,
    /// The event that first shows it. The file as it is now has none, unless it is a recorded
    /// version.
    pub seq: Option<Seq>,
    pub time: Time,
    /// `None` for a change that no card explains: it was made outside.
    pub author: Option<Author>,
    /// Who saved it, if no card did and it is a file of the shared memory or one that an undo wrote.
    pub saved_by: Option<Actor>,
    /// If it has no author, an attempt since the version before that could write the file and left
    /// no record of doing so.
    pub suspect: Option<String>,
    /// The changes from the version before, if they were asked for and both versions are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// The attempt that wrote a version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Author {
    pub card: CardId,
    pub attempt: u32,
    pub title: String,
    pub actor: String,
    /// What its agent was given.
    pub brief: Option<Brief>,
    /// The files that it read.
    pub inputs: Vec<FileRecord>,
    /// The event at which it read them.
    pub began: Seq,
}

impl Author {
    /// Which of these versions it had for this input.
    pub fn version_read<'a>(
        &self,
        input: &FileRecord,
        versions: &'a [Version],
    ) -> Option<&'a Version> {
        versions
            .iter()
            .filter(|version| version.path == input.path && version.hash == input.hash)
            .filter(|version| version.seq.is_some_and(|seq| seq <= self.began))
            .max_by_key(|version| version.seq)
    }
}

/// The versions of the file at `path`, oldest first.
pub fn versions_of(
    source: &impl Source,
    path: &str,
    mentions: Vec<Mention>,
) -> Result<Vec<Version>> {
    let mut versions: Vec<Version> = Vec::new();
    let mut latest_suspect = None;
    for mention in mentions {
        let (content, writer) = match mention.finding {
            Finding::MayHaveChanged => {
                latest_suspect = mention.attempt;
                continue;
            }
            Finding::Removed { .. } => continue,
            Finding::Seen(content) => (content, None),
            Finding::Written(content, writer) => (content, Some(writer)),
        };
        let unchanged = versions.last().filter(|last| last.hash == content.hash);
        let mut author = None;
        let mut saved_by = None;
        match (writer, mention.attempt) {
            (Some(_), Some(attempt)) => author = new_author(source, attempt, unchanged)?,
            (Some(writer), None) => saved_by = Some(writer),
            (None, _) => {}
        }
        // Any sight of the content ends the suspicion, and an author answers it.
        let suspect = match (latest_suspect.take(), &author) {
            (Some(Attempt { card, number }), None) => {
                Some(format!("attempt {number} of card {card}"))
            }
            _ => None,
        };
        let is_new = author.is_some() || unchanged.is_none();
        // An attempt that ran beside its author may have been the first to see it.
        if author.is_some()
            && unchanged.is_some_and(|seen| seen.author.is_none() && seen.suspect.is_some())
        {
            versions.pop();
        }
        if is_new {
            versions.push(Version {
                path: path.to_owned(),
                hash: content.hash,
                bytes: content.bytes,
                seq: mention.seq,
                time: mention.time,
                author,
                saved_by,
                suspect,
                diff: None,
            });
        }
    }
    Ok(versions)
}

/// The attempt as an author, unless its record only repeats `unchanged`, the version before. An
/// approval repeats what was submitted, and a parent repeats what its child wrote.
fn new_author(
    source: &impl Source,
    attempt: Attempt,
    unchanged: Option<&Version>,
) -> Result<Option<Author>> {
    let card = source.dossier(attempt.card.into())?;
    // A result that a person corrected is completed in the attempt's name, and stays the person's.
    let is_correction = |change: &Change| matches!(change, Change::Corrected { .. });
    if unchanged.is_some_and(|version| version.saved_by.is_some())
        && card.changes().any(is_correction)
    {
        return Ok(None);
    }
    if let Some(earlier) = unchanged.and_then(|version| version.author.as_ref()) {
        let is_same_attempt = earlier.card == attempt.card && earlier.attempt == attempt.number;
        let is_parent = card
            .changes()
            .any(|change| matches!(change, Change::Waiting { .. }));
        if is_same_attempt || is_parent {
            return Ok(None);
        }
    }
    let mut rows = attempts_of(&card, &[]).into_iter();
    let Some(row) = rows.find(|row| row.attempt == attempt.number) else {
        return Ok(None);
    };
    let is_its_start = |event: &&Event| {
        event.attempt == Some(attempt.number) && matches!(event.change, Change::Started { .. })
    };
    let start = card.history.iter().find(is_its_start);
    Ok(Some(Author {
        card: row.card,
        attempt: row.attempt,
        title: row.title,
        actor: row.actor,
        brief: row.brief,
        inputs: row.inputs,
        began: start.map_or(row.first_seq, |event| event.seq),
    }))
}
