//! The review gate. An agent's review is a child card, whose verdict decides its parent's result.

use std::sync::Arc;

use super::Decision;
use crate::error::{Error, Result};
use crate::model::*;
use crate::state::Standing;

impl Decision<'_> {
    pub(super) fn submit(
        &mut self,
        id: CardId,
        reviewer: String,
        summary: Option<String>,
        outputs: Vec<FileRecord>,
    ) {
        self.emit_in_attempt(id, Change::Submitted { summary, outputs });
        if reviewer == HUMAN_REVIEW {
            return self.ask_a_person(id, "its result awaits a person's review".to_owned());
        }
        let title = CardSpec::titled(format!("Review the result of card {id}"));
        let fields = CardSpec {
            agent: Some(reviewer),
            reviews: true,
            priority: self.state.cards[id].priority,
            ..title
        };
        let review = self.state.card_count() + 1;
        self.as_engine(|engine| {
            engine.emit(
                review,
                Change::Created {
                    fields: Arc::new(fields),
                    parent: Some(id),
                },
            )
        });
    }

    /// A reviewer that ends with no verdict has not approved.
    pub(super) fn settle_review(&mut self, id: CardId, review: CardId) {
        if self.state.cards[review].standing != Standing::Open {
            let cause = self
                .state
                .status(review)
                .reason
                .map(|reason| format!(" ({})", reason.message))
                .unwrap_or_default();
            self.ask_a_person(
                id,
                format!("its reviewer, card {review}, gave no verdict{cause}, so a person must"),
            );
        }
    }

    fn ask_a_person(&mut self, id: CardId, message: String) {
        let reason = Reason::new(Code::Review, message).with_hint(format!(
            "`relevo approve {id}`, or `relevo reject {id} \"what to change\"`"
        ));
        self.as_engine(|engine| engine.emit(id, Change::Blocked { reason }));
    }

    /// `files` are the submitted files as they are now.
    pub(super) fn give_verdict(
        &mut self,
        review: CardId,
        approved: bool,
        text: &str,
        files: &[FileRecord],
    ) -> Result<()> {
        let reviewed = self.state.cards[review]
            .parent()
            .filter(|&parent| self.state.cards[parent].extra().reviewer == Some(review));
        let id =
            reviewed.ok_or_else(|| Error::refused(format!("card {review} is not a review")))?;
        self.complete(
            review,
            Outcome::Completed,
            Some(format!(
                "{}: {text}",
                if approved { "approved" } else { "rejected" }
            )),
            Vec::new(),
        );
        match (approved, self.changed_since_submitted(id, files)) {
            (true, None) => self.accept(id),
            (true, Some(path)) => self.fail(
                id,
                Reason::new(
                    Code::Rejected,
                    format!("{path} changed during the review, which voids its approval"),
                ),
            ),
            (false, _) => self.fail(id, Reason::new(Code::Rejected, text)),
        }
        Ok(())
    }

    pub(super) fn changed_since_submitted(
        &self,
        id: CardId,
        files: &[FileRecord],
    ) -> Option<String> {
        let submitted = self.state.cards[id].extra().submitted.as_ref()?;
        submitted
            .1
            .iter()
            .find(|file| !files.contains(file))
            .map(|file| file.path.clone())
    }

    pub(super) fn accept(&mut self, id: CardId) {
        let (summary, outputs) = *self.state.cards[id]
            .extra()
            .submitted
            .clone()
            .unwrap_or_default();
        self.emit(id, Change::Approved {});
        self.complete(id, Outcome::Completed, summary, outputs);
    }
}
