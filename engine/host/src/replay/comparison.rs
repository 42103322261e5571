//! What came of a replay, beside what came of the attempt.
//!
//! The comparison covers the card's fields, its inputs, what its agent was given, and its outputs.
//! It only informs, so a file that cannot be read counts as gone, and a recorded content that
//! cannot be fetched leaves a difference without its diff.

use std::collections::BTreeMap;
use std::fs;

use relevo_core::internal::{BlobStore, Blobs};
use relevo_core::{Brief, Code};
use relevo_definitions::fields::{FIELDS, Fields, fields_of};
use relevo_definitions::workspace::OWN_FOLDER;
use relevo_projections::attempts::{AttemptRow, Ending};
use relevo_projections::lineage::diff;
use relevo_protocol::past::{Difference, Report};
use serde_json::Value;

use super::scratch::Extent;
use super::stage::Stage;

/// These say when and where a card runs, and cannot change what an attempt does.
const SCHEDULING_FIELDS: [&str; 9] = [
    "after",
    "key",
    "at",
    "hold",
    "queue",
    "flow",
    "max_attempts",
    "priority",
    "labels",
];

/// A difference names an output by this word and its path.
const OUTPUT: &str = "output";

/// Compares the replay, which ended as `now`, with the attempt.
pub(super) fn report(stage: &Stage, now: AttemptRow, has_reviewer: bool) -> Report {
    let was_reviewed = has_reviewer
        && (now.outcome == Ending::Done
            || now
                .reason
                .as_ref()
                .is_some_and(|reason| reason.code == Code::Rejected));
    let then = &stage.past.row;
    let mut comparison = Comparison {
        stage,
        differences: Vec::new(),
    };
    comparison.compare_fields();
    comparison.compare_inputs();
    if let (Some(then), Some(now)) = (&then.brief, &now.brief) {
        comparison.compare_agent(then, now);
    }
    comparison.compare_outputs(&now);
    Report {
        was_reviewed,
        same: Outcome::of(then, was_reviewed) == Outcome::of(&now, was_reviewed),
        then: then.clone(),
        now,
        differences: comparison.differences,
        dir: stage.scratch.kept_in(),
        is_partial: stage.scratch.extent == Extent::Declared,
    }
}

/// Whether the work passed in the replay, whatever it did the first time.
pub fn has_passed(report: &Report) -> bool {
    matches!(
        report.now.outcome,
        Ending::Done | Ending::Skipped | Ending::Submitted | Ending::Waiting | Ending::HandedOff
    )
}

/// Whether it may have failed only because it could not write in a folder that was not copied. A
/// command costs nothing to run again, so it always gets the benefit of the doubt.
pub fn may_need_whole_copy(report: &Report) -> bool {
    let reason = report.now.reason.clone().unwrap_or_default();
    let was_refused = reason.hint.is_some_and(|hint| hint.contains("`writes`"));
    report.is_partial && !has_passed(report) && (report.now.brief.is_none() || was_refused)
}

/// Whether the difference is in a file that the attempt or the replay wrote.
pub fn is_about_an_output(difference: &Difference) -> bool {
    difference.what.starts_with(OUTPUT)
}

/// What two attempts are compared by.
#[derive(PartialEq)]
struct Outcome {
    ending: Ending,
    code: Option<Code>,
    /// A reviewer's verdict.
    approved: Option<bool>,
}

impl Outcome {
    fn of(row: &AttemptRow, is_reviewed: bool) -> Self {
        let code = row.reason.as_ref().map(|reason| reason.code);
        // Without a review in the replay, work that went to one counts as done whatever the verdict.
        let went_to_review =
            row.outcome == Ending::Submitted || (code == Some(Code::Rejected) && !is_reviewed);
        if went_to_review || row.approved.is_some() {
            return Self {
                ending: Ending::Done,
                code: None,
                approved: row.approved,
            };
        }
        Self {
            ending: row.outcome,
            code,
            approved: None,
        }
    }
}

/// Which of two versions the replay ran with.
#[derive(Clone, Copy, PartialEq)]
enum Used {
    Recorded,
    New,
}

struct Comparison<'a> {
    stage: &'a Stage<'a>,
    differences: Vec<Difference>,
}

impl Comparison<'_> {
    fn definitions_used(&self) -> Used {
        if self.stage.request.current {
            Used::New
        } else {
            Used::Recorded
        }
    }

    fn compare_fields(&mut self) {
        let past = &self.stage.past;
        // A flow that is broken or gone has no fields to compare with.
        let Ok(today) = &past.fields_today else {
            return;
        };
        let today = fields_of(today);
        let then = fields_of(&past.fields);
        for name in FIELDS.iter().map(|field| field.name) {
            if !SCHEDULING_FIELDS.contains(&name) {
                self.compare_values(
                    format!("`{name}`"),
                    self.definitions_used(),
                    text_of(&then, name),
                    text_of(&today, name),
                );
            }
        }
    }

    fn compare_inputs(&mut self) {
        let stage = self.stage;
        for input in &stage.past.row.inputs {
            let used = if stage.request.fresh.contains(&input.path) {
                Used::New
            } else {
                Used::Recorded
            };
            let today = fs::read(stage.file_today(&input.path)).ok();
            let what = format!("input {}", input.path);
            self.compare_contents(what, used, Some(&input.hash), today);
        }
    }

    fn compare_agent(&mut self, then: &Brief, now: &Brief) {
        let agent_today = self.stage.client.workspace.agents.get(&then.agent).ok();
        self.compare_contents(
            format!("profile of {}", then.agent),
            self.definitions_used(),
            Some(&then.profile),
            agent_today.map(|agent| agent.text.clone().into_bytes()),
        );
        self.compare_prompts(then, now);
        self.compare_values(
            "harness".to_owned(),
            Used::New,
            Some(then.harness.clone()),
            Some(now.harness.clone()),
        );
        self.compare_values(
            "model".to_owned(),
            Used::New,
            then.model.clone(),
            now.model.clone(),
        );
    }

    /// A prompt whose paths only point into the copy now is the same prompt.
    fn compare_prompts(&mut self, then: &Brief, now: &Brief) {
        let scratch = &self.stage.scratch;
        let kept_by_replay = Blobs::in_store(&scratch.root.join(OWN_FOLDER));
        let prompt = kept_by_replay.get(&now.prompt).ok().flatten();
        let recorded = self.stage.client.content(&then.prompt).ok();
        let expected = recorded.map(|bytes| scratch.redirect(&String::from_utf8_lossy(&bytes)));
        if expected.map(String::into_bytes) != prompt {
            self.compare_contents("prompt".to_owned(), Used::New, Some(&then.prompt), prompt);
        }
    }

    fn compare_outputs(&mut self, now: &AttemptRow) {
        let stage = self.stage;
        let mut hashes_then = BTreeMap::new();
        for file in &now.outputs {
            hashes_then.insert(file.path.clone(), None);
        }
        for file in &stage.past.row.outputs {
            hashes_then.insert(stage.place(&file.path), Some(file.hash.as_str()));
        }
        for (place, hash_then) in hashes_then {
            let content = fs::read(stage.scratch.root.join(&place)).ok();
            self.compare_contents(format!("{OUTPUT} {place}"), Used::New, hash_then, content);
        }
    }

    fn compare_values(
        &mut self,
        what: String,
        used: Used,
        then: Option<String>,
        now: Option<String>,
    ) {
        if then != now {
            self.differences.push(Difference {
                what,
                in_replay: used == Used::New,
                then,
                now,
                diff: None,
            });
        }
    }

    fn compare_contents(
        &mut self,
        what: String,
        used: Used,
        hash_then: Option<&str>,
        content_now: Option<Vec<u8>>,
    ) {
        let hash_now = content_now.as_deref().map(blake3::hash);
        let hash_now = hash_now.map(|hash| hash.to_string());
        if hash_then == hash_now.as_deref() {
            return;
        }
        let content_then = hash_then.and_then(|hash| self.stage.client.content(hash).ok());
        let diff = match (content_then, content_now) {
            (Some(then), Some(now)) => Some(diff(&then, &now)),
            _ => None,
        };
        self.differences.push(Difference {
            what,
            in_replay: used == Used::New,
            then: hash_then.map(str::to_owned),
            now: hash_now,
            diff,
        });
    }
}

fn text_of(fields: &Fields, name: &str) -> Option<String> {
    match fields.get(name)? {
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}
