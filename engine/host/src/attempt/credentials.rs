//! Which credentials the server fetches for an attempt.

use relevo_core::Change;
use relevo_core::internal::{Credentials, Dossier, Plan, Step};

use super::shared::Attempts;
use crate::board::OpenBoard;
use crate::credentials::credentials;

/// The attempt's token, and the secrets of those steps that run on this machine.
pub fn credentials_for(attempts: &Attempts, card: &Dossier, plan: &Plan) -> Credentials {
    let board = &attempts.board;
    let token = board.engine.issue(plan.attempt, &card.claimant());
    let is_remote = card.claim().is_some_and(|claim| {
        matches!(
            claim.change,
            Change::Claimed {
                worker: Some(_),
                ..
            }
        )
    });
    let plan = if is_remote {
        &servers_part(board, plan)
    } else {
        plan
    };
    credentials(
        plan,
        Some(&token),
        attempts.search_path(),
        &board.workspace,
        &board.settings(),
    )
}

/// The plan of a remote attempt, cut down to the steps that the server runs: `when`, `check` and
/// hooks. A secret may exist only on the worker. So a secret that the server cannot read is left
/// out, unless one of those commands names it.
fn servers_part(board: &OpenBoard, plan: &Plan) -> Plan {
    let settings = board.settings();
    let mut part = Plan {
        agent: None,
        ..plan.clone()
    };
    part.commands.retain(|(step, _)| *step != Step::Work);
    let is_readable = |name: &String| {
        settings
            .secrets
            .get(name)
            .is_some_and(|source| board.workspace.secrets.value(source).is_ok())
    };
    let is_asked_for = |name: &String| {
        part.commands
            .iter()
            .any(|(_, command)| command.contains(name))
    };
    let mut secrets = plan.fields.secrets.clone();
    secrets.retain(|name| !part.commands.is_empty() && (is_asked_for(name) || is_readable(name)));
    part.fields.secrets = secrets;
    part
}
