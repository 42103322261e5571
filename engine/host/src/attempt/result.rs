//! The value that a card's `result` asks for.

use relevo_core::internal::{Command, Plan};
use relevo_core::{Actor, Change, Code, FileRecord, Json, Reason, Result};
use relevo_definitions::results::mismatch;
use relevo_harness::{HarnessKind, Style};
use relevo_runner::without_fence;
use serde_json::Value;

use crate::board::OpenBoard;

/// Takes in the result of work that is otherwise done, and says why it will not do, if it will not.
/// `outputs` are the work's files.
pub(super) fn take_in(
    board: &OpenBoard,
    actor: &Actor,
    plan: &Plan,
    outputs: &[FileRecord],
) -> Result<Option<Reason>> {
    let Some(schema) = &plan.fields.result else {
        return Ok(None);
    };
    let as_reason = |message: String| Reason::new(Code::ResultMismatch, message);
    let kind = plan
        .agent
        .as_ref()
        .and_then(|agent| HarnessKind::named(&agent.kind));
    let is_bare_model = kind.is_some_and(|kind| kind.style() == Style::BareModel);
    if is_bare_model && let Some(reply) = outputs.first() {
        let reply = board.recorded(&reply.hash)?.unwrap_or_default();
        let result =
            match serde_json::from_str::<Value>(without_fence(&String::from_utf8_lossy(&reply))) {
                Ok(value) => value.into(),
                Err(error) => {
                    return Ok(Some(as_reason(format!("the reply is not JSON: {error}"))));
                }
            };
        board.engine.command(
            actor,
            Command::Record(plan.attempt, Change::HandedIn { result }),
        )?;
    }

    let Some(value) = board.dossier(plan.attempt.card)?.value().map(Json::value) else {
        let reason = as_reason("no result was handed in".to_owned());
        return Ok(Some(
            reason.with_hint("end with `relevo complete --result JSON`"),
        ));
    };
    Ok(mismatch(&schema.value(), &value).map(as_reason))
}
