//! What follows by itself from other events: holds take effect, and parents wake or close.

use super::Decision;
use crate::model::{CardId, CardState, Change, Code, Reason, Wake};
use crate::state::{Flag, Standing};

impl Decision<'_> {
    pub(super) fn settle(&mut self) {
        while let Some(id) = self.state.unsettled.pop() {
            let record = &self.state.cards[id];
            match record.state {
                CardState::Pending if record.has(Flag::Held) => {
                    let reason = Reason::new(Code::Held, "it is on hold")
                        .with_hint(format!("relevo release {id}"));
                    self.as_engine(|engine| engine.emit(id, Change::Blocked { reason }));
                }
                CardState::Waiting => self.as_engine(|engine| engine.settle_parent(id)),
                _ => {}
            }
        }
    }

    fn settle_parent(&mut self, id: CardId) {
        let record = &self.state.cards[id];
        if let Some(review) = record.extra().reviewer {
            return self.settle_review(id, review);
        }
        let settled = record.extra().child_tally.open == 0;
        match record.wake() {
            Wake::Never if settled => self.close_parent(id),
            Wake::Each if settled || !record.extra().news.is_empty() => self.wake(id),
            Wake::All if settled || record.has(Flag::ChildBlocked) => self.wake(id),
            _ => {}
        }
    }

    fn wake(&mut self, id: CardId) {
        let extra = self.state.cards[id].extra();
        if extra.wakes >= self.policy.max_wakes {
            let message = format!(
                "it has been woken {} times, which is the limit, and has not closed",
                extra.wakes
            );
            let reason = Reason::new(Code::Limit, message).with_hint(format!(
                "look for a loop in `relevo events --card {id}`; `limits.wakes` in relevo.toml is the cap"
            ));
            return self.emit(
                id,
                Change::Failed {
                    reason,
                    retry_at: None,
                },
            );
        }
        self.emit(
            id,
            Change::Woken {
                children: extra.news.clone(),
                closing: false,
            },
        );
    }

    fn close_parent(&mut self, id: CardId) {
        let record = &self.state.cards[id];
        let workers: Vec<_> = record
            .extra()
            .children
            .iter()
            .copied()
            .filter(|&child| !self.state.cards[child].has(Flag::Reviews))
            .collect();
        if let Some(child) = self.state.first_with(&workers, Standing::Dead) {
            let cause = self.state.status(child).reason.unwrap_or_default().message;
            let reason = Reason::new(
                Code::ChildFailed,
                format!("card {child}, under it, did not finish: {cause}"),
            )
            .with_hint(format!(
                "`relevo retry {id}` runs again what did not finish"
            ));
            self.emit(
                id,
                Change::Failed {
                    reason,
                    retry_at: None,
                },
            );
        } else if record.has(Flag::Verifies) {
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
}
