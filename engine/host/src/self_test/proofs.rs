//! The proofs. Each starts in a new, empty workspace.

use std::fs;
use std::process::Command;

use relevo_core::{CardState, Result};
use rustix::process::{Pid, test_kill_process};
use serde_json::json;

use super::scratch::{Scratch, failed, output_of, until};
use crate::installing::Installation;
use crate::units::{Manager, Service};

/// Together these pass the size that a new store's files have.
const BATCHES: usize = 3;
const CARDS_IN_A_BATCH: usize = 1000;
const BYTES_IN_A_CARD: usize = 512;

/// What came of a proof that did not fail.
pub(super) enum Finding {
    /// It has shown this.
    Proved(String),
    /// It could not be tried, for this cause.
    NotChecked(String),
}

pub(super) fn store_survives_a_kill(scratch: &mut Scratch) -> Result<Finding> {
    for _ in 0..BATCHES {
        let body = "x".repeat(BYTES_IN_A_CARD);
        let cards: String = (0..CARDS_IN_A_BATCH)
            .map(|_| format!("{}\n", json!({ "title": "t", "body": body })))
            .collect();
        scratch.write("cards.jsonl", &cards)?;
        scratch.start_server()?;
        scratch.relevo(&["import", "cards.jsonl"])?;
        scratch.kill_server();
    }
    scratch.relevo(&["verify"])?;
    let (added, found) = (
        BATCHES * CARDS_IN_A_BATCH,
        scratch.relevo(&["list", "--json"])?.lines().count(),
    );
    if found != added {
        return Err(failed(format!(
            "{added} cards were added, and {found} are there after the kills"
        )));
    }
    Ok(Finding::Proved(format!(
        "it grew to {added} cards through {BATCHES} kills, lost none, and verifies"
    )))
}

pub(super) fn process_tree_is_ended(scratch: &mut Scratch) -> Result<Finding> {
    // The grandchild's parent exits at once, so it is no longer under the command.
    scratch.add(
        "(sleep 120 & echo $! > new; mv new grandchild); sleep 120",
        &[],
    )?;
    scratch.start_server()?;
    let note = scratch.root.join("grandchild");
    until("the command has started", || Ok(note.exists()))?;
    let id = fs::read_to_string(&note)
        .ok()
        .and_then(|text| Pid::from_raw(text.trim().parse().ok()?));
    let grandchild = id
        .filter(|id| test_kill_process(*id).is_ok())
        .ok_or_else(|| failed("the command's grandchild did not start"))?;

    scratch.relevo(&["cancel", "1"])?;
    until("the grandchild has ended", || {
        Ok(test_kill_process(grandchild).is_err())
    })?;
    Ok(Finding::Proved(
        "cancelling a card ended its orphaned grandchild".to_owned(),
    ))
}

pub(super) fn attempt_is_adopted(scratch: &mut Scratch) -> Result<Finding> {
    scratch.add("touch started; until [ -e go ]; do sleep 0.05; done", &[])?;
    scratch.start_server()?;
    until("the command has started", || {
        Ok(scratch.root.join("started").exists())
    })?;
    scratch.kill_server();
    scratch.start_server()?;
    scratch.write("go", "")?;
    require_done_at_first_try(scratch)?;
    Ok(Finding::Proved(
        "an attempt outlived its server, and the next server finished it".to_owned(),
    ))
}

pub(super) fn confinement_holds(scratch: &mut Scratch) -> Result<Finding> {
    scratch.write("inside/note", "")?;
    let tries = "touch ../escaped; cat ../.relevo/token > stolen; echo written > note";
    scratch.add(tries, &["--dir", "inside", "--confine", "--output", "note"])?;
    scratch.start_server()?;
    require_done_at_first_try(scratch)?;
    if scratch.root.join("escaped").exists() {
        return Err(failed("a confined command wrote outside its folder"));
    }
    if fs::read(scratch.root.join("inside/stolen")).is_ok_and(|bytes| !bytes.is_empty()) {
        return Err(failed("a confined command read the owner's token"));
    }
    Ok(Finding::Proved(
        "a confined command wrote in its folder, but not outside it, and could not read the token"
            .to_owned(),
    ))
}

pub(super) fn service_files_are_valid(scratch: &mut Scratch) -> Result<Finding> {
    let service = Service::new(Manager::NATIVE, &scratch.root)?;
    let mut copies = Vec::new();
    for file in Installation::plan(&service)?.files {
        copies.push(scratch.write(
            &file.path.file_name().unwrap_or_default().to_string_lossy(),
            &file.content,
        )?);
    }
    let (checker, arguments): (_, &[&str]) = match Manager::NATIVE {
        Manager::Launchd => ("plutil", &["-lint"]),
        Manager::Systemd => ("systemd-analyze", &["verify", "--man=no"]),
    };
    if which::which(checker).is_err() {
        return Ok(Finding::NotChecked(format!(
            "`{checker}` is not on the PATH"
        )));
    }
    output_of(Command::new(checker).args(arguments).args(copies))?;
    Ok(Finding::Proved(format!("`{checker}` accepts them")))
}

fn require_done_at_first_try(scratch: &Scratch) -> Result<()> {
    until("the card has ended", || {
        Ok(!matches!(
            scratch.first_card()?.state,
            CardState::Pending | CardState::Running
        ))
    })?;
    let card = scratch.first_card()?;
    if card.state != CardState::Done || card.attempts != 1 {
        let reason = card.reason.unwrap_or_default();
        return Err(failed(format!(
            "the card is {} after attempt {}: {reason} {}",
            card.state,
            card.attempts,
            reason.hint.as_deref().unwrap_or_default()
        )));
    }
    Ok(())
}
