//! The answers to requests that carried an id, so that a repeated request is not carried out twice.

use super::root::State;
use crate::model::{Actor, Answer};

impl State {
    /// The answer to this actor's request with this id, if it has been carried out.
    pub fn earlier_answer(&self, actor: &Actor, request_id: &str) -> Option<Answer> {
        self.index.receipt(&Self::receipt_name(actor, request_id))
    }

    /// The name under which an answer is kept. Each actor has request ids of its own.
    pub(crate) fn receipt_name(actor: &Actor, request_id: &str) -> String {
        format!("{actor} {request_id}")
    }
}
