//! Keeping `board/` in step with the log. It touches only files that are notes of this board's cards.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, io};

use relevo_core::internal::{Source, State};
use relevo_core::{CardId, CardState, Code, Error, Result, Seq, Span, Time};
use relevo_definitions::rewrite::{move_file, rewrite};
use relevo_definitions::stamp::Stamp;
use relevo_definitions::text::{decode, read_definition};
use relevo_definitions::workspace::BOARD_FOLDER;
use relevo_projections::note::Note;
use serde_json::json;
use walkdir::WalkDir;

use super::Host;
use super::inbox::{INBOX, TAKEN};

const ARCHIVE: &str = "archive";
/// How far the notes have got. Without it they are all looked at again.
const MARK: &str = "mirrored";
/// An edited note is left alone for this long, so that it does not change under someone who is typing.
const TYPING: Span = Span::from_secs(5);

/// The paths of notes by card, from the board's folder.
type Listing = BTreeMap<CardId, Vec<String>>;

impl Host {
    /// A `thorough` pass also looks at the notes that show no sign of needing it, and so archives the old ones.
    pub fn mirror(&self, thorough: bool) -> Result<()> {
        static MIRRORING: Mutex<()> = Mutex::new(());
        let (_alone, settings, now) = (MIRRORING.lock(), self.workspace.settings.current(), Time::now());
        if !settings.mirror {
            return Ok(());
        }
        let (board, mark) = (self.workspace.root.join(BOARD_FOLDER), self.workspace.store.join(MARK));
        fs::create_dir_all(board.join(INBOX)).map_err(|error| Error::io("create", &board, error))?;
        let (listing, head) = (list_notes(&board), self.engine.log().head()?);
        let noted = fs::read(&mark).ok().and_then(|bytes| serde_json::from_slice::<(Seq, Time)>(&bytes).ok());
        let (mirrored, looked) = noted.filter(|(seq, _)| *seq <= head.seq()).unwrap_or_default();
        let mut due = self.misplaced_or_changed(&listing, mirrored, head.seq())?;
        let is_edited = |path: &String| {
            Stamp::of(&board.join(path))
                .is_some_and(|stamp| (looked - TYPING..=now - TYPING).contains(&stamp.changed()))
        };
        let doubtful = listing
            .iter()
            .filter(|(_, paths)| paths.iter().any(|path| !path.starts_with(ARCHIVE) && (thorough || is_edited(path))));
        let cards = self.engine.look(State::card_count)?;
        due.extend(doubtful.map(|(id, _)| *id).filter(|id| (1..=cards).contains(id)));
        let mut failure = None;
        for ids in due.iter().copied().collect::<Vec<_>>().chunks(500) {
            for mut card in self.engine.dossiers_of(ids.to_vec())? {
                // How long a wait lasts, and who is running, are not in the log.
                card.status.reason.take_if(|reason| reason.code == Code::NoSlot);
                let (note, known) = (Note::of(&card, now - settings.retention.notes), listing.get(&card.status.id));
                let placed = place(&board, &note, known.map_or(&[], Vec::as_slice));
                failure = failure.or(placed.err().map(|error| Error::io("write", &board.join(&note.path), error)));
            }
        }
        failure.map_or(Ok(()), Err)?;
        match (mirrored, due.is_empty()) == (head.seq(), true) {
            true => Ok(()),
            false => {
                fs::write(&mark, json!((head.seq(), now)).to_string()).map_err(|error| Error::io("write", &mark, error))
            }
        }
    }

    fn misplaced_or_changed(&self, listing: &Listing, mirrored: Seq, head: Seq) -> Result<BTreeSet<CardId>> {
        let (mut due, sets) = (
            BTreeSet::new(),
            self.engine.look(|state| CardState::ALL.map(|each| (each, state.in_state(each).clone())))?,
        );
        self.engine.log().scan(mirrored, |event| {
            due.extend(event.card);
            ControlFlow::Continue(())
        })?;
        for (state, ids) in sets {
            let folder = format!("{state}/");
            let is_placed =
                |path: &String| path.starts_with(&folder) || (state.has_ended() && path.starts_with(ARCHIVE));
            // Why an open card waits can change with the events of others.
            let may_differ = !state.has_ended() && mirrored < head;
            due.extend(
                ids.iter().filter(|id| may_differ || !listing.get(id).is_some_and(|paths| paths.iter().any(is_placed))),
            );
        }
        Ok(due)
    }

    /// A resident's own pass. Returns how long until the next.
    pub fn keep_mirror(&self, last_thorough: &mut Option<Instant>) -> Duration {
        let (start, thorough) =
            (Instant::now(), last_thorough.is_none_or(|last| last.elapsed() > Duration::from_secs(3600)));
        let failure = self.take_in_notes(TYPING).and_then(|()| self.mirror(thorough)).err();
        *last_thorough = if thorough && failure.is_none() { Some(start) } else { *last_thorough };
        let _ = self.report_chore(MARK, "the board's folders are out of date", failure);
        // However many notes there are, looking at them takes a tenth of the time at most.
        (start.elapsed() * 10).clamp(Duration::from_millis(500), Duration::from_secs(60))
    }
}

/// A note is known by the id in its name, and one that was renamed by what it says.
fn list_notes(board: &Path) -> Listing {
    let mut listing = Listing::new();
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || (!entry.file_name().as_encoded_bytes().starts_with(b".") && !entry.path().ends_with(TAKEN))
    };
    for entry in
        WalkDir::new(board).into_iter().filter_entry(is_shown).flatten().filter(|entry| entry.file_type().is_file())
    {
        let (Some(name), Some(path)) =
            (entry.file_name().to_str(), entry.path().strip_prefix(board).ok().and_then(Path::to_str))
        else {
            continue;
        };
        let Some(stem) = name.strip_suffix(".md") else { continue };
        let by_name = stem.split(' ').next().and_then(|id| id.parse().ok()).filter(|_| !path.starts_with(INBOX));
        let id = by_name.or_else(|| Note::owner(&read_definition(entry.path(), name).ok()?)?.0);
        id.into_iter().for_each(|id| listing.entry(id).or_default().push(path.to_owned()));
    }
    listing
}

/// Moves the card's note to where it belongs, then brings it up to date.
fn place(board: &Path, note: &Note, known: &[String]) -> io::Result<()> {
    let text = |bytes: &[u8]| decode(bytes, "").unwrap_or_else(|_| String::from_utf8_lossy(bytes).into_owned());
    let owner =
        |path: &Path| fs::read(path).ok().map(|bytes| Note::owner(&text(&bytes)).map(|(_, uuid)| uuid == note.uuid));
    let mut target = board.join(&note.path);
    // After a restore, a card that is no more may have left a note of the same name.
    if owner(&target) == Some(Some(false)) {
        target.set_extension(format!("{}.md", &note.uuid[note.uuid.len() - 6..]));
    }
    let elsewhere =
        known.iter().map(|path| board.join(path)).find(|path| !target.exists() && owner(path) == Some(Some(true)));
    elsewhere.map_or(Ok(()), |path| move_file(&path, &target))?;
    rewrite(&target, |existing| Ok(note.over(&text(existing.unwrap_or_default())).into_bytes())).map(drop)
}
