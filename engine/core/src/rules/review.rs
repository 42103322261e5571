//! The review gate.
//!
//! A card that needs a review submits its result in place of completing. For a person's review the
//! card then blocks. For an agent's it waits for a child card, whose verdict decides the result. An
//! approval holds only for the files as they were submitted, and a rejection spends an attempt.

use std::sync::Arc;

use super::decision::Decision;
use crate::error::{Error, Result};
use crate::model::{CardId, CardSpec, Change, Code, FileRecord, HUMAN_REVIEW, Outcome, Reason};
use crate::state::{Standing, Submission};

const UNCHANGED: &str = "This result is unchanged since it was last rejected.";

/// What a reviewing agent made of a result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ruling {
    Approved,
    Rejected,
}

impl Decision<'_> {
    /// Records the card's result, and asks its reviewer for a verdict.
    pub(super) fn submit(
        &mut self,
        id: CardId,
        reviewer: String,
        summary: Option<String>,
        outputs: Vec<FileRecord>,
    ) {
        let is_unchanged = self.repeats_rejected_work(id, &summary, &outputs);
        let caveat = if is_unchanged {
            ", and is unchanged since it was rejected"
        } else {
            ""
        };
        self.emit_in_attempt(id, Change::Submitted { summary, outputs });
        if reviewer == HUMAN_REVIEW {
            self.ask_a_person(id, format!("its result awaits a person's review{caveat}"));
            return;
        }
        let fields = CardSpec {
            body: is_unchanged.then(|| UNCHANGED.to_owned()),
            agent: Some(reviewer),
            reviews: true,
            priority: self.state.cards[id].priority,
            ..CardSpec::titled(format!("Review the result of card {id}"))
        };
        let created = Change::Created {
            fields: Arc::new(fields),
            parent: Some(id),
        };
        let review = self.state.card_count() + 1;
        self.as_engine(|engine| engine.emit(review, created));
    }

    fn repeats_rejected_work(
        &self,
        id: CardId,
        summary: &Option<String>,
        outputs: &[FileRecord],
    ) -> bool {
        let extra = self.state.cards[id].extra();
        let Some(rejected) = &extra.rejected else {
            return false;
        };
        // Work that leaves neither a file nor a commit is all in its summary.
        if rejected.outputs.is_empty() && rejected.commit.is_none() {
            return rejected.summary == *summary;
        }
        // An attempt that skips submits no files, and so leaves the rejected ones.
        rejected.commit == extra.commit && (outputs.is_empty() || rejected.outputs == outputs)
    }

    /// Call while card `id` waits for its review. A reviewer that has ended without a verdict has
    /// not approved, so a person is asked.
    pub(super) fn settle_review(&mut self, id: CardId, review: CardId) {
        if self.state.cards[review].standing == Standing::Open {
            return;
        }
        let cause = match self.state.status(review).reason {
            Some(reason) => format!(" ({})", reason.message),
            None => String::new(),
        };
        let message = if self.state.is_in_merge_queue(review) {
            format!("its merge, card {review}, did not finish{cause}; approving it queues it again")
        } else {
            format!("its reviewer, card {review}, gave no verdict{cause}, so a person must")
        };
        self.ask_a_person(id, message);
    }

    fn ask_a_person(&mut self, id: CardId, message: String) {
        let this = format!("{id} --attempt {}", self.state.cards[id].attempts);
        let hint = format!("`relevo approve {this}`, or `relevo reject {this} \"what to change\"`");
        let reason = Reason::new(Code::Review, message).with_hint(hint);
        self.as_engine(|engine| engine.emit(id, Change::Blocked { reason }));
    }

    /// Completes a review, and applies its ruling to the card above it. `files` are the submitted
    /// files as they are now.
    pub(super) fn end_review(
        &mut self,
        review: CardId,
        ruling: Ruling,
        text: &str,
        files: &[FileRecord],
    ) -> Result<()> {
        let Some(id) = self.reviewed_by(review) else {
            return Err(Error::refused(format!("card {review} is not a review")));
        };
        let summary = match ruling {
            Ruling::Approved => format!("approved: {text}"),
            Ruling::Rejected => format!("rejected: {text}"),
        };
        self.complete(review, Outcome::Completed, Some(summary), Vec::new());
        if ruling == Ruling::Rejected {
            self.fail(id, Reason::new(Code::Rejected, text));
        } else if let Some(path) = self.changed_since_submitted(id, files) {
            let message = format!("{path} changed during the review, which voids its approval");
            self.fail(id, Reason::new(Code::Rejected, message));
        } else {
            self.accept(id);
        }
        Ok(())
    }

    /// The card that is waiting for this one's verdict.
    pub(super) fn reviewed_by(&self, review: CardId) -> Option<CardId> {
        let parent = self.state.cards[review].parent()?;
        let is_its_reviewer = self.state.cards[parent].extra().reviewer == Some(review);
        is_its_reviewer.then_some(parent)
    }

    /// The path of the first submitted file that is not among `files` as it was.
    pub(super) fn changed_since_submitted(&self, id: CardId, files: &[FileRecord]) -> Option<&str> {
        let submission = self.state.cards[id].extra().submitted.as_ref()?;
        let changed = submission
            .outputs
            .iter()
            .find(|file| !files.contains(file))?;
        Some(&changed.path)
    }

    /// Approves what the card submitted, which then completes it or goes on to its merge.
    pub(super) fn accept(&mut self, id: CardId) {
        self.emit(id, Change::Approved {});
        match self.state.cards[id].extra().merge.clone() {
            Some(branch) => self.queue_for_merge(id, branch),
            None => self.complete_as_submitted(id),
        }
    }

    pub(super) fn complete_as_submitted(&mut self, id: CardId) {
        let submission = self.state.cards[id].extra().submitted.as_deref();
        let Submission {
            summary, outputs, ..
        } = submission.cloned().unwrap_or_default();
        self.complete(id, Outcome::Completed, summary, outputs);
    }
}
