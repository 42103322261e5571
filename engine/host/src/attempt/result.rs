//! The value that a card's `result` asks for.

use relevo_core::internal::{Command, Plan};
use relevo_core::{Actor, Change, Code, FileRecord, Json, Reason, Result};
use relevo_definitions::results::mismatch;
use relevo_harness::{HarnessKind, Style};
use serde_json::Value;

use crate::board::OpenBoard;

/// Why work that is otherwise done is not, if it lacks a result that fits. `outputs` are its files.
pub(super) fn objection(
    board: &OpenBoard,
    actor: &Actor,
    plan: &Plan,
    outputs: &[FileRecord],
) -> Result<Option<Reason>> {
    let Some(schema) = &plan.fields.result else {
        return Ok(None);
    };
    let objection = |message: String| Ok(Some(Reason::new(Code::ResultMismatch, message)));

    let kind = plan
        .agent
        .as_ref()
        .and_then(|agent| HarnessKind::named(&agent.kind));
    if let Some(reply) = outputs
        .first()
        .filter(|_| kind.is_some_and(|kind| kind.style() == Style::BareModel))
    {
        let reply = board.recorded(&reply.hash)?.unwrap_or_default();
        let result =
            match serde_json::from_str::<Value>(without_fence(&String::from_utf8_lossy(&reply))) {
                Ok(value) => value.into(),
                Err(error) => return objection(format!("the reply is not JSON: {error}")),
            };
        board.engine.command(
            actor,
            Command::Record(plan.attempt, Change::HandedIn { result }),
        )?;
    }

    let Some(value) = board.dossier(plan.attempt.card)?.value().map(Json::value) else {
        let reason = Reason::new(Code::ResultMismatch, "no result was handed in");
        return Ok(Some(
            reason.with_hint("end with `relevo complete --result JSON`"),
        ));
    };
    mismatch(&schema.value(), &value).map_or(Ok(None), objection)
}

/// Models like to put JSON in a block of Markdown.
fn without_fence(reply: &str) -> &str {
    let fenced = reply
        .trim()
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(reply, |inside| inside.trim_start_matches("json"))
}
