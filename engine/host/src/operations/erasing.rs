//! Removing recorded files and logs for good. The log is not rewritten, and keeps their hashes.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use relevo_core::internal::{Attempt, Command, Source, covers};
use relevo_core::{CardId, CardState, Change, Error, ErrorKind, Result};
use relevo_projections::batch::run_of;
use relevo_protocol::changes::{EraseRequest, Erased};
use relevo_runner::AttemptFolder;

use super::changes::require_owner;
use crate::board::OpenBoard;
use crate::caller::Caller;
use crate::mentions::{Mention, Part, scan_mentions};
use crate::record;

/// A file that was stored under a clock that ran ahead must go too.
const ANY_AGE: Duration = Duration::from_secs(200 * 365 * 86_400);

enum Target {
    /// A file, a folder or a glob, as it is recorded.
    Path(String),
    Cards(BTreeSet<CardId>),
}

/// The contents that a target has, and those that something else has.
#[derive(Default)]
struct Contents {
    own: HashSet<blake3::Hash>,
    others: HashSet<blake3::Hash>,
}

/// Erases, or only says how much would go. It can be asked for again after a crash.
pub fn erase(board: &OpenBoard, caller: &Caller, request: EraseRequest) -> Result<Erased> {
    require_owner(caller)?;
    let target = Target::of(board, &request)?;
    let contents = contents_of(board, &target)?;
    let mut attempts: Vec<_> = AttemptFolder::all_in(&board.workspace.store).collect();
    attempts.retain(|attempt| target.has_card(Some(attempt.card)));
    if let Target::Path(path) = &target
        && contents.own.is_empty()
    {
        let message = format!("no version of {path} was recorded");
        return Err(Error::new(ErrorKind::NotFound, message));
    }

    let failed = |error| Error::io("erase in", &board.workspace.store, error);
    let mut kept = board.blobs.hashes().map_err(failed)?;
    kept.retain(|hash| contents.own.contains(hash));
    let mut erased = Erased {
        logs: attempts.len() as u64,
        files: kept.len() as u64,
        shared: kept
            .iter()
            .filter(|hash| contents.others.contains(hash))
            .count() as u64,
        bytes: 0,
    };
    // The event comes first, so that nothing is ever gone without one.
    if !request.dry_run {
        board
            .engine
            .command(&caller.actor, Command::Announce(target.event(&erased)))?;
        record::edit_ledgers(board, |ledger| {
            let stays_out = |path: &str| target.has_path(path);
            ledger.forget(&board.workspace.root, &contents.own, stays_out)
        })?;
        remove_folders(board, &attempts).map_err(failed)?;
    }
    for hash in &kept {
        let size = board
            .blobs
            .erase_if_older(hash, SystemTime::now() + ANY_AGE, request.dry_run);
        erased.bytes += size.map_err(failed)?.unwrap_or(0);
    }
    Ok(erased)
}

impl Target {
    fn of(board: &OpenBoard, request: &EraseRequest) -> Result<Self> {
        let Some(card) = &request.subject.card else {
            let path = request
                .subject
                .path
                .as_deref()
                .ok_or(Error::invalid("name a path or a card"))?;
            return Ok(Self::Path(board.workspace.as_recorded(path)));
        };
        let cards = run_of(&board.engine, card.as_str().into())?;
        let ids = cards.clone();
        let at_work = board.engine.look(move |state| {
            let is_at_work = |id: &CardId| {
                state.state_of(*id) == CardState::Running || state.kept().contains(*id)
            };
            ids.iter().copied().find(is_at_work)
        })?;
        match at_work {
            Some(card) => Err(Error::refused(format!("card {card} is still running"))
                .with_hint(format!("wait for it to end, or `relevo cancel {card}`"))),
            None => Ok(Self::Cards(cards)),
        }
    }

    fn has_path(&self, path: &str) -> bool {
        matches!(self, Self::Path(target) if covers(target, path))
    }

    fn has_card(&self, card: Option<CardId>) -> bool {
        matches!((self, card), (Self::Cards(cards), Some(card)) if cards.contains(&card))
    }

    fn owns(&self, card: Option<CardId>, mention: &Mention) -> bool {
        match mention.part {
            // Lists hold only hashes, and a profile or a skill is no card's own.
            Part::List | Part::Instructions => false,
            _ => {
                self.has_card(card)
                    || mention
                        .path
                        .as_ref()
                        .is_some_and(|path| self.has_path(path))
            }
        }
    }

    fn event(&self, erased: &Erased) -> Change {
        let (path, cards) = match self {
            Self::Path(path) => (Some(path.clone()), Vec::new()),
            Self::Cards(cards) => (None, cards.iter().copied().collect()),
        };
        Change::Erased {
            path,
            cards,
            logs: erased.logs,
            files: erased.files,
        }
    }
}

fn contents_of(board: &OpenBoard, target: &Target) -> Result<Contents> {
    let mut contents = Contents::default();
    record::read_ledgers(board, |ledger| {
        let own = ledger
            .contents(&board.workspace.root)
            .into_iter()
            .filter(|(path, _)| target.has_path(path));
        contents.own.extend(own.map(|(_, hash)| hash));
    })?;
    scan_mentions(board.engine.log(), 0, |event, mentions| {
        for mention in mentions {
            if target.owns(event.card, &mention) {
                contents.own.insert(mention.hash);
            } else {
                contents.others.insert(mention.hash);
            }
        }
    })?;
    // Every empty file has this content, and it tells nothing.
    contents.own.remove(&blake3::hash(b""));
    Ok(contents)
}

fn remove_folders(board: &OpenBoard, attempts: &[Attempt]) -> io::Result<()> {
    attempts
        .iter()
        .try_for_each(|attempt| fs::remove_dir_all(board.folder(*attempt).path()))
}
