//! Recording what an attempt starts from: its inputs, and the outputs that it may overwrite.

use std::collections::HashSet;
use std::io;

use relevo_core::internal::{Change, Evidence, FileRecord, Reason, covers, join_path};
use serde_json::json;

use super::context::Driver;
use super::step::not_started;
use crate::files::missing_input;
use crate::folder::write_json;
use crate::walls::read_body;

const LARGEST_BODY: u64 = 1 << 20;

impl Driver<'_> {
    /// Records the files on the board, and in the card's file. Returns evidence if one of them
    /// keeps the work from starting.
    pub(super) fn record_inputs(&self) -> io::Result<Option<Evidence>> {
        let fields = &self.plan.fields;
        if let Some(reason) = missing_input(&self.plan.workspace, fields, false) {
            // What a branch lacks does not turn up by waiting.
            if self.own_tree().is_some() {
                return Ok(Some(Evidence::Unfit(Reason::new(
                    reason.code,
                    reason.message,
                ))));
            }
            return Ok(Some(Evidence::Missing(reason)));
        }
        if let Some(file) = &fields.body_file
            && self.size_of(file).is_some_and(|size| size > LARGEST_BODY)
        {
            let cause = format!("the body in {file} passes the limit of 1 MiB");
            return Ok(Some(not_started(cause)));
        }
        let mut declared = fields.inputs.clone();
        declared.extend(fields.body_file.clone());
        declared.extend(self.item_file().cloned());
        let present = self.present_outputs();
        // A card without files need not wait for the recorder, which waits for the secrets.
        if declared.is_empty() && present.is_empty() {
            return Ok(None);
        }
        // An old output that cannot be read is no reason not to write a new one.
        let existing = self.recorder().inputs(&present)?.unwrap_or_default();
        let inputs = match self.recorder().inputs(&declared)? {
            Ok(inputs) => inputs,
            Err(cause) => return Ok(Some(not_started(cause))),
        };
        if inputs.is_empty() && existing.is_empty() {
            return Ok(None);
        }
        self.complete_card_file(&inputs)?;
        self.board.record(Change::Started {
            inputs,
            existing,
            input_list: None,
        })?;
        Ok(None)
    }

    /// The file that a `watch` or an `each` gave the card. It is an input, although it is not
    /// declared as one.
    pub(super) fn item_file(&self) -> Option<&String> {
        let fields = &self.plan.fields;
        let item = fields.env.get("RELEVO_ITEM")?;
        if !fields.steps.is_empty() || self.is_among_inputs(item) {
            return None;
        }
        self.place.locate(item).is_file().then_some(item)
    }

    /// The outputs that exist already. They are kept so that overwriting them can be undone.
    fn present_outputs(&self) -> Vec<String> {
        let mut present = Vec::new();
        for output in &self.plan.fields.outputs {
            let can_be_kept = self
                .size_of(output)
                .is_some_and(|size| size <= self.plan.file_limit);
            if can_be_kept && !self.is_among_inputs(output) {
                present.push(output.clone());
            }
        }
        present
    }

    /// Adds to `RELEVO_CARD_FILE` what is known only once the inputs have been read.
    fn complete_card_file(&self, inputs: &[FileRecord]) -> io::Result<()> {
        let mut card = self.plan.card_file.clone();
        if let Some(body) = read_body(self.plan) {
            card["body"] = self.redactor().text(&body).into();
        }
        // The engine has listed those that it put back. These are still as the failure left them.
        let mut changed = card["changed_by_failed_attempt"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let unchanged: HashSet<_> = inputs.iter().map(|file| (&file.path, &file.hash)).collect();
        for before in &self.plan.earlier_inputs {
            if !unchanged.contains(&(&before.path, &before.hash))
                && self.is_among_outputs(before)
                && changed.iter().all(|listed| listed["path"] != before.path)
            {
                changed.push(json!(before));
            }
        }
        card["input_files"] = json!(inputs);
        card["changed_by_failed_attempt"] = json!(changed);
        write_json(&self.folder.card_file(), &card)
    }

    fn is_among_inputs(&self, declared: &str) -> bool {
        let inputs = &self.plan.fields.inputs;
        inputs.iter().any(|input| covers(input, declared))
    }

    fn is_among_outputs(&self, file: &FileRecord) -> bool {
        let dir = self.plan.fields.dir.as_deref();
        let outputs = &self.plan.fields.outputs;
        outputs
            .iter()
            .any(|output| covers(&join_path(dir, output), &file.path))
    }

    /// `None` unless the path is that of a file.
    fn size_of(&self, declared: &str) -> Option<u64> {
        let metadata = self.place.locate(declared).metadata().ok()?;
        metadata.is_file().then_some(metadata.len())
    }
}
