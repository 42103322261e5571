//! The recorded versions of a file, and what each was made from.
//!
//! One search of the log finds every event that mentions the file, and those become its versions.
//! The attempt that wrote a version has recorded its inputs, whose versions are found in the same
//! way. Each generation of inputs costs one more search.

mod mentions;
mod versions;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use relevo_core::internal::Source;
use relevo_core::{CardId, FileRecord, Result, Seq, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::mentions::{Finding, Mention, mentions_of};
pub use self::mentions::{Sight, View};
use self::versions::versions_of;
pub use self::versions::{Author, Version};

/// Bounds the answer for a file made from a very large graph.
const MOST_SOURCES: usize = 2000;
/// After this long, a diff settles for a result that is right but not the shortest.
const DIFF_TIME_LIMIT: Duration = Duration::from_secs(2);

/// The history of one file.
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
    /// Each time that it was recorded as deleted or moved away.
    #[serde(default)]
    pub removals: Vec<Removal>,
}

/// An event at which a file was no longer at its path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Removal {
    pub seq: Seq,
    pub time: Time,
    /// The card that was running. An undo that a person asked for has none.
    pub card: Option<CardId>,
    /// Whether it is proven the card's doing, and did not only happen while that ran.
    pub proven: bool,
    /// Where it went, if it was moved.
    pub moved_to: Option<String>,
}

impl Lineage {
    /// The lineage as far as the view goes. When it is asked about the present,
    /// `now` is the file on disk, with the time of its last change.
    pub fn of(
        source: &impl Source,
        path: &str,
        view: View,
        now: Option<(FileRecord, Time)>,
    ) -> Result<Self> {
        let gone = view.at.is_none() && now.is_none();
        let paths = BTreeSet::from([path.to_owned()]);
        let mut by_path = mentions_of(source, &paths, view)?;
        let mut mentions = by_path.remove(path).unwrap_or_default();
        if let Some((file, changed)) = now {
            mentions.push(Mention::on_disk(file, changed));
        }
        let mut lineage = Self {
            path: path.to_owned(),
            removals: mentions.iter().filter_map(as_removal).collect(),
            versions: versions_of(source, path, mentions)?,
            ancestry: Vec::new(),
            cut_short: false,
            gone,
        };
        lineage.trace_ancestry(source, view)?;
        Ok(lineage)
    }

    /// Gives each version its diff from the one before. `content` finds a kept version by its hash.
    pub fn add_diffs(&mut self, mut content: impl FnMut(&str) -> Option<Vec<u8>>) {
        let mut before = Some(Vec::new());
        for version in &mut self.versions {
            let after = content(&version.hash);
            version.diff = match (&before, &after) {
                (Some(before), Some(after)) => Some(diff(before, after)),
                _ => None,
            };
            before = after;
        }
    }

    /// Follows the inputs of the latest version, a generation at a time.
    fn trace_ancestry(&mut self, source: &impl Source, view: View) -> Result<()> {
        let mut known = HashMap::from([(self.path.clone(), self.versions.clone())]);
        self.ancestry.extend(self.versions.last().cloned());
        // The versions before this index have had their inputs added.
        let mut traced = 0;
        while traced < self.ancestry.len() && self.ancestry.len() < MOST_SOURCES {
            let generation = self.ancestry[traced..].iter();
            let authors: Vec<_> = generation
                .filter_map(|version| version.author.clone())
                .collect();
            traced = self.ancestry.len();

            let unread = authors
                .iter()
                .flat_map(|author| &author.inputs)
                .filter(|input| !known.contains_key(&input.path))
                .map(|input| input.path.clone())
                .collect();
            for (path, mentions) in mentions_of(source, &unread, view)? {
                let versions = versions_of(source, &path, mentions)?;
                known.insert(path, versions);
            }
            for author in &authors {
                self.add_inputs(author, &known);
            }
        }
        self.cut_short = traced < self.ancestry.len();
        Ok(())
    }

    fn add_inputs(&mut self, author: &Author, known: &HashMap<String, Vec<Version>>) {
        for input in &author.inputs {
            if let Some(versions) = known.get(&input.path)
                && let Some(read) = author.version_read(input, versions)
                && !self.ancestry.contains(read)
            {
                self.ancestry.push(read.clone());
            }
        }
    }
}

fn as_removal(mention: &Mention) -> Option<Removal> {
    let Finding::Removed { proven, moved_to } = &mention.finding else {
        return None;
    };
    Some(Removal {
        seq: mention.seq?,
        time: mention.time,
        card: mention.attempt.map(|attempt| attempt.card),
        proven: *proven,
        moved_to: moved_to.clone(),
    })
}

/// The changes between two versions, in the unified format.
pub fn diff(before: &[u8], after: &[u8]) -> String {
    let (Some(before), Some(after)) = (as_text(before), as_text(after)) else {
        return "(not text)\n".to_owned();
    };
    let changes = similar::TextDiff::configure()
        .timeout(DIFF_TIME_LIMIT)
        .diff_lines(before, after);
    changes.unified_diff().to_string()
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Some(text),
        _ => None,
    }
}
