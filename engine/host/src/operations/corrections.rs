//! Correcting a file that awaits a person's review, for someone who is not at the workspace's disk.

use std::io;

use relevo_core::internal::Source;
use relevo_core::{Card, Code, Error, Result};
use relevo_definitions::rewrite::rewrite;
use relevo_protocol::cards::{Correction, Steering, Verb};

use super::cards::steer;
use crate::attempt::Attempts;
use crate::caller::Caller;
use crate::confinement::workspace_guard;

/// Writes the file, and approves the card with that as the caller's edit.
pub fn correct_and_approve(
    attempts: &Attempts,
    caller: &Caller,
    name: &str,
    correction: Correction,
) -> Result<Card> {
    let board = &attempts.board;
    caller.require_not_agent(board)?;
    let card = board.engine.dossier(caller.find_card(board, name)?)?;
    let id = card.status.id;
    let awaits_review = card
        .status
        .reason
        .as_ref()
        .is_some_and(|reason| reason.code == Code::Review);
    if !awaits_review || card.status.attempts != correction.attempt {
        return Err(Error::refused(format!(
            "attempt {} of card {id} no longer awaits a review",
            correction.attempt
        )));
    }
    if card.fields.isolation.is_some() {
        return Err(Error::refused("work on a branch cannot be corrected here")
            .with_hint("reject it, and say what must change"));
    }
    let (_summary, submitted) = card.result().unwrap_or_default();
    let Some(file) = submitted.iter().find(|file| file.path == correction.path) else {
        return Err(Error::invalid(format!(
            "card {id} did not submit {}",
            correction.path
        )));
    };

    let path = board.workspace.root.join(&file.path);
    let replace = |present: Option<&[u8]>| {
        // It may hold the correction already, if an earlier request got only that far.
        let is_as_seen = present.is_some_and(|bytes| {
            blake3::hash(bytes).to_string() == file.hash || bytes == correction.text.as_bytes()
        });
        if !is_as_seen {
            return Err(io::Error::other("it has changed since it was submitted"));
        }
        Ok(correction.text.clone().into_bytes())
    };
    let written = workspace_guard(&board.workspace)
        .require_no_link_out(&path)
        .and_then(|()| rewrite(&path, replace));
    written.map_err(|error| Error::refused(format!("{} was not written: {error}", file.path)))?;
    steer(
        attempts,
        caller,
        name,
        Verb::Approve,
        Steering {
            text: None,
            attempt: Some(correction.attempt),
            edited: true,
        },
    )
}
