//! Everything before the work.
//!
//! The baseline is written last. So if it exists, an earlier engine has done all of this.

use std::io;

use relevo_core::internal::{Attempt, Evidence, Intent, Purpose, Step};

use super::context::Driver;
use super::step::not_started;
use crate::files::Baseline;
use crate::folder::{AttemptFolder, read_json, write_json};

impl Driver<'_> {
    /// Does everything before the work. Returns evidence if the attempt ends here.
    pub fn prepare(&self) -> io::Result<Option<Evidence>> {
        if let Some(text) = self.plan.skip.clone() {
            return Ok(Some(Evidence::Declared(Intent::Skip { text })));
        }
        if let Some(tree) = &self.plan.worktree
            && let Purpose::Merge(landing) = &tree.purpose
        {
            return self.merge(tree, landing).map(Some);
        }
        if self.folder.baseline_file().exists() {
            return Ok(None);
        }
        write_json(&self.folder.card_file(), &self.plan.card_file)?;
        if let Some(evidence) = self.ready_worktree()? {
            return Ok(Some(evidence));
        }
        if self.plan.confinement.holds(Step::Work)
            && let Some(cause) = self.guard().walls().obstacle()
        {
            return Ok(Some(not_started(cause.to_owned())));
        }
        // A closing attempt has no work, since the card's children did that.
        if !self.plan.closing
            && let Some(evidence) = self.check_conditions()?
        {
            return Ok(Some(evidence));
        }
        self.board.open_record()?;
        if let Some(evidence) = self.make_output_folders()? {
            return Ok(Some(evidence));
        }
        write_json(&self.folder.baseline_file(), &self.take_baseline()?)?;
        Ok(None)
    }

    fn check_conditions(&self) -> io::Result<Option<Evidence>> {
        if let Some(evidence) = self.run_gate(Step::When)? {
            return Ok(Some(evidence));
        }
        if let Some(evidence) = self.record_inputs()? {
            return Ok(Some(evidence));
        }
        self.run_gate(Step::BeforeAttempt)
    }

    fn make_output_folders(&self) -> io::Result<Option<Evidence>> {
        for output in &self.plan.fields.outputs {
            let Err(error) = self.place.make_folder_for(output) else {
                continue;
            };
            let cause = format!("the folder for {output} cannot be made: {error}");
            // A full disk is not the card's fault.
            if error.kind() == io::ErrorKind::StorageFull {
                return Err(io::Error::other(cause));
            }
            return Ok(Some(not_started(cause)));
        }
        Ok(None)
    }

    /// If the plan counts an earlier attempt's outputs as fresh, this takes over that baseline.
    fn take_baseline(&self) -> io::Result<Baseline> {
        let Attempt { card, number: this } = self.plan.attempt;
        for number in self.plan.baseline_of..this {
            let earlier = AttemptFolder::new(self.store, Attempt { card, number });
            if let Some(baseline) = read_json(&earlier.baseline_file()) {
                return Ok(baseline);
            }
        }
        Baseline::take(&self.place, &self.plan.fields.outputs, self.folder.path())
    }
}
