//! Adding, editing and steering cards.

use std::fs::File;
use std::sync::Arc;

use relevo_core::internal::{Attempt, Command, Dossier, Source, Steer};
use relevo_core::{Card, CardSpec, CardState, Error, ErrorKind, FileRecord, Result};
use relevo_definitions::fields::{Fields, Parsed, edit_card, parse_card, spelled_right};
use relevo_protocol::cards::LocalImport;
use relevo_protocol::cards::{ImportQuery, Imported, NewCards, Steering, Verb};
use relevo_runner::describe_file;

use super::reports::{self, Judgement};
use super::runtime::{Runtime, commit_one};
use super::views;
use crate::adding::{add_cards, added_before, admit_cards, import_cards, refuse_secrets};
use crate::admission::{admit, admit_anyones, admit_from_attempt};
use crate::attempt::{Attempts, stop_cancelled};
use crate::board::OpenBoard;
use crate::branches::require_submitted_commit;
use crate::caller::Caller;
use crate::confinement::workspace_guard;

/// An edit is refused if its card changed after it was read, and is then made again.
const MOST_TRIES_OF_AN_EDIT: usize = 5;

/// Adds one card. Under an attempt's token it is a child.
pub fn add(board: &OpenBoard, caller: &Caller, fields: Fields) -> Result<Card> {
    caller.require_harmless(&fields)?;
    let added = add_cards(board, caller.into(), vec![parse_card(fields)?])?;
    board.card(added.ids[0].into())
}

/// Adds a card for each line of JSON, or none.
pub fn import(
    board: &OpenBoard,
    caller: &Caller,
    query: ImportQuery,
    text: &[u8],
) -> Result<Imported> {
    let name = query.name.unwrap_or_else(|| "import".to_owned());
    import_cards(board, caller.into(), text, &name)
}

/// The same for a file on this machine, which is then never in memory whole.
pub fn import_file(board: &OpenBoard, caller: &Caller, import: LocalImport) -> Result<Imported> {
    let LocalImport { file, name } = import;
    let source =
        File::open(file).map_err(|error| Error::invalid(format!("cannot read {name}: {error}")))?;
    import_cards(board, caller.into(), source, &name)
}

/// Adds all of the cards, or none.
pub async fn add_batch(
    board: &Arc<OpenBoard>,
    runtime: &impl Runtime,
    caller: &Caller,
    batch: NewCards,
) -> Result<Imported> {
    let cards = batch
        .cards
        .into_iter()
        .enumerate()
        .map(|(index, Parsed(card))| card.map_err(|error| error.at_index(index)))
        .collect::<Result<Vec<_>>>()?;
    let settings = board.settings();
    let is_slow = cards.iter().any(names_a_definition) || settings.has_slow_secrets();
    let admitted = if is_slow {
        let board = board.clone();
        let caller = caller.clone();
        runtime
            .blocking(move || admit_cards(&board, &settings, (&caller).into(), cards))
            .await
    } else {
        admit_cards(board, &settings, caller.into(), cards)
    };
    match admitted {
        Ok(request) => commit_one(runtime, request).await.map(Imported::from),
        Err(refusal) => {
            let board = board.clone();
            let caller = caller.clone();
            runtime
                .blocking(move || added_before(&board, (&caller).into(), refusal))
                .await
        }
    }
}

/// Whether checking this card means reading an agent's or a flow's file.
fn names_a_definition(card: &CardSpec) -> bool {
    [&card.agent, &card.flow, &card.review, &card.escalate]
        .iter()
        .any(|name| name.is_some())
}

/// Changes a card's fields, for its next attempt.
pub fn edit(board: &OpenBoard, caller: &Caller, name: &str, changes: Fields) -> Result<Card> {
    let changes = spelled_right(changes, &[])?;
    if changes.is_empty() {
        return Err(Error::invalid("there is nothing to change")
            .with_hint("give a field, like --priority 5"));
    }
    if changes_any(&changes, &["key", "hold", "flow"]) {
        return Err(Error::invalid("`key`, `flow` and `hold` cannot be edited")
            .with_hint("a key and a flow are for life; `hold` and `release` are commands"));
    }
    caller.require_not_agent(board)?;
    let mut tries = 1;
    loop {
        let card = board.engine.dossier(caller.find_card(board, name)?)?;
        let edit = Steer::Edit {
            fields: Box::new(edited_fields(board, caller, &card, &changes)?),
            seen: card.status.last,
        };
        match board
            .engine
            .submit(caller.request(Command::Steer(card.status.id, edit)))
        {
            Ok(_) => return views::show(board, caller, name),
            Err(error) if error.kind() == ErrorKind::Refused && tries < MOST_TRIES_OF_AN_EDIT => {
                tries += 1
            }
            Err(error) => return Err(error),
        }
    }
}

fn changes_any(changes: &Fields, names: &[&str]) -> bool {
    names.iter().any(|name| changes.contains_key(*name))
}

fn edited_fields(
    board: &OpenBoard,
    caller: &Caller,
    card: &Dossier,
    changes: &Fields,
) -> Result<CardSpec> {
    let mut fields = edit_card(&card.fields, changes.clone())?;
    // An agent may have given the card what a person could not. That stays unless it is edited.
    if changes_any(changes, &["agent", "review", "escalate", "skills"]) {
        admit(&mut fields, &board.workspace, &board.settings())?;
    } else {
        admit_anyones(&mut fields, &board.workspace, &board.settings())?;
    }
    refuse_secrets(&board.redactor(), std::slice::from_ref(&fields))?;
    if let Some(token) = &caller.token {
        admit_from_attempt(&fields, board.dossier(token.card())?.claimed_fields())?;
    }
    Ok(fields)
}

/// Cancels, retries, holds, releases, approves, rejects, answers or annotates a card.
pub fn steer(
    attempts: &Attempts,
    caller: &Caller,
    name: &str,
    verb: Verb,
    steering: Steering,
) -> Result<Card> {
    let board = &attempts.board;
    let text = match steering.text {
        Some(text) => caller.redact(board, &text),
        None => String::new(),
    };
    caller.require_live_token(board)?;
    let card = board.engine.dossier(caller.find_card(board, name)?)?;
    let id = card.status.id;
    match verb {
        Verb::Note => caller.require_in_own_run(board, id)?,
        Verb::Approve if caller.token.is_some() => {
            return reports::review(attempts, caller, id, Judgement::Approve, &text);
        }
        Verb::Reject if caller.token.is_some() => {
            return reports::review(attempts, caller, id, Judgement::Reject, &text);
        }
        _ => caller.require_under_own_card(board, id)?,
    }
    let steer = match verb {
        Verb::Cancel => Steer::Cancel,
        Verb::Retry => Steer::Retry,
        Verb::Hold => Steer::Hold,
        Verb::Release => Steer::Release,
        Verb::Note => Steer::Note(text),
        Verb::Answer => Steer::Answer(text),
        Verb::Reject => Steer::Reject(text),
        Verb::Approve => {
            require_submitted_commit(board, &card)?;
            let files = submitted_files_now(board, &card);
            if steering.edited {
                Steer::ApproveCorrected(keep_copies(board, files)?)
            } else {
                Steer::Approve(files)
            }
        }
    };
    let command = match steering.attempt {
        Some(number) => Command::Reply(Attempt { card: id, number }, steer),
        None => Command::Steer(id, steer),
    };
    board.engine.submit(caller.request(command))?;
    // A repeated request gets its first answer, and the card may be running again by then.
    if verb == Verb::Cancel
        && board.engine.look(move |state| state.state_of(id))? == CardState::Cancelled
    {
        board.folder(card.attempt()).stop();
        stop_cancelled(attempts)?;
    }
    views::show(board, caller, name)
}

/// Keeps the content of these files, as that of any output is kept.
fn keep_copies(board: &OpenBoard, files: Vec<FileRecord>) -> Result<Vec<FileRecord>> {
    let guard = workspace_guard(&board.workspace);
    let limit = u64::from(board.settings().limits.file_mib) << 20;
    for file in files.iter().filter(|file| file.bytes <= limit) {
        let path = board.workspace.root.join(&file.path);
        let content = guard
            .read(&path)
            .map_err(|error| Error::io("read", &path, error))?;
        if !board.redactor().finds_secret(&content) {
            board.keep(&content)?;
        }
    }
    Ok(files)
}

/// The rules refuse an approval if these differ from what was submitted.
fn submitted_files_now(board: &OpenBoard, card: &Dossier) -> Vec<FileRecord> {
    let (_summary, submitted) = card.result().unwrap_or_default();
    submitted
        .iter()
        .filter_map(|file| describe_file(&board.workspace.root, &file.path))
        .collect()
}
