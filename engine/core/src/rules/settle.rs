//! What follows by itself from other events: holds take effect, and parents wake or close.
//!
//! Applying an event never emits another. It only lists the cards that may need one as unsettled,
//! and `settle` works through that list at the end of each request, in the same commit. Its own
//! events can list more cards, which is how an ending travels up a tree.

use super::decision::Decision;
use crate::model::{CardId, CardState, Change, Code, Reason, Wake};
use crate::state::{Flag, Standing};

impl Decision<'_> {
    pub(super) fn settle(&mut self) {
        while let Some(id) = self.state.unsettled.pop() {
            let record = &self.state.cards[id];
            match record.state {
                CardState::Pending if record.has(Flag::Held) => {
                    let hint = format!("relevo release {id}");
                    let reason = Reason::new(Code::Held, "it is on hold").with_hint(hint);
                    self.as_engine(|engine| engine.emit(id, Change::Blocked { reason }));
                }
                CardState::Waiting => self.as_engine(|engine| engine.settle_parent(id)),
                _ => {}
            }
        }
    }

    fn settle_parent(&mut self, id: CardId) {
        let record = &self.state.cards[id];
        let extra = record.extra();
        if let Some(review) = extra.reviewer {
            self.settle_review(id, review);
            return;
        }
        let none_is_open = extra.child_tally.open == 0;
        match record.wake() {
            Wake::Never if none_is_open => self.close_parent(id),
            Wake::Each if none_is_open || !extra.news.is_empty() => self.wake(id),
            Wake::All if none_is_open || record.has(Flag::ChildBlocked) => self.wake(id),
            _ => {}
        }
    }

    /// Gives a parent another attempt, with the news of its children.
    fn wake(&mut self, id: CardId) {
        let extra = self.state.cards[id].extra();
        let wakes = extra.wakes;
        let change = if wakes < self.policy.max_wakes {
            Change::Woken {
                children: extra.news.clone(),
                closing: false,
            }
        } else {
            Change::Failed {
                reason: woken_too_often(id, wakes),
                retry_at: None,
            }
        };
        self.emit(id, change);
    }

    /// Ends a parent that does not wake, now that none of its children is open.
    fn close_parent(&mut self, id: CardId) {
        let record = &self.state.cards[id];
        if let Some(child) = self.unfinished_child(id) {
            let cause = self.state.status(child).reason.unwrap_or_default().message;
            let message = format!("card {child}, under it, did not finish: {cause}");
            let hint = format!("`relevo retry {id}` runs again what did not finish");
            let reason = Reason::new(Code::ChildFailed, message).with_hint(hint);
            self.emit(
                id,
                Change::Failed {
                    reason,
                    retry_at: None,
                },
            );
        } else if record.has(Flag::Verifies) {
            // The rules cannot look at files, so verifying takes an attempt of its own.
            self.emit(
                id,
                Change::Woken {
                    children: Vec::new(),
                    closing: true,
                },
            );
        } else {
            self.close(id, record.extra().summary.clone(), Vec::new());
        }
    }

    /// A child that is failed, cancelled or stuck. Reviews do not count, being no part of the work.
    fn unfinished_child(&self, id: CardId) -> Option<CardId> {
        let mut children = self.state.children(id).to_vec();
        children.retain(|&child| !self.state.cards[child].has(Flag::Reviews));
        self.state.first_with(&children, Standing::Dead)
    }
}

fn woken_too_often(id: CardId, wakes: u32) -> Reason {
    let message =
        format!("it has been woken {wakes} times, which is the limit, and has not closed");
    let hint = format!(
        "look for a loop in `relevo events --card {id}`; `limits.wakes` in relevo.toml is the cap"
    );
    Reason::new(Code::Limit, message).with_hint(hint)
}
