//! Everything after the work.
//!
//! What the work reported decides what is looked at. A claim of success is never taken on trust:
//! the outputs must be fresh, and the check and the `before_close` hook must pass.

use std::io;

use relevo_core::internal::{Evidence, FileRecord, Found, Intent, Step, StepEnd, Wake, outage};

use relevo_harness::{items, text};

use super::context::Driver;
use crate::files::{Baseline, describe_file};
use crate::folder::read_json;

/// The steps that judge the outputs, in their order.
const CHECKS: [Step; 2] = [Step::Check, Step::BeforeClose];

impl Driver<'_> {
    /// Gathers the evidence once the work's process has ended, here or on a remote worker.
    pub fn conclude(&self, end: StepEnd) -> io::Result<Evidence> {
        let (intent, waits) = self.board.progress()?;
        // A script may well exit 1 after `fail` or `ask`. Only success needs the process to agree.
        if let Some(intent @ (Intent::Fail { .. } | Intent::Ask { .. })) = intent {
            return Ok(Evidence::Declared(intent));
        }
        if !end.went_well() {
            // What an agent reported before its harness failed still stands.
            let report_stands = intent.is_some() && outage(&end).is_some();
            if !report_stands {
                return Ok(Evidence::Step(Step::Work, end));
            }
        }
        match intent {
            None => self.conclude_unreported(end, waits),
            Some(Intent::Complete { summary, outputs }) => self.close(summary, &outputs, waits),
            // There was something to do after all, and it is verified like any other work.
            Some(Intent::Skip { text }) if self.wrote_an_output()? || self.has_work_on_branch() => {
                self.close(Some(text), &[], waits)
            }
            Some(Intent::Skip { text }) => self.skip(text),
            Some(Intent::Review { approved, text }) => {
                if let Some(failure) = self.run_gate(Step::BeforeClose)? {
                    return Ok(failure);
                }
                let files = self.reviewed_files();
                let (approved, text) = match self.void_review() {
                    Some(cause) if approved => (false, cause),
                    _ => (approved, text),
                };
                Ok(Evidence::Reviewed {
                    approved,
                    text,
                    files,
                })
            }
            Some(intent) => Ok(Evidence::Declared(intent)),
        }
    }

    /// Verifies work that is said to be done.
    ///
    /// `more_outputs` are those that could not be named in advance. If the card `waits` for
    /// children, its outputs are verified only when they are done.
    pub fn close(
        &self,
        summary: Option<String>,
        more_outputs: &[String],
        waits: bool,
    ) -> io::Result<Evidence> {
        if waits {
            return self.wait_for_children(summary, more_outputs);
        }
        let baseline = self.baseline();
        let mut found = self.examine_outputs(more_outputs, &baseline)?;
        let Some(fresh) = files_if_all_are_fresh(&found) else {
            return Ok(Evidence::Outputs { found, summary });
        };
        if !self.plan.fields.derives_from.is_empty()
            && let Some((output, source)) = self.board.underived(&fresh)?
        {
            return Ok(Evidence::NotDerived { output, source });
        }
        let failure = match self.own_tree() {
            Some(tree) => self.check_commit(tree, more_outputs, || self.run_checks())?,
            None => self.run_checks()?,
        };
        if let Some(failure) = failure {
            return Ok(failure);
        }
        // A check may be a formatter, and the record must show what it left.
        if CHECKS.iter().any(|&step| self.command_of(step).is_some()) {
            found = self.examine_outputs(more_outputs, &baseline)?;
        }
        Ok(Evidence::Outputs { found, summary })
    }

    fn run_checks(&self) -> io::Result<Option<Evidence>> {
        for step in CHECKS {
            if let Some(failure) = self.run_gate(step)? {
                return Ok(Some(failure));
            }
        }
        Ok(None)
    }

    /// Accepts that there was nothing to do, if the `before_close` hook does.
    pub fn skip(&self, text: String) -> io::Result<Evidence> {
        if let Some(failure) = self.run_gate(Step::BeforeClose)? {
            return Ok(failure);
        }
        Ok(Evidence::Declared(Intent::Skip { text }))
    }

    /// The work ended well and said nothing. That is usual for a command, but not for an agent.
    fn conclude_unreported(&self, end: StepEnd, waits: bool) -> io::Result<Evidence> {
        let earlier_summary = &self.plan.said_earlier.summary;
        let Some(report) = end.report else {
            return self.close(earlier_summary.clone(), &[], waits);
        };
        // A check alone may pass on work that was never done. So an agent without outputs must
        // say that it is done.
        if !waits && self.plan.fields.outputs.is_empty() {
            return Ok(Evidence::Unreported(report, None));
        }
        if !waits && self.has_only_earlier_outputs() {
            return Ok(Evidence::Unreported(report, None));
        }

        let verified = self.close(earlier_summary.clone(), &[], waits)?;
        Ok(Evidence::Unreported(report, Some(Box::new(verified))))
    }

    /// What an agent wrote before it asked or was sent back may be a stub. It stands as the result
    /// only if the agent says so, or if one of its children wrote it.
    fn has_only_earlier_outputs(&self) -> bool {
        if self.plan.baseline_of >= self.plan.attempt.number {
            return false;
        }
        let card = &self.plan.card_file;
        let children = items(&card["ended_children"])
            .iter()
            .chain(items(&card["other_children"]));
        let of_children: Vec<_> = children
            .flat_map(|child| items(&child["outputs"]))
            .map(|file| text(&file["path"]))
            .collect();

        let this_attempt = Baseline::since(self.plan.claimed);
        !self.plan.fields.outputs.iter().any(|output| {
            self.place.files(output).iter().any(|file| {
                this_attempt.is_fresh(&self.place, output, file)
                    || of_children.contains(&&*self.place.recorded_path(file))
            })
        })
    }

    fn wait_for_children(
        &self,
        summary: Option<String>,
        more_outputs: &[String],
    ) -> io::Result<Evidence> {
        let fields = &self.plan.fields;
        // Such a card closes with its last child, so this is the hook's only chance.
        let is_last_attempt = fields.wake_policy() == Wake::Never
            && !fields.needs_verifying()
            && more_outputs.is_empty();
        if is_last_attempt && let Some(failure) = self.run_gate(Step::BeforeClose)? {
            return Ok(failure);
        }
        Ok(Evidence::Children {
            summary,
            outputs: more_outputs.to_vec(),
        })
    }

    /// What there is of each output, under its recorded name.
    fn examine_outputs(
        &self,
        more_outputs: &[String],
        baseline: &Baseline,
    ) -> io::Result<Vec<(String, Found)>> {
        let declared = &self.plan.fields.outputs;
        let added_earlier = &self.plan.said_earlier.outputs;
        let mut found = Vec::new();
        for output in declared.iter().chain(added_earlier).chain(more_outputs) {
            let name = self.place.recorded_name(output);
            found.push((name, self.recorder().output(output, baseline)?));
        }
        Ok(found)
    }

    fn wrote_an_output(&self) -> io::Result<bool> {
        let Some(baseline) = read_json(&self.folder.baseline_file()) else {
            return Ok(false);
        };
        for output in &self.plan.fields.outputs {
            if let Found::Fresh(_) = self.recorder().output(output, &baseline)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The files under review as they are now, which is what the verdict is about.
    fn reviewed_files(&self) -> Vec<FileRecord> {
        let paths = self.plan.under_review.iter().flatten();
        paths
            .filter_map(|path| describe_file(&self.plan.workspace, path))
            .collect()
    }
}

fn files_if_all_are_fresh(outputs: &[(String, Found)]) -> Option<Vec<FileRecord>> {
    let mut fresh = Vec::new();
    for (_, found) in outputs {
        let Found::Fresh(files) = found else {
            return None;
        };
        fresh.extend_from_slice(files);
    }
    Some(fresh)
}
